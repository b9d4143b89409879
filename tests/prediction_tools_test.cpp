// oamp-predict and oamp-figures, run as a user runs them.
#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "report/process.hpp"
#include "support/catch.hpp"
#include "support/reference.hpp"
#include "support/scratch.hpp"

namespace prediction_tools_test {

using oamp::tools::ProcessResult;

/// Runs `command`, followed by the words of `flags`.
ProcessResult launch(std::vector<std::string> command, const std::string& flags) {
  std::istringstream words(flags);
  std::copy(std::istream_iterator<std::string>(words), {}, std::back_inserter(command));
  return oamp::tools::run_process(command).value();
}

const std::string predict = OAMP_BIN_DIR "/oamp-predict";
const std::string figures = OAMP_BIN_DIR "/oamp-figures";
const std::string half = " --rows 500 --cols 1000 --prior bernoulli-gaussian ";

nlohmann::json ask(const std::string& flags) {
  return nlohmann::json::parse(launch({predict, "--json"}, flags).output);
}

TEST_CASE("oamp-predict gives the reference state evolution", "[tools]") {
  const std::string geometric =
      "--ensemble geometric --condition 5 --rows 2000 --cols 4000 --prior bernoulli-gaussian "
      "--sparsity 0.2 --snr-db 60 --estimator pinv";
  const std::string iid = "--ensemble iid --rows 5324 --cols 8192 --snr-db 14 --prior ";
  const auto [curve, flags] = GENERATE_COPY(table<std::string, std::string>({
      {"3oamp_pinv", geometric},
      {"2amp", iid + "bpsk --algorithm amp"},
      {"2oamp_mf", iid + "bpsk --estimator mf"},
      {"2oamp_lmmse", iid + "qpsk"},
  }));
  std::vector<double> expected;
  for (const auto& row : oamp::test::read_reference("state_evolution.csv")) {
    if (row.text("figure") + row.text("algorithm") == curve) expected.push_back(row.number("mse"));
  }
  const std::vector<double> mse =
      ask(flags + " --iterations " + std::to_string(expected.size()))["mse"];
  REQUIRE(mse.size() == expected.size());
  for (std::size_t t = 0; t < mse.size(); ++t) CHECK_THAT(mse[t], WithinRel(expected[t], 1e-6));
}

TEST_CASE("oamp-predict finds the threshold and the rows needed", "[tools]") {
  // At M/N = 0.5 the reference thresholds are 0.317228 and, within 50 iterations, 0.305334.
  const std::string flags =
      "--ensemble partial-orthogonal" + half + "--threshold --target-mse 1e-6";
  const auto unlimited = ask(flags + " --sparsity 0.317");
  CHECK_THAT(unlimited["sparsity_threshold"].get<double>(), WithinAbs(0.317228052, 1e-7));
  CHECK(unlimited["rows_needed"] == 500);
  CHECK(ask(flags + " --sparsity 0.305 --iterations 50")["rows_needed"] == 500);
  CHECK(ask(flags + " --snr-db 10")["rows_needed"].is_null());

  const std::string table = launch({predict}, flags + " --sparsity 0.317").output;
  CHECK_THAT(table, ContainsSubstring("K/N = 0.317228") && ContainsSubstring("500 (M/N = 0.5)"));
}

TEST_CASE("oamp-predict takes the spectrum of a matrix file, at any scale", "[tools]") {
  oamp::test::Scratch scratch;
  const std::string flags = " --prior bernoulli-gaussian --snr-db 30 --target-mse 0.01";
  const auto file =
      nlohmann::json::parse(launch({predict, "--json", "--matrix",
                                    scratch.write("a.csv", "7e6,7e6,7e6,7e6\n7e6,-7e6,7e6,-7e6\n")},
                                   flags)
                                .output);
  const auto ensemble = ask("--ensemble partial-orthogonal --rows 2 --cols 4" + flags);
  CHECK_THAT(file["limit_mse"].get<double>(), WithinRel(ensemble["limit_mse"].get<double>(), 1e-8));
  CHECK(file["rows_needed"] == ensemble["rows_needed"]);
}

TEST_CASE("oamp-predict refuses a question that makes no sense", "[tools]") {
  const auto [flags, cause] = GENERATE(table<std::string, std::string>({
      {"--prior bpsk", "--ensemble or --matrix"},
      {"--ensemble iid --rows 4 --prior bpsk", "--cols"},
      {"--ensemble geometric" + half, "--condition"},
      {"--ensemble geometric --condition 0.5" + half, "condition must be"},
      {"--ensemble geometric --condition 2 --rows 9999999999 --cols 9999999999 --prior bpsk",
       "at most"},
      {"--ensemble partial-orthogonal --algorithm amp" + half, "only on IID"},
      {"--ensemble partial-orthogonal --rows 5 --cols 4 --prior bpsk", "rows <= cols"},
      {"--ensemble iid --rows 5 --cols 4 --prior bpsk --threshold", "sparse prior"},
      {"--ensemble iid --sparsity 2" + half, "sparsity must be"},
      {"--ensemble iid --snr-db nan" + half, "snr"},
      {"--ensemble iid --target-mse 0" + half, "--target-mse"},
      {"--matrix missing.npy --prior bpsk", "missing.npy"},
  }));
  const ProcessResult result = launch({predict}, flags);
  CHECK(result.status == 2);
  CHECK(result.output.empty());
  CHECK_THAT(result.errors, ContainsSubstring(cause));
}

/// The y of the first row that starts with `start`.
double value_after(const std::string& table, const std::string& start) {
  const std::size_t at = table.find('\n' + start);
  REQUIRE(at != std::string::npos);
  return std::stod(table.substr(at + 1 + start.size()));
}

TEST_CASE("oamp-figures writes simulation beside prediction, even without gnuplot", "[tools]") {
  const oamp::test::Scratch scratch;
  const ProcessResult result = launch({"env", "PATH=", figures, "--output", scratch.path("new")},
                                      "--quick --trials 4 1 2 7 spectral");
  CHECK(result.status == 0);
  CHECK_THAT(result.errors, ContainsSubstring("gnuplot is not installed"));
  CHECK_THAT(value_after(scratch.read("new/fig1.csv"), "\"DCT, (5a)\",0,"), WithinAbs(0.53, 0.05));
  const std::string bpsk = scratch.read("new/fig2.csv");
  CHECK_THAT(value_after(bpsk, "OAMP-MF: mean,20,"),
             WithinRel(value_after(bpsk, "OAMP-MF: predicted,20,"), 0.1));
  const std::string soft = scratch.read("new/fig7.csv");
  CHECK_THAT(10 * std::log10(value_after(soft, "C = 2: predicted,50,")), WithinAbs(-15.5, 0.1));
  const std::string start = scratch.read("new/spectral.csv");
  CHECK_THAT(value_after(start, "Mondelli-Montanari: mean,6,"),
             WithinAbs(value_after(start, "Mondelli-Montanari: predicted,6,"), 0.08));
  CHECK_THAT(value_after(scratch.read("new/spectral-gamp.csv"), "state evolution: predicted,1,"),
             WithinAbs(0.3783, 1e-4));
}

TEST_CASE("oamp-figures refuses bad flags before it starts", "[tools]") {
  oamp::test::Scratch scratch;
  CHECK(launch({figures, "--output", scratch.path("out")}, "1 8").status == 2);
  CHECK(launch({figures, "--output", scratch.path("out")}, "--trials 0").status == 2);
  CHECK(launch({figures, "--output", scratch.write("file", "")}, "").status == 2);
}

}  // namespace prediction_tools_test
