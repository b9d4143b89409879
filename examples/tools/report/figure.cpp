#include "report/figure.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "files/disk.hpp"
#include "report/process.hpp"

namespace oamp::tools {
namespace {

void check_lengths(const Series& series) {
  const std::size_t bars = series.low.empty() ? 0 : series.x.size();
  if (series.y.size() != series.x.size() || series.low.size() != bars ||
      series.high.size() != bars) {
    throw std::invalid_argument("x, y, low and high differ in length in series " + series.label);
  }
}

std::string csv_cell(const std::string& text) {
  // A spreadsheet would take these as the start of a formula.
  std::string safe = text.find_first_of("=+-@") == 0 ? "'" + text : text;
  if (safe.find_first_of(",\"\r\n") == std::string::npos) return safe;
  std::ostringstream cell;
  cell << std::quoted(safe, '"', '"');
  return cell.str();
}

/// Keeps text away from gnuplot, which would interpret parts of it. gnuplot lays out a placeholder
/// of about the same width, and the text replaces that in the finished SVG.
class Captions {
 public:
  /// A gnuplot string that stands for `text`.
  std::string placeholder(const std::string& text) {
    if (text.empty()) return "''";
    const auto starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; };
    const auto width = std::min<std::ptrdiff_t>(std::ranges::count_if(text, starts_character), 200);
    std::string name = "Z" + std::to_string(captions_.size());
    name.resize(std::max(name.size() + 1, static_cast<std::size_t>(width)), 'z');
    captions_.emplace_back(">" + name + "<", ">" + escape_xml(text) + "<");
    return "'" + name + "'";
  }

  [[nodiscard]] std::string restore(const std::string& svg) const {
    std::string result;
    for (std::size_t at = 0; at < svg.size();) {
      const auto match = std::ranges::find_if(captions_, [&](const auto& caption) {
        return svg.compare(at, caption.first.size(), caption.first) == 0;
      });
      const bool found = match != captions_.end();
      result += found ? match->second : svg.substr(at, 1);
      at += found ? match->first.size() : 1;
    }
    return result;
  }

 private:
  static std::string escape_xml(const std::string& text) {
    std::string escaped;
    for (const char c : text) {
      if (c == '&' || c == '<' || c == '>') {
        escaped += "&#" + std::to_string(int{c}) + ";";
      } else {
        escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
      }
    }
    return escaped;
  }

