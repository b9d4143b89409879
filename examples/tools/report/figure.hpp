#pragma once

#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace oamp::tools {

enum class Scale { linear, log };

/// One axis. A limit left empty follows the data.
struct Axis {
  std::string label{};
  Scale scale = Scale::linear;
  std::optional<double> min{};
  std::optional<double> max{};
};

enum class Style { line, dashed_line, markers, line_and_markers };

/// One curve. Points that an axis cannot show (not finite, or not positive on a log scale) are left
/// out of the picture and kept in the table.
struct Series {
  /// Without a label it stays out of the legend.
  std::string label{};
  std::vector<double> x{};
  std::vector<double> y{};
  /// The ends of the error bars: empty, or one of each for every point.
  std::vector<double> low{};
  std::vector<double> high{};
  Style style = Style::line;
  /// Series with the same number share a colour and a marker. By default each has its own.
  std::optional<int> colour{};
};

enum class Legend { top_right, top_left, bottom_right, bottom_left, outside };

/// A plot. All text is shown literally: there is no markup.
struct Figure {
  std::string title{};
  Axis x{};
  Axis y{};
  std::vector<Series> series{};
  Legend legend = Legend::top_right;
};

/// The figure's numbers as CSV, a point to a row: series, x, y, and low, high if any has bars.
std::string to_csv(const Figure& figure);

/// The figure as drawn by gnuplot, or nothing if gnuplot is not on the PATH. Throws if it fails.
std::optional<std::string> to_svg(const Figure& figure);

/// Writes the SVG and returns true, or says on `messages` that gnuplot is missing.
bool save_svg(const Figure& figure, const std::filesystem::path& path, std::ostream& messages);

/// Writes `stem`.csv, then `stem`.svg as `save_svg` does.
bool save_figure(const Figure& figure, const std::filesystem::path& stem, std::ostream& messages);

}  // namespace oamp::tools
