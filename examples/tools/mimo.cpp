// oamp-mimo: symbol and bit error rates of MIMO detectors against SNR.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include <oamp/detection/mimo_detector.hpp>
#include <oamp/simulate/mimo_frames.hpp>

#include "cli/numbers.hpp"
#include "cli/run_tool.hpp"
#include "files/disk.hpp"
#include "link/error_count.hpp"
#include "report/figure.hpp"
#include "report/progress.hpp"

namespace {

using namespace oamp;
using namespace oamp::tools;

struct Request {
  MimoLink link{.antennas = 16, .streams = 16};
  std::string constellation = "16qam";
  std::vector<std::string> snr{"10:2:24"};
  std::vector<std::string> detectors{"ep", "oamp", "lmmse"};
  std::optional<int> iterations;
  std::optional<double> damping;
  Index errors = 200;
  Index max_frames = 100'000;
  std::uint64_t seed = 1;
  bool double_precision = false;
  bool quiet = false;
  std::string output = "mimo";
};

/// One detector at one SNR.
struct Point {
  std::string detector;
  double snr_db = 0;
  ErrorCount symbols;
  ErrorCount bits;
};

std::map<std::string, MimoMethod> methods() {
  return {{"ep", MimoMethod::ep},
          {"oamp", MimoMethod::oamp},
          {"amp", MimoMethod::amp},
          {"lmmse", MimoMethod::lmmse}};
}

std::map<std::string, Constellation> constellations() {
  std::map<std::string, Constellation> named{{"bpsk", Constellation::bpsk()},
                                             {"qpsk", Constellation::qpsk()}};
  for (const int order : {16, 64, 256, 1024}) {
    named.emplace(std::to_string(order) + "qam", Constellation::qam(order));
  }
  for (const int order : {8, 16, 32}) {
    named.emplace(std::to_string(order) + "psk", Constellation::psk(order));
  }
  return named;
}

/// Each item is a number or FIRST:STEP:LAST. The result is sorted, without repeats.
std::vector<double> snr_grid(const std::vector<std::string>& items) {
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
std::vector<Point> measure(const Request& request, const Constellation& constellation,
                           double snr_db, const std::string& label) {
  MimoLink link = request.link;
  link.snr_db = snr_db;
  std::vector<MimoDetector<Real>> detectors;
  std::vector<Point> points;
  for (const std::string& name : request.detectors) {
    // Calibration changes no decision.
    MimoSettings settings{methods().at(name), request.iterations, request.damping, false};
    if (settings.method == MimoMethod::lmmse) settings.iterations.reset();
    detectors.emplace_back(constellation, settings);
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
      detectors[d].detect(frames.channels, frames.y, {frames.noise_variance}, result);
      points[d].symbols.add(frames.symbol_errors(result));
      points[d].bits.add(frames.bit_errors(result));
      fewest = std::min(fewest, points[d].symbols.frames_in_error);
    }
    progress.update(
        std::max(detail::ratio(fewest, request.errors), detail::ratio(drawn, request.max_frames)));
  }
  return points;
}

void print_row(const Point& point) {
  std::cout << std::defaultfloat << std::setprecision(5) << std::setw(6) << point.snr_db
            << std::setw(10) << point.detector << std::setw(10) << point.symbols.frames
            << std::setw(10) << point.symbols.frames_in_error << std::scientific
            << std::setprecision(2);
  for (const Rate& rate : {point.symbols.rate(), point.bits.rate()}) {
    std::cout << "  " << rate.value << " [" << rate.low << ", " << rate.high << ']';
  }
  std::cout << '\n' << std::flush;
}

std::string table_of(const std::vector<Point>& points) {
  std::ostringstream table;
  table << std::setprecision(10) << "detector,snr_db,frames,frames_in_error,"
        << "symbol_errors,ser,ser_low,ser_high,bit_errors,ber,ber_low,ber_high\n";
  for (const Point& point : points) {
    table << point.detector << ',' << point.snr_db << ',' << point.symbols.frames << ','
          << point.symbols.frames_in_error;
    for (const ErrorCount& count : {point.symbols, point.bits}) {
      const Rate rate = count.rate();
      table << ',' << count.errors << ',' << rate.value << ',' << rate.low << ',' << rate.high;
    }
    table << '\n';
  }
  return table.str();
}

Figure figure_of(const Request& request, const std::vector<Point>& points) {
  std::ostringstream title;
  title << request.link.antennas << " antennas, " << request.link.streams << " streams, "
        << request.constellation << ", correlation " << request.link.correlation;
  Figure figure{.title = title.str(),
                .x = {.label = "SNR (dB)"},
                .y = {.label = "error rate, with 95% intervals", .scale = Scale::log},
                .legend = Legend::bottom_left};
  int colour = 0;
  for (const std::string& name : request.detectors) {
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

void validate(const Request& request) {
  MimoDetector<float>::require_supported(request.link.antennas, request.link.streams);
  if (!(std::abs(request.link.correlation) <= 1)) {
    detail::reject("--correlation must be from -1 to 1, but is ", request.link.correlation);
  }
  detail::require_count("--errors", request.errors);
  detail::require_count("--max-frames", request.max_frames);
  detail::require_count("--iterations", request.iterations.value_or(1));
  detail::require_fraction("--damping", request.damping.value_or(1));
  for (const std::string& name : request.detectors) {
    if (std::count(request.detectors.begin(), request.detectors.end(), name) == 1) continue;
    detail::reject("--detectors names ", name, " twice");
  }
  require_writable(request.output + ".csv");
  require_writable(request.output + ".svg");
}

int serve(const Request& request) {
  validate(request);
  const std::vector<double> grid = snr_grid(request.snr);
  const Constellation constellation = constellations().at(request.constellation);

  std::cout << "SNR/dB  detector    frames  in error  symbol error rate [95%]        "
               "bit error rate [95%]\n";
  std::vector<Point> points;
  for (std::size_t k = 0; k < grid.size(); ++k) {
    std::ostringstream label;
    label << grid[k] << " dB (" << k + 1 << " of " << grid.size() << ')';
    const auto run = request.double_precision ? measure<double> : measure<float>;
    for (const Point& point : run(request, constellation, grid[k], label.str())) {
      print_row(point);
      points.push_back(point);
    }
    // An interrupted sweep keeps its finished points.
    write_text(request.output + ".csv", table_of(points));
  }
  const bool drawn = save_svg(figure_of(request, points), request.output + ".svg", std::cerr);
  if (!request.quiet) {
    std::cerr << "wrote " << request.output << ".csv"
              << (drawn ? " and " + request.output + ".svg\n" : "\n");
  }
  return exit_success;
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  CLI::App app{"Symbol and bit error rates of MIMO detectors on Rayleigh channels.", "oamp-mimo"};
  app.option_defaults()->always_capture_default();
  app.add_option("--antennas", request.link.antennas, "Receive antennas");
  app.add_option("--streams", request.link.streams, "Transmitted streams");
  app.add_option("--constellation", request.constellation, "Unit-energy, Gray-labelled symbols")
      ->transform(CLI::IsMember(constellations(), CLI::ignore_case));
  app.add_option("--correlation", request.link.correlation,
                 "Of neighbouring antennas, at both ends (Kronecker model)");
  app.add_option("--snr", request.snr, "At each antenna, in dB: a list, or FIRST:STEP:LAST")
      ->delimiter(',');
  app.add_option("--detectors", request.detectors, "A list; all see the same frames")
      ->delimiter(',')
      ->transform(CLI::IsMember(methods(), CLI::ignore_case));
  app.add_option("--iterations", request.iterations, "For every detector but lmmse");
  app.add_option("--damping", request.damping, "The weight of a new message, in (0, 1]");
  app.add_option("--errors", request.errors, "A point stops at this many frames in error");
  app.add_option("--max-frames", request.max_frames, "or at this many frames");
  app.add_option("--seed", request.seed, "Of the channels, bits and noise");
  app.add_flag("--double", request.double_precision, "Double precision, for SNRs above 50 dB");
  app.add_option("-o,--output", request.output, "Writes OUTPUT.csv and OUTPUT.svg");
  app.add_flag("-q,--quiet", request.quiet, "No progress");
  return run_tool(app, argc, argv, [&] { return serve(request); });
}
