// oamp-image: reconstructs a scan from its k-space, or measures a picture and recovers it.
#include <filesystem>
#include <oamp/core/errors.hpp>
#include <string>

#include "cli/run_tool.hpp"
#include "files/disk.hpp"
#include "files/matrix_file.hpp"
#include "picture/jobs.hpp"

namespace {

using namespace oamp;
using namespace oamp::tools;

void require_outputs(const ImageRequest& request) {
  const auto require_output = [&](const std::string& path, bool may_hold_numbers) {
    if (extension_of(path) == ".png") {
      require_writable(path);
    } else if (may_hold_numbers) {
      require_matrix_output(path);
    } else {
      detail::reject(path, ": the output must be a .png file");
    }
    for (const std::string& input : {request.input, request.kspace, request.coils}) {
      require_distinct(path, input);
    }
  };
  require_output(request.output, !request.kspace.empty());
  if (request.side_by_side.empty()) return;
  require_output(request.side_by_side, false);
  if (std::filesystem::weakly_canonical(std::filesystem::absolute(request.output)) ==
      std::filesystem::weakly_canonical(std::filesystem::absolute(request.side_by_side))) {
    detail::reject("--side-by-side and --output must differ, but both are ", request.output);
  }
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app(
      "Reconstructs a scan from its k-space. Without --kspace, measures a picture with a partial "
      "DCT, and recovers it with nothing known.",
      "oamp-image");
  app.footer(
      "Exit status: 0, the picture is written; 1, a scan is written, but its status is not "
      "'converged'; 2, bad input, and nothing was written.");
  ImageRequest request;
  auto* kspace = app.add_option(
      "--kspace", request.kspace,
      "Height x width or coils x height x width; centred, and zero where not sampled");
  app.add_option("--coils", request.coils, "A map for each coil, in the shape of --kspace")
      ->needs(kspace);
  app.add_option("picture", request.input, "A PNG or JPEG file; without one, a test picture")
      ->excludes(kspace);
  app.add_option("--output", request.output,
                 "A grey .png; for a scan also .npy, .mat or .csv, which hold the complex values")
      ->required();
  app.add_option(
      "--side-by-side", request.side_by_side,
      "Also write the original, if there is one, the linear estimate and the recovery as one PNG");
  app.add_option("--ratio", request.ratio, "Measurements for each pixel")
      ->capture_default_str()
      ->excludes(kspace);
  app.add_option("--snr-db", request.snr_db, "Of the measurements; inf means no noise")
      ->capture_default_str()
      ->excludes(kspace);
  app.add_option("--seed", request.seed, "For the signs, the rows and the noise")
      ->capture_default_str()
      ->excludes(kspace);
  app.add_flag("--json", request.json, "Print the report as one JSON object");
  return run_tool(app, argc, argv, [&] {
    if (*kspace && request.kspace.empty()) detail::reject("--kspace must name a file");
    require_outputs(request);
    return *kspace ? reconstruct_scan(request) : demonstrate(request);
  });
}
