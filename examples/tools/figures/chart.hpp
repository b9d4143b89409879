#pragma once

#include <filesystem>
#include <oamp/simulate/monte_carlo.hpp>
#include <span>
#include <string>
#include <vector>

#include "report/figure.hpp"

namespace oamp::tools::figures {

/// Which statistic of the trials a figure draws. Its table has both.
enum class Statistic { mean, median };

/// A figure of simulation as markers over prediction as lines.
class Chart {
 public:
  explicit Chart(Figure frame) : picture_(frame), table_(std::move(frame)) {}

  /// Starts a curve, in the next colour; `simulated` and `predicted` add to the last one.
  Chart& curve(std::string name);
  Chart& simulated(const std::vector<double>& x, std::span<const TrialSummary> trials,
                   Statistic drawn = Statistic::mean);
  Chart& predicted(const std::vector<double>& x, const std::vector<double>& y,
                   Style style = Style::line);
  /// Adds values that are neither, under the curve's bare name.
  Chart& values(const std::vector<double>& x, const std::vector<double>& y);

  /// Writes `stem`.csv, and `stem`.svg if gnuplot is installed.
  void save(const std::filesystem::path& stem, std::ostream& messages) const;

 private:
  void draw(Series series);

  Figure picture_;
  Figure table_;
  std::string name_;
  int colour_ = -1;
  bool in_legend_ = false;
};

}  // namespace oamp::tools::figures
