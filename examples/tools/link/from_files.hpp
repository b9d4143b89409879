// oamp-mimo on the user's own channels.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstddef>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include <oamp/detection/mimo_detector.hpp>

#include "cli/run_tool.hpp"
#include "files/matrix_file.hpp"
#include "link/request.hpp"

namespace oamp::tools::mimo_tool {

/// Whether a file's shape is `wanted`, but for trailing axes of length 1, which MATLAB drops.
inline bool has_shape(std::vector<Index> shape, const std::vector<Index>& wanted) {
  if (shape.size() < wanted.size()) shape.resize(wanted.size(), 1);
  return shape == wanted;
}

/// The arrays of a job, as the detector takes them. A problem's numbers fill one column.
template <std::floating_point Real>
struct Problems {
  Index antennas = 0;
  Index streams = 0;
  Matrix<std::complex<Real>> channels;
  Matrix<std::complex<Real>> y;
};

template <std::floating_point Real>
Problems<Real> read_problems(const FileJob& job) {
  auto channels = read_array<Complex>(job.channels, job.row_names, NonFinite::kept);
  const auto received = read_array<Complex>(job.received, job.row_names, NonFinite::kept);
  const std::string given = shape_text(channels.shape);
  if (channels.shape.size() == 2) channels.shape.push_back(1);
  if (channels.shape.size() != 3 ||
      !has_shape(received.shape, {channels.shape[0], channels.shape[1]})) {
    detail::reject("--channels must be K x Nr x Nt and --received K x Nr, but they are ", given,
                   " and ", shape_text(received.shape));
  }
  const Index count = channels.shape[0];
  Problems<Real> problems{channels.shape[1], channels.shape[2], {}, {}};
  MimoDetector<Real>::require_supported(problems.antennas, problems.streams);
  const auto y = received.values.reshaped(problems.antennas, count);
  problems.y = y.template cast<std::complex<Real>>();
  problems.channels.resize(problems.antennas * problems.streams, count);
  for (Index k = 0; k < count; ++k) {
    problems.channels.col(k) = channels.page(k).reshaped().template cast<std::complex<Real>>();
    // Narrowing would turn these into zeros or infinities.
    constexpr double float_range = 1e30;
    const double largest = channels.page(k).template lpNorm<Eigen::Infinity>();
    if (std::same_as<Real, float> && std::isnormal(largest) &&
        (largest > float_range || largest < 1 / float_range)) {
      detail::reject("channel ", k, " has entries of size ", largest, ", which needs --double");
    }
  }
  return problems;
}

/// Calls `visit(row, place)` for each bit of a problem: its row among the detector's LLRs, and its
/// place in a file, where every stream has `widest` places.
template <std::floating_point Real, std::invocable<Index, Index> Visit>
void for_each_bit(const MimoDetector<Real>& detector, Index streams, Index widest,
                  const Visit& visit) {
  for (Index stream = 0, row = 0; stream < streams; ++stream) {
    const Index bits = detector.constellation(static_cast<std::size_t>(stream)).bits_per_symbol();
    for (Index bit = 0; bit < bits; ++bit) visit(row++, stream * widest + bit);
  }
}

inline void print_report(const nlohmann::ordered_json& report, bool json) {
  if (json) {
    std::cout << report << '\n';
    return;
  }
  for (const auto& [name, value] : report.items()) {
    constexpr std::size_t column = 12;
    std::cout << name << std::string(column - name.size(), ' ')
              << (value.is_string() ? value.get<std::string>() : value.dump()) << '\n';
  }
}

inline void validate(const FileJob& job, const Receiver& receiver) {
  if (receiver.detectors.size() != 1 || !named_detectors().at(receiver.detectors[0])) {
    detail::reject("with --channels, --detectors must name one detector, and not exact");
  }
  detail::require_non_negative("--noise-variance", job.noise_variance);
  require_array_output(job.llr);
  for (const std::string& input : {job.channels, job.received, job.prior_llr}) {
    if (!input.empty()) require_distinct(job.llr, input);
  }
}

template <std::floating_point Real>
int detect_from_files(const FileJob& job, const Receiver& receiver) {
  validate(job, receiver);
  const Problems<Real> problems = read_problems<Real>(job);
  const Index count = problems.y.cols();
  const Index streams = problems.streams;

  const auto named = named_constellations();
  std::vector<Constellation> constellations;
  Index widest = 0;
  for (const std::string& name : receiver.constellations) {
    constellations.push_back(named.at(name));
    widest = std::max<Index>(widest, constellations.back().bits_per_symbol());
  }
  if (constellations.size() != 1 && std::ssize(constellations) != streams) {
    detail::reject("--constellation names ", constellations.size(), ", but --channels is ",
                   shape_text({count, problems.antennas, streams}), ", with ", streams, " streams");
  }
  const std::string& name = receiver.detectors[0];
  MimoDetector<Real> detector{constellations, receiver.settings(*named_detectors().at(name))};
  Array<double> llr{{count, streams, widest}, Vector<double>::Zero(count * streams * widest)};

  MimoOptions<Real> options{.noise_variance = job.noise_variance};
  Matrix<Real> prior;
  if (!job.prior_llr.empty()) {
    const auto given = read_array<double>(job.prior_llr, job.row_names, NonFinite::kept);
    if (!has_shape(given.shape, llr.shape)) {
      detail::reject("--prior-llr must be ", shape_text(llr.shape), ", but is ",
                     shape_text(given.shape));
    }
    const auto by_problem = given.values.reshaped(streams * widest, count);
    Index rows = 0;
    for_each_bit(detector, streams, widest, [&](Index, Index) { ++rows; });
    prior.resize(rows, count);
    for_each_bit(detector, streams, widest, [&](Index row, Index place) {
      prior.row(row) = by_problem.row(place).template cast<Real>();
    });
    options.prior_llr = &prior;
  }

  const auto start = std::chrono::steady_clock::now();
  const ChannelBuffer<Real> channels(
      {problems.channels.data(), static_cast<std::size_t>(problems.channels.size())},
      problems.antennas, streams);
  const MimoResult<Real> result = detector.detect(channels, problems.y, options);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  auto by_problem = llr.values.reshaped(streams * widest, count);
  for_each_bit(detector, streams, widest, [&](Index row, Index place) {
    by_problem.row(place) = result.llr.row(row).template cast<double>();
  });
  write_array(job.llr, llr, "llr");

  const auto spoilt =
      std::count(result.status.begin(), result.status.end(), MimoStatus::not_finite);
  print_report({{"status", spoilt == 0 ? "detected" : "not_finite"},
                {"problems", count},
                {"not_finite", spoilt},
                {"antennas", problems.antennas},
                {"streams", streams},
                {"detector", name},
                {"seconds", time.count()}},
               job.json);
  return spoilt == 0 ? exit_success : exit_untrusted;
}

}  // namespace oamp::tools::mimo_tool
