#include <chrono>
#include <complex>
#include <iostream>
#include <nlohmann/json.hpp>
#include <oamp/operators/kspace.hpp>
#include <oamp/simulate/signals.hpp>
#include <vector>

#include "cli/run_tool.hpp"
#include "files/disk.hpp"
#include "files/matrix_file.hpp"
#include "picture/jobs.hpp"
#include "picture/timed_recovery.hpp"

namespace oamp::tools {
namespace {

/// No scanner has more digits than single precision, which is twice as fast.
using Sample = std::complex<float>;

/// A matrix for each coil, in a unit that makes the largest entry one.
struct CoilPages {
  std::vector<Index> shape;
  std::vector<Matrix<Sample>> pages;
  double unit = 1;
  Mask used;  // where any coil's entry is not zero

  CoilPages() = default;
  explicit CoilPages(const std::string& source) {
    const Array<Complex> array = read_array<Complex>(source);
    shape = array.shape;
    if (shape.size() == 2) shape.insert(shape.begin(), 1);
    if (shape.size() != 3) {
      detail::reject(source, ": it must be height x width or coils x height x width, but is ",
                     shape_text(shape));
    }
    require_picture_size({shape[1], shape[2]});
    unit = detail::reals(array.values.data(), array.values.size()).abs().maxCoeff();
    if (unit == 0) detail::reject(source, ": every entry is zero");
    used.setConstant(shape[1], shape[2], false);
    for (Index coil = 0; coil < shape[0]; ++coil) {
      pages.emplace_back((array.page(coil) / unit).cast<Sample>());
      used = used || array.page(coil).array() != Complex(0);
    }
  }
};

void print_scan(const nlohmann::ordered_json& fields) {
  std::cout.precision(3);
  const auto number = [&](const char* name) { return fields.at(name).get<double>(); };
  std::cout << fields.at("width") << " x " << fields.at("height") << " pixels from "
            << fields.at("measurements") << " samples in " << fields.at("coils")
            << (fields.at("coils") == 1 ? " coil\n" : " coils\n") << "status   "
            << fields.at("status").get<std::string>() << " after " << fields.at("iterations")
            << " iterations, " << number("seconds") << " s\n"
            << "NMSE     about " << number("estimated_nmse_db") << " dB\n";
}

}  // namespace

int reconstruct_scan(const ImageRequest& request) {
  const CoilPages kspace(request.kspace);
  const CoilPages maps = request.coils.empty() ? CoilPages() : CoilPages(request.coils);
  if (maps.pages.empty() && kspace.shape[0] > 1) {
    detail::reject(request.kspace, " is ", shape_text(kspace.shape), ", so its ", kspace.shape[0],
                   " coils need their maps: give --coils");
  }
  if (!maps.pages.empty() && maps.shape != kspace.shape) {
    detail::reject("--coils must be ", shape_text(kspace.shape), ", as --kspace is, but is ",
                   shape_text(maps.shape));
  }

  const auto start = std::chrono::steady_clock::now();
  KSpace<Sample> a(kspace.used, maps.pages);
  const Shape shape = a.shape();
  const Vector<Sample> y = a.samples_of(kspace.pages);
  const auto result = recover_picture(as_operator(a), y, shape, start);
  Matrix<Complex> picture = result.estimate.reshaped(shape.height, shape.width).cast<Complex>();
  // Maps are often cut to the body. What no coil sees stays dark.
  if (!maps.pages.empty()) picture.array() *= maps.used.cast<double>();
  const double power = picture.squaredNorm() / double(shape.size());
  const Matrix<double> shown = stretched(picture.cwiseAbs());

  const double unit = kspace.unit / maps.unit;
  if (extension_of(request.output) == ".png") {
    write_picture(request.output, shown);
  } else {
    write_matrix<Complex>(request.output, unit * picture);
  }
  if (!request.side_by_side.empty()) {
    Vector<Sample> zero_filled(shape.size());
    a.apply_adjoint(y, zero_filled);
    Matrix<double> panels(shape.height, 2 * shape.width);
    panels << stretched(zero_filled.cwiseAbs().reshaped(shape.height, shape.width).cast<double>()),
        shown;
    write_picture(request.side_by_side, panels);
  }

  const nlohmann::ordered_json fields{{"status", to_string(result.status)},
                                      {"iterations", result.iterations},
                                      {"width", shape.width},
                                      {"height", shape.height},
                                      {"coils", a.coils()},
                                      {"measurements", a.rows()},
                                      {"estimated_mse", detail::square(unit) * result.mse},
                                      {"estimated_nmse_db", decibels(result.mse / power)},
                                      {"seconds", result.seconds}};
  if (request.json) {
    std::cout << fields << '\n';
  } else {
    print_scan(fields);
  }
  return result.trustworthy() ? exit_success : exit_untrusted;
}

}  // namespace oamp::tools
