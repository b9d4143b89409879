// oamp-image and its picture files.
#include <stb_image_write.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include <oamp/simulate/signals.hpp>

#include "files/matrix_file.hpp"
#include "picture/picture.hpp"
#include "report/process.hpp"
#include "support/catch.hpp"
#include "support/operators.hpp"
#include "support/scratch.hpp"

namespace image_tool_test {

using namespace oamp;
using namespace oamp::tools;
using namespace std::string_literals;

ProcessResult run_image(std::vector<std::string> flags) {
  flags.insert(flags.begin(), OAMP_BIN_DIR "/oamp-image");
  return run_process(flags).value();
}

TEST_CASE("oamp-image recovers a picture of odd size, and reports its true error") {
  test::Scratch scratch;
  write_picture(scratch.path("in.png"), test_picture().block(70, 60, 101, 135));
  const ProcessResult result =
      run_image({scratch.path("in.png"), "--output", scratch.path("out.png"), "--side-by-side",
                 scratch.path("all.png"), "--ratio", "0.3", "--snr-db", "40", "--json"});
  REQUIRE(result.status == 0);
  const auto report = nlohmann::json::parse(result.output);
  const double psnr = -decibels(mean_squared_error(read_picture(scratch.path("out.png")).values,
                                                   read_picture(scratch.path("in.png")).values));
  CHECK(report.at("status") == "converged");
  CHECK(psnr > 30);
  CHECK_THAT(report.at("psnr_db").get<double>(), WithinAbs(psnr, 0.3));
  CHECK(read_picture(scratch.path("all.png")).values.cols() == 3 * 135);
}

TEST_CASE("oamp-image takes the smallest and the plainest pictures") {
  test::Scratch scratch;
  const Index side = GENERATE(1, 3, 40);
  const double grey = GENERATE(0.0, 0.4);
  write_picture(scratch.path("in.png"), Matrix<double>::Constant(side, side, grey));
  REQUIRE(run_image({scratch.path("in.png"), "--output", scratch.path("out.png")}).status == 0);
  const Matrix<double> out = read_picture(scratch.path("out.png")).values;
  CHECK(out.size() == side * side);
  CHECK((out.array() - grey).abs().maxCoeff() < 0.02);
}

TEST_CASE("oamp-image refuses bad input and leaves its output alone") {
  test::Scratch scratch;
  const std::string output = scratch.write("out.png", "old");
  write_picture(scratch.path("in.png"), Matrix<double>::Identity(50, 50));
  const auto check_refused = [&](std::vector<std::string> flags, const std::string& cause) {
    flags.insert(flags.end(), {"--output", output});
    const ProcessResult result = run_image(flags);
    CHECK(result.status == 2);
    CHECK_THAT(result.errors, ContainsSubstring(cause));
    CHECK(scratch.read("out.png") == "old");
  };
  check_refused({"--ratio", "1.5"}, "--ratio must be in (0, 1]");
  check_refused({"--snr-db", "nan"}, "--snr-db");
  check_refused({"--side-by-side", output}, "must differ");
  check_refused({output}, "would replace the input");
  check_refused({scratch.path("absent.png")}, "absent.png");
  check_refused({scratch.write("text.png", "words")}, "not a PNG or JPEG");
  check_refused({scratch.write("cut.png", scratch.read("in.png").substr(0, 60))}, "damaged");
}

TEST_CASE("oamp-image takes a few pixels of noise, and does not vouch for them") {
  test::Scratch scratch;
  write_picture(scratch.path("in.png"), stretched(Random(1).normal(GENERATE(2, 3, 5), 3)));
  const ProcessResult result =
      run_image({scratch.path("in.png"), "--output", scratch.path("out.png")});
  CHECK(result.status == 0);
  CHECK_THAT(result.output, ContainsSubstring("unreliable"));
}

TEST_CASE("Sixteen bits in give sixteen bits out") {
  test::Scratch scratch;
  const Depth depth = GENERATE(Depth::eight_bits, Depth::sixteen_bits);
  const Matrix<double> picture = test_picture().block(100, 100, 30, 41);
  write_picture(scratch.path("in.png"), picture, depth);
  REQUIRE(run_image({scratch.path("in.png"), "--output", scratch.path("out.png"), "--ratio", "1",
                     "--snr-db", "inf"})
              .status == 0);
  const GreyPicture out = read_picture(scratch.path("out.png"));
  CHECK(out.depth == depth);
  CHECK((out.values - picture).cwiseAbs().maxCoeff() < (depth == Depth::eight_bits ? 2e-3 : 2e-4));
}

TEST_CASE("A picture is turned as its Exif data say") {
  // For each orientation, the sides on which the stored first row and first column are shown.
  const auto [orientation, first_row, first_column] =
      GENERATE(table<char, char, char>({{1, 't', 'l'},
                                        {2, 't', 'r'},
                                        {3, 'b', 'r'},
                                        {4, 'b', 'l'},
                                        {5, 'l', 't'},
                                        {6, 'r', 't'},
                                        {7, 'r', 'b'},
                                        {8, 'l', 'b'},
                                        {9, 't', 'l'}}));
  const std::string tiff = GENERATE(true, false)
                               ? "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0"s + orientation + "\0\0"s
                               : "II*\0\10\0\0\0\1\0\22\1\3\0\1\0\0\0"s + orientation + "\0\0\0"s;
  test::Scratch scratch;
  Matrix<double> stored = Matrix<double>::Zero(16, 24);
  stored.topLeftCorner(8, 8).setOnes();
  write_picture(scratch.path("plain.png"), stored);
  const Eigen::Matrix<unsigned char, 16, 24, Eigen::RowMajor> levels =
      (255 * stored).cast<unsigned char>();
  REQUIRE(stbi_write_jpg(scratch.path("plain.jpg").c_str(), 24, 16, 1, levels.data(), 95) != 0);
  const std::string jpeg = scratch.read("plain.jpg").insert(20, "\xff\xe1\0\36Exif\0\0"s + tiff);
  const std::string png = scratch.read("plain.png").insert(33, "\0\0\0\26eXIf"s + tiff + "0000");

  const bool sideways = first_row == 'l' || first_row == 'r';
  Matrix<double> shown = Matrix<double>::Zero(sideways ? 24 : 16, sideways ? 16 : 24);
  shown
      .block(first_row == 'b' || first_column == 'b' ? shown.rows() - 8 : 0,
             first_row == 'r' || first_column == 'r' ? shown.cols() - 8 : 0, 8, 8)
      .setOnes();
  for (const std::string& file :
       {scratch.write("turned.jpg", jpeg), scratch.write("turned.png", png)}) {
    const Matrix<double> read = read_picture(file).values;
    REQUIRE(read.rows() == shown.rows());
    CHECK((read - shown).cwiseAbs().maxCoeff() < 0.05);
  }
}

TEST_CASE("A picture past the stated size is refused before it is decoded") {
  test::Scratch scratch;
  write_picture(scratch.path("small.png"), Matrix<double>::Zero(1, 1));
  const std::string huge = scratch.read("small.png").replace(16, 8, "\0\0\40\0\0\0\20\1"s);
  CHECK_THROWS_WITH(read_picture(scratch.write("huge.png", huge)),
                    ContainsSubstring("33554432 pixels, but it is 8192 wide and 4097 high"));
}

/// A scan of `picture` without every third line, but for those at the centre.
struct Scan {
  Array<Complex> maps;
  Array<Complex> kspace;

