// oamp-figures: reproduces the figures of the papers, as CSV and SVG.
#include "figures/figures.hpp"

#include <algorithm>
#include <map>

#include "cli/run_tool.hpp"
#include "files/disk.hpp"

int main(int argc, char** argv) {
  using namespace oamp::tools;
  using namespace oamp::tools::figures;
  const std::map<std::string, Chart (*)(const Effort&)> makers{
      {"1", amp_prediction_error},
      {"2", iid_convergence},
      {"3", geometric_convergence},
      {"4", condition_sweep},
      {"5", phase_transitions},
      {"6", partial_orthogonal_convergence},
      {"7", soft_threshold_convergence},
      {"spectral", spectral_overlap},
      {"spectral-gamp", spectral_corrections}};

  CLI::App app(
      "Reproduces the figures of Ma and Ping's \"Orthogonal AMP\", and shows the spectral start.",
      "oamp-figures");
  Effort effort;
  std::string output;
  std::vector<std::string> wanted;
  app.add_option("figures", wanted, "Which to make; all by default")->check(CLI::IsMember(makers));
  app.add_option("--output", output, "The folder for figN.csv and figN.svg")->required();
  app.add_flag("--quick", effort.quick, "Smaller problems and fewer trials");
  app.add_option("--trials", effort.trials, "Trials for each point, in place of the paper's")
      ->check(CLI::Range(1, 1'000'000));
  app.add_option("--seed", effort.seed, "Seeds all trials")->capture_default_str();
  return run_tool(app, argc, argv, [&] {
    if (wanted.empty()) {
      for (const auto& figure : makers) wanted.push_back(figure.first);
    }
    // The second paper's figure has two parts.
    const auto is_wanted = [&](const char* name) {
      return std::count(wanted.begin(), wanted.end(), name) > 0;
    };
    if (is_wanted("spectral") && !is_wanted("spectral-gamp")) wanted.emplace_back("spectral-gamp");
    std::filesystem::create_directories(output);
    std::size_t started = 0;
    for (const std::string& name : wanted) {
      const auto stem = std::filesystem::path(output) / (name.size() == 1 ? "fig" + name : name);
      require_writable(stem.string() + ".csv");
      effort.label = stem.filename().string() + " (" + std::to_string(++started) + " of " +
                     std::to_string(wanted.size()) + ")";
      makers.at(name)(effort).save(stem, std::cerr);
      std::cout << stem.string() << ".csv" << std::endl;
    }
    return exit_success;
  });
}
