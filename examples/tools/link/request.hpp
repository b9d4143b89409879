// What oamp-mimo is asked to do.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <oamp/denoisers/constellation.hpp>
#include <oamp/detection/options.hpp>
#include <oamp/simulate/mimo_frames.hpp>

#include "files/row_names.hpp"

namespace oamp::tools::mimo_tool {

/// Every detector by name. `exact` is no method of `MimoDetector`.
inline std::map<std::string, std::optional<MimoMethod>> named_detectors() {
  return {{"automatic", MimoMethod::automatic},
          {"search", MimoMethod::search},
          {"ep", MimoMethod::ep},
          {"oamp", MimoMethod::oamp},
          {"amp", MimoMethod::amp},
          {"lmmse", MimoMethod::lmmse},
          {"exact", std::nullopt}};
}

inline std::map<std::string, Constellation> named_constellations() {
  std::map<std::string, Constellation> named{{"bpsk", Constellation::bpsk()},
                                             {"qpsk", Constellation::qpsk()}};
  for (const int order : {4, 16, 64, 256, 1024, 4096}) {
    named.emplace(std::to_string(order) + "qam", Constellation::qam(order));
  }
  for (const int order : {8, 16, 32}) {
    named.emplace(std::to_string(order) + "psk", Constellation::psk(order));
  }
  return named;
}

/// The flags of both jobs.
struct Receiver {
  std::vector<std::string> constellations{"16qam"};
  std::vector<std::string> detectors;
  std::optional<int> iterations;
  std::optional<double> damping;
  bool trust_noise = false;
  bool double_precision = false;

  [[nodiscard]] MimoSettings settings(MimoMethod method) const {
    const bool iterates = method != MimoMethod::lmmse && method != MimoMethod::search;
    return {.method = method,
            .iterations = iterates ? iterations : std::nullopt,
            .damping = damping,
            .raise_noise = !trust_noise};
  }
};

struct FileJob {
  std::string channels;
  std::string received;
  std::string prior_llr;
  std::string llr;
  double noise_variance = 0;
  RowNames row_names = RowNames::unstated;
  bool json = false;
};

struct Simulation {
  MimoLink link{.antennas = 16, .streams = 16};
  std::vector<std::string> snr{"10:2:24"};
  Index errors = 200;
  Index max_frames = 100'000;
  std::uint64_t seed = 1;
  bool quiet = false;
  std::string output = "mimo";
};

}  // namespace oamp::tools::mimo_tool