  Scan(const Matrix<Complex>& picture, Index coils)
      : maps{{coils, picture.rows(), picture.cols()}, Vector<Complex>(coils * picture.size())},
        kspace(maps) {
    const auto dft = [](Index size) -> Matrix<Complex> {
      return Matrix<Complex>::NullaryExpr(size, size, [size](Index k, Index n) {
        return test::dft_entry(k + size - size / 2, n + size - size / 2, size);
      });
    };
    for (Index c = 0; c < coils; ++c) {
      maps.page(c) = Matrix<Complex>::NullaryExpr(
          picture.rows(), picture.cols(),
          [c](Index i, Index) { return std::polar(1.0, 0.1 * double(c * i)); });
      kspace.page(c) =
          dft(picture.rows()) * picture.cwiseProduct(maps.page(c)) * dft(picture.cols());
      for (Index i = 0; i < picture.rows(); i += 3) {
        if (std::abs(i - picture.rows() / 2) > 3) kspace.page(c).row(i).setZero();
      }
    }
    if (coils == 1) kspace.shape.erase(kspace.shape.begin());
  }
};

TEST_CASE("oamp-image reconstructs a scan in its own units") {
  test::Scratch scratch;
  const Index coils = GENERATE(1, 3);
  const Matrix<Complex> picture = Complex(3e-50, 4e-50) * test_picture().block(110, 90, 41, 56);
  const Scan scan(picture, coils);
  write_array(scratch.path("k.npy"), scan.kspace);
  write_array(scratch.path("s.npy"), scan.maps);
  std::vector<std::string> flags{
      "--output",       scratch.path("x.npy"),    "--kspace", scratch.path("k.npy"),
      "--side-by-side", scratch.path("both.png"), "--json"};
  if (coils > 1) flags.insert(flags.end(), {"--coils", scratch.path("s.npy")});
  const ProcessResult result = run_image(flags);
  REQUIRE(result.status == 0);
  const double power = picture.squaredNorm() / double(picture.size());
  const double mse =
      mean_squared_error(read_matrix(scratch.path("x.npy")).dense<Complex>(), picture);
  CHECK(decibels(mse / power) < -35);
  const auto claimed = nlohmann::json::parse(result.output).at("estimated_mse").get<double>();
  CHECK(claimed > mse / 10);
  CHECK(claimed < power / 100);
  CHECK(read_picture(scratch.path("both.png")).values.cols() == 2 * picture.cols());

  flags[1] = scratch.path("x.png");
  REQUIRE(run_image(flags).status == 0);
  const Matrix<double> shown = read_picture(flags[1]).values;
  CHECK(shown.maxCoeff() == 1);
  CHECK(shown.normalized().isApprox(picture.cwiseAbs().normalized(), 0.03));
}

TEST_CASE("oamp-image refuses a scan whose files do not fit") {
  test::Scratch scratch;
  const auto saved = [&](const std::string& name, const std::vector<Index>& shape, double value) {
    Index size = 1;
    for (const Index length : shape) size *= length;
    write_array<double>(scratch.path(name), {shape, Vector<double>::Constant(size, value)});
    return scratch.path(name);
  };
  const std::string output = scratch.write("out.npy", "old");
  const auto check_refused = [&](std::vector<std::string> flags, const std::string& cause) {
    flags.insert(flags.end(), {"--output", output});
    const ProcessResult result = run_image(flags);
    CHECK(result.status == 2);
    CHECK_THAT(result.errors, ContainsSubstring(cause));
    CHECK(scratch.read("out.npy") == "old");
  };
  const std::string two = saved("two.npy", {2, 4, 5}, 1);
  check_refused({"--kspace", two}, "give --coils");
  check_refused({"--kspace", two, "--coils", saved("s.npy", {2, 5, 4}, 1)}, "but is 2 x 5 x 4");
  check_refused({"--kspace", saved("four.npy", {1, 2, 4, 5}, 1)}, "but is 1 x 2 x 4 x 5");
  check_refused({"--kspace", saved("zero.npy", {4, 5}, 0)}, "every entry is zero");
  check_refused({"--kspace", two, "--coils", output}, "would replace the input");
  check_refused({"--kspace", two, "--ratio", "0.5"}, "excludes");
  check_refused({"--coils", two}, "requires --kspace");
}

}  // namespace image_tool_test
