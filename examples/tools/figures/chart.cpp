#include "figures/chart.hpp"

#include <utility>

#include "files/disk.hpp"

namespace oamp::tools::figures {

Chart& Chart::curve(std::string name) {
  name_ = std::move(name);
  ++colour_;
  in_legend_ = false;
  return *this;
}

Chart& Chart::simulated(const std::vector<double>& x, std::span<const TrialSummary> trials,
                        Statistic drawn) {
  for (const Statistic statistic : {Statistic::mean, Statistic::median}) {
    const bool mean = statistic == Statistic::mean;
    Series series{.label = name_ + (mean ? ": mean" : ": median"), .x = x};
    for (const TrialSummary& summary : trials) {
      const Interval& interval = mean ? summary.mean_interval : summary.median_interval;
      series.y.push_back(mean ? summary.mean : summary.median);
      series.low.push_back(interval.low);
      series.high.push_back(interval.high);
    }
    if (statistic == drawn) draw({.x = x, .y = series.y, .style = Style::markers});
    table_.series.push_back(std::move(series));
  }
  return *this;
}

Chart& Chart::predicted(const std::vector<double>& x, const std::vector<double>& y, Style style) {
  table_.series.push_back({.label = name_ + ": predicted", .x = x, .y = y});
  draw({.x = x, .y = y, .style = style});
  return *this;
}

Chart& Chart::values(const std::vector<double>& x, const std::vector<double>& y) {
  table_.series.push_back({.label = name_, .x = x, .y = y});
  draw({.x = x, .y = y, .style = Style::line_and_markers});
  return *this;
}

void Chart::save(const std::filesystem::path& stem, std::ostream& messages) const {
  write_text(stem.string() + ".csv", to_csv(table_));
  save_svg(picture_, stem.string() + ".svg", messages);
}

void Chart::draw(Series series) {
  if (!std::exchange(in_legend_, true)) series.label = name_;
  series.colour = colour_;
  picture_.series.push_back(std::move(series));
}

}  // namespace oamp::tools::figures
