#include <cmath>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include <oamp/core/random.hpp>

#include "link/error_count.hpp"
#include "report/process.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace oamp::tools::mimo_tool_test {

ProcessResult simulate(const test::Scratch& scratch, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {OAMP_BIN_DIR "/oamp-mimo", "--output", scratch.path("rates")});
  return run_process(flags).value();
}

TEST_CASE("Error-rate intervals cover the truth when errors come in bursts") {
  // One frame in 50 has from 1 to 16 of its 16 symbols wrong.
  const double truth = 8.5 / 16 / 50;
  Random random(1);
  int covered = 0;
  double width = 0;
  for (int run = 0; run < 400; ++run) {
    Eigen::ArrayXd errors(2000);
    for (double& count : errors) count = random.below(50) == 0 ? double(1 + random.below(16)) : 0;
    ErrorCount count{16};
    count.add(errors);
    covered += count.rate().low <= truth && truth <= count.rate().high ? 1 : 0;
    width += (count.rate().high - count.rate().low) / 400;
  }
  CHECK(covered >= 370);
  const double deviation = std::sqrt((93.5 / 256 / 50 - truth * truth) / 2000);
  CHECK_THAT(width, WithinRel(2 * 1.96 * deviation, 0.1));

  ErrorCount clean{16};
  clean.add(Eigen::ArrayXd::Zero(1000));
  CHECK(clean.rate().low == 0);
  CHECK_THAT(clean.rate().high, WithinRel(3.8416 / 1003.8416, 1e-12));
}

TEST_CASE("oamp-mimo finds the closed-form error rate of BPSK in Rayleigh fading") {
  const test::Scratch scratch;
  const ProcessResult run =
      simulate(scratch, {"--antennas", "1", "--streams", "1", "--constellation", "BPSK", "--snr",
                         "-5:5:5,10", "--detectors", "lmmse", "--errors", "2000"});
  REQUIRE(run.status == 0);
  std::string table = scratch.read("rates.csv");
  CHECK_THAT(table, StartsWith("detector,snr_db,frames,frames_in_error,symbol_errors,ser,"));
  table.erase(0, table.find('\n'));
  std::erase_if(table, [](char c) { return std::string("lmse").find(c) != std::string::npos; });

  std::istringstream rows(table);
  for (const double snr_db : {-5, 0, 5, 10}) {
    std::vector<double> cells(11);
    for (char comma = 0; double& cell : cells) rows >> comma >> cell;
    const double snr = std::pow(10, snr_db / 10);
    CHECK(cells[0] == snr_db);
    CHECK((cells[2] >= 2000 && cells[2] < 4400));
    CHECK_THAT(cells[4], WithinRel((1 - std::sqrt(snr / (1 + snr))) / 2, 0.08));
    CHECK(cells[8] == cells[4]);
  }
  CHECK(std::filesystem::exists(scratch.path("rates.svg")) ==
        run_process({"gnuplot", "--version"}).has_value());
}

TEST_CASE("oamp-mimo refuses bad flags before it simulates") {
  const auto [flag, value, message] = GENERATE(
      table<std::string, std::string, std::string>({{"--snr", "10:0:20", "10:0:20"},
                                                    {"--snr", "0:1e-9:20", "--snr"},
                                                    {"--snr", "nan", "--snr"},
                                                    {"--streams", "100000", "100000"},
                                                    {"--antennas", "0", "antennas"},
                                                    {"--correlation", "1.5", "--correlation"},
                                                    {"--constellation", "17qam", "17qam"},
                                                    {"--detectors", "ep,ep", "twice"},
                                                    {"--errors", "0", "--errors"}}));
  const test::Scratch scratch;
  const ProcessResult run = simulate(scratch, {flag, value});
  CHECK(run.status == 2);
  CHECK_THAT(run.errors, ContainsSubstring(message));
  CHECK(run.output.empty());
}

}  // namespace oamp::tools::mimo_tool_test
