// oamp-robustness [SEED [MATRICES [SIGNALS [NAME...]]]]
// oamp-robustness composed|held-out [SEED [COUNT]]
//
// Runs recover on every case, or on those whose name starts with a NAME, or on problems that are
// composed at random, and prints how accurate and how honest it was.
#include <algorithm>
#include <chrono>
#include <complex>
#include <cstdio>
#include <exception>
#include <map>
#include <string>
#include <vector>

#include "composed.hpp"
#include "trials.hpp"

namespace {

using oamp::decibels;
using oamp::robustness::Trial;

struct Plan {
  std::uint64_t seed = 1;
  int matrices = 4;
  int signals = 10;
  std::vector<std::string> names;
};

struct Totals {
  long runs = 0;
  long wrong = 0;
  long good = 0;
  long false_alarms = 0;
};

void print_row(const std::string& name, std::optional<double> reference_gap,
               const std::vector<Trial>& trials, double seconds, Totals& totals) {
  const auto count = [&](auto predicate) {
    return std::count_if(trials.begin(), trials.end(), predicate);
  };
  const double mse = decibels(median(trials, &Trial::mse));
  const double genie = decibels(median(trials, &Trial::genie));
  const long wrong = count([](const Trial& t) { return t.silently_wrong(); });
  const long alarms =
      count([](const Trial& t) { return t.good() && t.status != oamp::Status::converged; });
  long iterations = 0;
  for (const Trial& trial : trials) iterations += trial.iterations;
  const auto runs = static_cast<long>(trials.size());
  std::printf("%-34s %7.1f %8.1f %7.1f %6.1f %9.1f %5ld %5ld %7ld %6ld %7ld %5ld %7.1f\n",
              name.c_str(), mse, decibels(median(trials, &Trial::reported)), genie, mse - genie,
              reference_gap.value_or(NAN),
              count([](const Trial& t) { return t.mse < 10 * t.genie; }), wrong,
              count([](const Trial& t) { return t.status != oamp::Status::converged; }), alarms,
              count([](const Trial& t) { return t.method != oamp::Method::oamp; }),
              iterations / runs, 1e3 * seconds / static_cast<double>(runs));
  std::fflush(stdout);
  totals.runs += runs;
  totals.wrong += wrong;
  // Without a stopping rule, no run can report convergence.
  if (name.starts_with("600")) return;
  totals.good += count([](const Trial& t) { return t.good(); });
  totals.false_alarms += alarms;
}

template <oamp::Number S>
void run_cases(const Plan& plan, Totals& totals) {
  for (const auto& row : oamp::robustness::all_cases<S>()) {
    const std::string name = (oamp::is_complex<S> ? "complex, " : "") + row.name;
    const auto named = [&](const std::string& start) { return name.starts_with(start); };
    if (oamp::is_complex<S> && !row.also_complex) continue;
    if (!plan.names.empty() && std::none_of(plan.names.begin(), plan.names.end(), named)) continue;
    const auto start = std::chrono::steady_clock::now();
    std::vector<Trial> trials;
    for (int matrix = 0; matrix < plan.matrices; ++matrix) {
      run_trials(row, 1000 * plan.seed + static_cast<std::uint64_t>(matrix), plan.signals, trials);
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    print_row(name, row.reference_gap, trials, taken.count(), totals);
  }
}

/// Prints each problem that falls short, and then the counts for each trait.
void run_compositions(const std::vector<oamp::robustness::Family>& families, std::uint64_t seed,
                      oamp::Index count) {
  using oamp::robustness::ComposedRun;
  std::vector<ComposedRun> runs(static_cast<std::size_t>(std::max<oamp::Index>(count, 1)));
  oamp::detail::for_each_block(
      std::ssize(runs), 1, oamp::detail::available_workers(), [&](oamp::Block one) {
        try {
          runs[std::size_t(one.offset)] = run_composed(families, seed, std::uint64_t(one.offset));
        } catch (const std::exception& error) {
          std::printf("%td threw, and counts as flagged: %s\n", one.offset, error.what());
          runs[std::size_t(one.offset)].traits.front() = "threw";
        }
      });
  std::map<std::pair<std::size_t, std::string>, std::array<int, 4>> counts;
  for (const ComposedRun& run : runs) {
    const std::array faults{true, run.silently_wrong(), run.behind_ridge(), run.timid()};
    for (std::size_t kind = 0; kind <= run.traits.size(); ++kind) {
      auto& row = counts[{kind, kind < run.traits.size() ? run.traits[kind] : "all"}];
      for (std::size_t k = 0; k < faults.size(); ++k) row[k] += faults[k] ? 1 : 0;
    }
    if (!run.silently_wrong()) continue;
    std::printf("%td is silently wrong by %.0f dB:", &run - runs.data(),
                decibels(run.understatement()));
    for (const std::string& trait : run.traits) std::printf(" %s;", trait.c_str());
    std::printf(" by %s\n", std::string(to_string(run.model.method)).c_str());
  }
  std::printf("\n%-16s %8s %15s %13s %21s\n", "trait", "problems", "silently wrong", "behind ridge",
              "flagged or overstated");
  for (const auto& [trait, row] : counts) {
    if (trait.second.empty()) continue;
    std::printf("%-16s %8d %15d %13d %21d\n", trait.second.c_str(), row[0], row[1], row[2], row[3]);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && (words[0] == "composed" || words[0] == "held-out")) {
    run_compositions(words[0] == "composed" ? oamp::robustness::tuned_families()
                                            : oamp::robustness::held_out_families(),
                     words.size() > 1 ? std::stoull(words[1]) : 1,
                     words.size() > 2 ? std::stoi(words[2]) : 2000);
    return 0;
  }
  Plan plan;
  if (!words.empty()) plan.seed = std::stoull(words[0]);
  if (words.size() > 1) plan.matrices = std::max(std::stoi(words[1]), 1);
  if (words.size() > 2) plan.signals = std::max(std::stoi(words[2]), 1);
  if (words.size() > 3) plan.names.assign(words.begin() + 3, words.end());

  std::printf(
      "Medians in dB; then runs, of %d: within 10 dB of the genie, silently wrong, flagged, "
      "flagged\n"
      "though good, and not answered by OAMP.\n\n",
      plan.matrices * plan.signals);
  std::printf("%-34s %7s %8s %7s %6s %9s %5s %5s %7s %6s %7s %5s %7s\n", "case", "MSE", "reported",
              "genie", "gap", "reference", "near", "wrong", "flagged", "falsely", "rescued", "iter",
              "ms");
  Totals totals;
  run_cases<double>(plan, totals);
  run_cases<std::complex<double>>(plan, totals);
  std::printf("\n%ld of %ld runs silently wrong; %ld false alarms in %ld good runs\n", totals.wrong,
              totals.runs, totals.false_alarms, totals.good);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr,
               "usage: oamp-robustness [SEED [MATRICES [SIGNALS [NAME...]]]]\n"
               "       oamp-robustness composed|held-out [SEED [COUNT]]\n%s\n",
               error.what());
  return 2;
}
