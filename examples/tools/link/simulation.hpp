// oamp-mimo on Rayleigh channels: error rates and information against SNR.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <iomanip>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/exact_detection.hpp>
#include <oamp/simulate/mimo_frames.hpp>

#include "cli/numbers.hpp"
#include "cli/run_tool.hpp"
#include "files/disk.hpp"
#include "link/error_count.hpp"
#include "link/request.hpp"
#include "report/figure.hpp"
#include "report/progress.hpp"

namespace oamp::tools::mimo_tool {

/// One detector at one SNR.
struct Point {
  std::string detector;
  double snr_db = 0;
  ErrorCount symbols;
  ErrorCount bits;
  double information_sum = 0;

  [[nodiscard]] double information() const {
    return information_sum / static_cast<double>(bits.frames);
  }
};

/// Each item is a number or FIRST:STEP:LAST. The result is sorted, without repeats.
inline std::vector<double> snr_grid(const std::vector<std::string>& items) {
  constexpr double most_steps = 1000;
  std::vector<double> grid;
  for (const std::string& item : items) {
    std::vector<double> parts;
    std::istringstream text(item + ':');
    for (std::string part; std::getline(text, part, ':');) {
      parts.push_back(parse_flag_real(part).value_or(std::nan("")));
    }
    const double first = parts.front();
    const double step = parts.size() == 3 ? parts[1] : 1;
    const double last = parts.back();
    if ((parts.size() != 1 && parts.size() != 3) ||
        !(step > 0 && std::isfinite(step) && first <= last && first >= -200 && last <= 200) ||
        (last - first) / step > most_steps) {
      detail::reject("--snr takes decibels from -200 to 200, or FIRST:STEP:LAST rising in at most ",
                     most_steps, " steps, but is '", item, "'");
    }
    for (int k = 0; k <= (last - first) / step + 1e-9; ++k) grid.push_back(first + k * step);
  }
  std::sort(grid.begin(), grid.end());
  grid.erase(std::unique(grid.begin(), grid.end()), grid.end());
  return grid;
}

/// Runs every detector on the same frames, each until it has enough errors or frames.
template <std::floating_point Real>
std::vector<Point> measure(const Simulation& request, const Receiver& receiver,
                           const Constellation& constellation, double snr_db,
                           const std::string& label) {
  MimoLink link = request.link;
  link.snr_db = snr_db;
  std::vector<std::optional<MimoDetector<Real>>> detectors;
  std::vector<Point> points;
  for (const std::string& name : receiver.detectors) {
    detectors.emplace_back();
    if (const auto method = named_detectors().at(name)) {
      detectors.back().emplace(constellation, receiver.settings(*method));
    }
    points.push_back(
        {name, snr_db, {link.streams}, {link.streams * constellation.bits_per_symbol()}});
  }

  ProgressBar progress(label, 1, !request.quiet);
  const Index largest_batch =
      std::max<Index>(32, (Index{1} << 20) / (link.antennas * link.streams));
  MimoResult<Real> result;
  Index drawn = 0;
  for (Index fewest = 0; fewest < request.errors && drawn < request.max_frames;) {
    const Index count =
        std::min({std::max<Index>(drawn, 32), largest_batch, request.max_frames - drawn});
    const auto frames = draw_mimo_frames<Real>(link, constellation, count, request.seed, drawn);
    drawn += count;
    fewest = request.errors;
    for (std::size_t d = 0; d < points.size(); ++d) {
      if (points[d].symbols.frames_in_error >= request.errors) continue;
      if (detectors[d]) {
        detectors[d]->detect(frames.channels, frames.y, {frames.noise_variance}, result);
      } else {
        result = detect_exactly(frames, constellation);
      }
      points[d].information_sum += frames.information(result).sum();
      points[d].symbols.add(frames.symbol_errors(result));
      points[d].bits.add(frames.bit_errors(result));
      fewest = std::min(fewest, points[d].symbols.frames_in_error);
    }
    progress.update(
        std::max(detail::ratio(fewest, request.errors), detail::ratio(drawn, request.max_frames)));
  }
  return points;
}

inline void print_row(const Point& point) {
  std::cout << std::defaultfloat << std::setprecision(5) << std::setw(6) << point.snr_db
            << std::setw(10) << point.detector << std::setw(10) << point.symbols.frames
            << std::setw(10) << point.symbols.frames_in_error << std::scientific
            << std::setprecision(2);
  for (const Rate& rate : {point.symbols.rate(), point.bits.rate()}) {
    std::cout << "  " << rate.value << " [" << rate.low << ", " << rate.high << ']';
  }
  std::cout << std::fixed << std::setprecision(4) << std::setw(13) << point.information() << '\n'
            << std::flush;
}

inline std::string table_of(const std::vector<Point>& points) {
  std::ostringstream table;
  table << std::setprecision(10) << "detector,snr_db,frames,frames_in_error,"
        << "symbol_errors,ser,ser_low,ser_high,bit_errors,ber,ber_low,ber_high,information\n";
  for (const Point& point : points) {
    table << point.detector << ',' << point.snr_db << ',' << point.symbols.frames << ','
          << point.symbols.frames_in_error;
    for (const ErrorCount& count : {point.symbols, point.bits}) {
      const Rate rate = count.rate();
      table << ',' << count.errors << ',' << rate.value << ',' << rate.low << ',' << rate.high;
    }
    table << ',' << point.information() << '\n';
  }
  return table.str();
}

inline Figure figure_of(const Simulation& request, const Receiver& receiver,
                        const std::vector<Point>& points) {
  std::ostringstream title;
  title << request.link.antennas << " antennas, " << request.link.streams << " streams, "
        << receiver.constellations[0] << ", correlation " << request.link.correlation;
  if (request.link.power_spread_db > 0)
    title << ", spread " << request.link.power_spread_db << " dB";
  Figure figure{.title = title.str(),
                .x = {.label = "SNR (dB)"},
                .y = {.label = "error rate, with 95% intervals", .scale = Scale::log},
                .legend = Legend::bottom_left};
  int colour = 0;
  for (const std::string& name : receiver.detectors) {
    for (const bool bits : {false, true}) {
      Series series{.label = name + (bits ? ", bits" : ", symbols"),
                    .style = bits ? Style::dashed_line : Style::line_and_markers,
                    .colour = colour};
      for (const Point& point : points) {
        if (point.detector != name) continue;
        const Rate rate = (bits ? point.bits : point.symbols).rate();
        series.x.push_back(point.snr_db);
        series.y.push_back(rate.value);
        series.low.push_back(rate.low);
        series.high.push_back(rate.high);
      }
      figure.series.push_back(series);
    }
    ++colour;
  }
  return figure;
}

inline void validate(const Simulation& request, const Receiver& receiver) {
  MimoDetector<float>::require_supported(request.link.antennas, request.link.streams);
  if (!(std::abs(request.link.correlation) <= 1)) {
    detail::reject("--correlation must be from -1 to 1, but is ", request.link.correlation);
  }
  detail::require_count("--errors", request.errors);
  detail::require_count("--max-frames", request.max_frames);
  detail::require_non_negative("--power-spread", request.link.power_spread_db);
  if (receiver.constellations.size() != 1) {
    detail::reject("a simulation takes one --constellation, but has ",
                   receiver.constellations.size());
  }
  const Index streams = request.link.streams;
  const Index bits =
      streams * named_constellations().at(receiver.constellations[0]).bits_per_symbol();
  for (const std::string& name : receiver.detectors) {
    if (name == "exact" && bits > max_exact_bits) {
      detail::reject("the detector exact takes at most ", max_exact_bits, " bits in a frame, but ",
                     streams, " streams carry ", bits);
    }
    if (name == "search" && streams > MimoDetector<float>::max_search_streams) {
      detail::reject("the detector search takes at most ", MimoDetector<float>::max_search_streams,
                     " streams, but --streams is ", streams);
    }
    if (std::count(receiver.detectors.begin(), receiver.detectors.end(), name) == 1) continue;
    detail::reject("--detectors names ", name, " twice");
  }
  require_writable(request.output + ".csv");
  require_writable(request.output + ".svg");
}

inline int simulate(const Simulation& request, const Receiver& receiver) {
  validate(request, receiver);
  const std::vector<double> grid = snr_grid(request.snr);
  const Constellation constellation = named_constellations().at(receiver.constellations[0]);

  std::cout << "SNR/dB  detector    frames  in error  symbol error rate [95%]        "
               "bit error rate [95%]           information\n";
  std::vector<Point> points;
  for (std::size_t k = 0; k < grid.size(); ++k) {
    std::ostringstream label;
    label << grid[k] << " dB (" << k + 1 << " of " << grid.size() << ')';
    const auto run = receiver.double_precision ? measure<double> : measure<float>;
    for (const Point& point : run(request, receiver, constellation, grid[k], label.str())) {
      print_row(point);
      points.push_back(point);
    }
    // An interrupted sweep keeps its finished points.
    write_text(request.output + ".csv", table_of(points));
  }
  const bool drawn =
      save_svg(figure_of(request, receiver, points), request.output + ".svg", std::cerr);
  if (!request.quiet) {
    std::cerr << "wrote " << request.output << ".csv"
              << (drawn ? " and " + request.output + ".svg\n" : "\n");
  }
  return exit_success;
}

}  // namespace oamp::tools::mimo_tool
