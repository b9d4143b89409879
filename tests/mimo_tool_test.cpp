#include <algorithm>
#include <cmath>
#include <complex>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include <oamp/core/random.hpp>
#include <oamp/denoisers/constellation.hpp>

#include "files/matrix_file.hpp"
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
    std::vector<double> cells(12);
    for (char comma = 0; double& cell : cells) rows >> comma >> cell;
    const double snr = std::pow(10, snr_db / 10);
    CHECK(cells[0] == snr_db);
    CHECK((cells[2] >= 2000 && cells[2] < 4400));
    CHECK_THAT(cells[4], WithinRel((1 - std::sqrt(snr / (1 + snr))) / 2, 0.08));
    CHECK(cells[8] == cells[4]);
    // The capacity of this link lies above that of its hard decisions, and below the Gaussian one.
    const double p = cells[4];
    CHECK(cells[11] > 1 + p * std::log2(p) + (1 - p) * std::log2(1 - p));
    CHECK(cells[11] < std::min(1.0, std::log2(1 + 2 * snr) / 2));
  }
  CHECK(std::filesystem::exists(scratch.path("rates.svg")) ==
        run_process({"gnuplot", "--version"}).has_value());
}

TEST_CASE("oamp-mimo refuses bad flags before it simulates") {
  const auto [flag, value, message] = GENERATE(table<std::string, std::string, std::string>(
      {{"--snr", "10:0:20", "10:0:20"},
       {"--snr", "0:1e-9:20", "--snr"},
       {"--snr", "nan", "--snr"},
       {"--streams", "100000", "100000"},
       {"--antennas", "0", "antennas"},
       {"--correlation", "1.5", "--correlation"},
       {"--constellation", "17qam", "17qam"},
       {"--detectors", "ep,ep", "twice"},
       {"--detectors", "exact", "16 streams carry 64"},
       {"--power-spread", "-3", "--power-spread"},
       {"--constellation", "qpsk,bpsk", "one --constellation"},
       {"--llr", "llr.npy", "--channels"},
       {"--errors", "0", "--errors"}}));
  const test::Scratch scratch;
  const ProcessResult run = simulate(scratch, {flag, value});
  CHECK(run.status == 2);
  CHECK_THAT(run.errors, ContainsSubstring(message));
  CHECK(run.output.empty());
}

TEST_CASE("oamp-mimo simulates the exact detector, and unequal powers") {
  const test::Scratch scratch;
  const auto errors = [&](const std::string& detector, const std::string& spread) {
    REQUIRE(simulate(scratch, {"--antennas", "3", "--streams", "3", "--constellation", "qpsk",
                               "--snr", "14", "--max-frames", "2000", "--errors", "2000",
                               "--detectors", detector, "--power-spread", spread})
                .status == 0);
    std::istringstream table(scratch.read("rates.csv"));
    std::string cell;
    std::getline(table, cell);
    for (int column = 0; column < 5; ++column) std::getline(table, cell, ',');
    return std::stod(cell);
  };
  const double exact = errors("exact", "0");
  CHECK_THAT(errors("automatic", "0"), WithinRel(exact, 0.1));
  CHECK(errors("lmmse", "0") > 3 * exact);
  CHECK(errors("exact", "20") > 3 * exact);
}

/// Five problems of 16-QAM and QPSK on three antennas, without noise.
struct LinkFiles {
  test::Scratch scratch;
  Array<Complex> channels{{5, 3, 2}, Random(1).normal<Complex>(30, 1)};
  Array<Complex> received{{5, 3}, Vector<Complex>(15)};

  LinkFiles() {
    for (Index k = 0; k < 5; ++k) {
      const Eigen::Vector2cd x(Constellation::qam(16).point(3 * k),
                               Constellation::qpsk().point(k % 4));
      received.values.segment(3 * k, 3) = channels.page(k).lazyProduct(x);
    }
  }

  ProcessResult detect(const std::string& extension, std::vector<std::string> flags = {}) const {
    write_array(scratch.path("h" + extension), channels);
    write_array(scratch.path("y" + extension), received);
    flags.insert(
        flags.begin(),
        {OAMP_BIN_DIR "/oamp-mimo", "--channels", scratch.path("h" + extension), "--received",
         scratch.path("y" + extension), "--noise-variance", "1e-3", "--constellation", "16qam,qpsk",
         "--llr", scratch.path("llr" + extension), "--json"});
    return run_process(flags).value();
  }
};

TEST_CASE("oamp-mimo detects from files, and a NaN spoils only its own problem") {
  const std::string extension = GENERATE(".npy", ".mat");
  const bool spoilt = GENERATE(false, true);
  LinkFiles files;
  if (spoilt) files.channels.page(2)(1, 1) = std::nan("");
  const ProcessResult run = files.detect(extension);
  CHECK(run.status == (spoilt ? 1 : 0));
  CHECK_THAT(run.output, StartsWith(spoilt ? R"({"status":"not_finite","problems":5,"not_finite":1)"
                                           : R"({"status":"detected")"));
  const auto llr = read_array<double>(files.scratch.path("llr" + extension));
  REQUIRE(llr.shape == std::vector<Index>{5, 2, 4});
  for (Index k = 0; k < 5; ++k) {
    const auto sign = [&](Index label, int shift) {
      return (label >> shift & 1) != 0 ? -1.0 : 1.0;
    };
    Eigen::Matrix<double, 2, 4> signs;
    signs << sign(3 * k, 3), sign(3 * k, 2), sign(3 * k, 1), sign(3 * k, 0), sign(k, 1), sign(k, 0),
        0, 0;
    CHECK(llr.page(k).cwiseSign() == signs * (spoilt && k == 2 ? 0 : 1));
  }
}

TEST_CASE("oamp-mimo takes priors that tell two equal channels apart") {
  LinkFiles files;
  files.channels.page(0).setOnes();
  // The two points cancel, so the known QPSK point gives the quadrant of the other.
  files.received.values.head(3).setZero();
  Array<double> prior{{5, 2, 4}, Vector<double>::Zero(40)};
  prior.page(0).row(1).head(2) << detail::infinity, -detail::infinity;
  write_array(files.scratch.path("prior.npy"), prior);
  REQUIRE(files.detect(".npy", {"--prior-llr", files.scratch.path("prior.npy")}).status == 0);
  const auto llr = read_array<double>(files.scratch.path("llr.npy"));
  CHECK((llr.page(0)(0, 0) < -5 && llr.page(0)(0, 1) > 5));
}

TEST_CASE("oamp-mimo refuses files that do not match, with both shapes") {
  LinkFiles files;
  const auto refuses = [&](const std::vector<std::string>& flags, const std::string& message) {
    const ProcessResult run = files.detect(".npy", flags);
    CHECK(run.status == 2);
    CHECK_THAT(run.errors, ContainsSubstring(message));
    CHECK(!std::filesystem::exists(files.scratch.path("llr.npy")));
  };
  write_array<double>(files.scratch.path("prior.npy"), {{5, 6}, Vector<double>::Zero(30)});
  refuses({"--prior-llr", files.scratch.path("prior.npy")}, "must be 5 x 2 x 4, but is 5 x 6");
  refuses({"--constellation", "bpsk"}, "names 3, but --channels is 5 x 3 x 2");
  refuses({"--detectors", "exact"}, "not exact");
  refuses({"--snr", "10"}, "--snr");
  files.channels.values *= 1e-50;
  refuses({}, "--double");
  files.received.shape = {3, 5};
  refuses({}, "5 x 3 x 2 and 3 x 5");
}

}  // namespace oamp::tools::mimo_tool_test