  std::vector<std::pair<std::string, std::string>> captions_;
};

bool shows(const Axis& axis, double value) {
  return std::isfinite(value) && (axis.scale == Scale::linear || value > 0);
}

void write_axis(std::ostream& script, char name, const Axis& axis, Captions& captions) {
  script << "set " << name << "label " << captions.placeholder(axis.label) << '\n';
  if (axis.scale == Scale::log) {
    script << "set logscale " << name << "\nset format " << name << " '10^{%L}'\n";
  }
  if (axis.min) script << "set " << name << "range [" << *axis.min << ":]\n";
  if (axis.max) script << "set " << name << "range [:" << *axis.max << "]\n";
}

/// Rows of x, y, low and high. A bar with an end that cannot be shown stops at its point.
std::string visible_points(const Figure& figure, const Series& series) {
  std::ostringstream rows;
  rows << std::setprecision(12);
  for (std::size_t i = 0; i < series.x.size(); ++i) {
    if (!shows(figure.x, series.x[i]) || !shows(figure.y, series.y[i])) continue;
    const auto end = [&](const std::vector<double>& ends) {
      return !ends.empty() && shows(figure.y, ends[i]) ? ends[i] : series.y[i];
    };
    rows << series.x[i] << ' ' << series.y[i] << ' ' << end(series.low) << ' ' << end(series.high)
         << '\n';
  }
  return rows.str();
}

/// Okabe and Ito's colours, which colour-blind readers can tell apart, each with its own marker.
std::string pen(std::size_t number, bool marked) {
  constexpr std::array colours{"0072B2", "D55E00", "009E73", "CC79A7",
                               "E69F00", "56B4E9", "000000"};
  constexpr std::array markers{6, 4, 8, 12, 10, 2, 1, 14};
  return std::string(" linewidth 1.6 linecolor '#") + colours.at(number % colours.size()) + "'" +
         " pointsize 0.7 pointtype " +
         std::to_string(marked ? markers.at(number % markers.size()) : -1);
}

std::string gnuplot_script(const Figure& figure, Captions& captions) {
  constexpr std::array legends{"top right", "top left", "bottom right", "bottom left",
                               "outside right top"};
  constexpr std::array styles{"linespoints", "linespoints dashtype 2", "points", "linespoints"};
  std::ostringstream script;
  script
      << std::setprecision(12)
      << "set terminal svg size 760,520 dynamic font 'sans-serif,13' background 'white'\n"
      << "set grid linetype 1 linecolor '#e0e0e0'\nset errorbars 0.5\nset pointintervalbox 0.01\n"
      << "set key Left reverse " << legends.at(static_cast<std::size_t>(figure.legend)) << '\n'
      << "set title " << captions.placeholder(figure.title) << '\n';
  write_axis(script, 'x', figure.x, captions);
  write_axis(script, 'y', figure.y, captions);

  std::string plots;
  for (std::size_t s = 0; s < figure.series.size(); ++s) {
    const Series& series = figure.series[s];
    check_lengths(series);
    const std::string rows = visible_points(figure, series);
    if (rows.empty()) continue;
    const std::string data = "$series" + std::to_string(s);
    const std::size_t colour = series.colour ? static_cast<std::size_t>(*series.colour) : s;
    const bool marked = series.style == Style::markers || series.style == Style::line_and_markers;
    script << data << " << END\n" << rows << "END\n";
    std::ostringstream plot;
    plot << data << " using 1:2 title " << captions.placeholder(series.label) << " with "
         << styles.at(static_cast<std::size_t>(series.style)) << pen(colour, marked) << ", ";
    if (!series.low.empty()) {
      plot << data << " using 1:2:3:4 notitle with yerrorbars" << pen(colour, false) << ", ";
    }
    plots += plot.str();
  }
  // With nothing to show, gnuplot still draws the frame if it is given ranges.
  script << "plot " << (plots.empty() ? "[1:10] [1:10] NaN notitle" : plots) << '\n';
  return script.str();
}

}  // namespace

std::string to_csv(const Figure& figure) {
  const bool bars =
      std::ranges::any_of(figure.series, [](const Series& series) { return !series.low.empty(); });
  std::ostringstream table;
  table << std::setprecision(10) << "series," << csv_cell(figure.x.label) << ','
        << csv_cell(figure.y.label) << (bars ? ",low,high\n" : "\n");
  for (const Series& series : figure.series) {
    check_lengths(series);
    for (std::size_t i = 0; i < series.x.size(); ++i) {
      table << csv_cell(series.label) << ',' << series.x[i] << ',' << series.y[i];
      if (!series.low.empty()) table << ',' << series.low[i] << ',' << series.high[i];
      table << (bars && series.low.empty() ? ",,\n" : "\n");
    }
  }
  return table.str();
}

std::optional<std::string> to_svg(const Figure& figure) {
  Captions captions;
  const auto run = run_process({"gnuplot", "--default-settings"}, gnuplot_script(figure, captions));
  if (!run) return std::nullopt;
  if (run->status != 0) throw std::runtime_error("gnuplot failed: " + run->errors);
  return captions.restore(run->output);
}

bool save_svg(const Figure& figure, const std::filesystem::path& path, std::ostream& messages) {
  const std::optional<std::string> svg = to_svg(figure);
  if (svg) {
    write_text(path, *svg);
  } else {
    messages << "gnuplot is not installed, so " << path.string() << " was not drawn\n";
  }
  return svg.has_value();
}

bool save_figure(const Figure& figure, const std::filesystem::path& stem, std::ostream& messages) {
  write_text(stem.string() + ".csv", to_csv(figure));
  return save_svg(figure, stem.string() + ".svg", messages);
}

}  // namespace oamp::tools
