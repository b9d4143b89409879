#pragma once

#include <cstdint>
#include <string>

// The two jobs of oamp-image. Each writes its files, prints its report, and returns the exit
// status.
namespace oamp::tools {

struct ImageRequest {
  std::string input;
  std::string kspace;
  std::string coils;
  std::string output;
  std::string side_by_side;
  double ratio = 0.3;
  double snr_db = 40;
  std::uint64_t seed = 1;
  bool json = false;
};

/// Measures a picture with a sign-flipped partial DCT, and recovers it with nothing known.
int demonstrate(const ImageRequest& request);

/// Reconstructs a scan from its k-space and coil maps.
int reconstruct_scan(const ImageRequest& request);

}  // namespace oamp::tools
