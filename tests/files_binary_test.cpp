// .npy and .mat files, and writing.
#include <matio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <oamp/core/random.hpp>
#include <string>
#include <vector>

#include "files/disk.hpp"
#include "files/formats.hpp"
#include "files/matrix_file.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace files_binary_test {

using namespace oamp;
using namespace oamp::tools;
using oamp::test::Scratch;

std::string npy(const std::string& dtype, bool fortran, const std::string& shape,
                const std::string& data) {
  const std::string header = "{'descr': '" + dtype +
                             "', 'fortran_order': " + (fortran ? "True" : "False") +
                             ", 'shape': " + shape + ", }\n";
  return std::string("\x93NUMPY\1\0", 8) + char(header.size()) + '\0' + header + data;
}

template <class T>
std::string encode(const std::vector<double>& values, char order = '<') {
  std::string bytes;
  for (const double value : values) {
    const auto stored = static_cast<T>(value);
    std::string raw(reinterpret_cast<const char*>(&stored), sizeof(T));
    if ((order == '<') != (std::endian::native == std::endian::little)) {
      std::reverse(raw.begin(), raw.end());
    }
    bytes += raw;
  }
  return bytes;
}

template <class T>
void check_dtype(char kind) {
  const double last = kind == 'u' ? 200 : -6;
  for (const char order : {'<', '>'}) {
    const std::string dtype = std::string{order, kind} + std::to_string(sizeof(T));
    const std::string data = encode<T>({1, 2, 3, 4, 5, last}, order);
    CAPTURE(dtype);
    CHECK((parse_npy(npy(dtype, false, "(2, 3)", data)).dense<double>() ==
           Matrix<double>{{1, 2, 3}, {4, 5, last}}));
    CHECK((parse_npy(npy(dtype, true, "(2, 3)", data)).dense<double>() ==
           Matrix<double>{{1, 3, 5}, {2, 4, last}}));
  }
}

TEST_CASE(".npy files are read in every dtype, byte order and storage order") {
  check_dtype<double>('f');
  check_dtype<float>('f');
  check_dtype<long double>('f');
  check_dtype<Eigen::half>('f');
  check_dtype<std::int8_t>('i');
  check_dtype<std::int16_t>('i');
  check_dtype<std::int32_t>('i');
  check_dtype<std::int64_t>('i');
  check_dtype<std::uint8_t>('u');
  check_dtype<std::uint16_t>('u');
  check_dtype<std::uint32_t>('u');
  check_dtype<std::uint64_t>('u');
  CHECK((parse_npy(npy("|b1", false, "(2,)", {'\1', '\0'})).dense<double>() ==
         Matrix<double>{{1.0}, {0.0}}));
  const std::string complex = npy(">c8", false, "(1, 2)", encode<float>({1, 2, 3, 4}, '>'));
  CHECK((parse_npy(complex).dense<Complex>() == Matrix<Complex>{{{1, 2}, {3, 4}}}));
  CHECK_THROWS_WITH(parse_npy(complex).dense<double>(), ContainsSubstring("must be real"));
}

TEST_CASE("A large row-major .npy file is transposed entry for entry") {
  const Matrix<double> values = Random(1).normal(1001, 530);
  const std::string data = encode<double>({values.data(), values.data() + values.size()});
  CHECK((parse_npy(npy("<f8", false, "(530, 1001)", data)).dense<double>() == values.transpose()));
}

TEST_CASE("A faulty file is refused with its name and the cause") {
  Scratch scratch;
  const auto check = [&](const std::string& bytes, const std::string& cause) {
    CHECK_THROWS_WITH(read_matrix(scratch.write("a.NPY", bytes)),
                      ContainsSubstring("a.NPY: ") && ContainsSubstring(cause));
  };
  const std::string two = encode<double>({1, 2});
  check("", "empty");
  check("1,2\n", "not a .npy file");
  check(npy("<f8", false, "(2,)", two).substr(0, 30), "truncated");
  check(npy("<f8", false, "(3,)", two), "truncated");
  check(npy("<f8", false, "(4294967296, 4294967296)", two), "truncated");
  check(npy("<f8", false, "(1,)", two), "16 bytes follow");
  check(npy("<f8", false, "(-2,)", two), "shape");
  check(npy("<f8", false, "(2, 2, 2)", two), "not that of a matrix");
  check(npy("<f8", false, "(0, 3)", ""), "empty");
  check(npy("|O", false, "(2,)", two), "not numeric");
  check(npy("<f8", false, "(2,)", encode<double>({1, std::nan("")})), "entry (1) must be finite");
  CHECK_THROWS_WITH(read_matrix(scratch.path("absent.csv")), ContainsSubstring("No such file"));
}

/// Writes a dense int16 `A`, a sparse complex `S` and a string.
std::string write_variables(const Scratch& scratch, mat_ft version, matio_compression compression) {
  std::array<std::size_t, 2> shape{2, 3};
  std::array<std::int16_t, 6> dense{1, 2, 3, 4, 5, -6};
  std::array<double, 2> real{1, 2};
  std::array<double, 2> imag{3, 4};
  std::array<mat_uint32_t, 2> rows{1, 0};
  std::array<mat_uint32_t, 4> starts{0, 1, 1, 2};
  mat_complex_split_t parts{real.data(), imag.data()};
  mat_sparse_t sparse{2, rows.data(), 2, starts.data(), 4, 2, &parts};
  std::string text = "abcdef";

  std::string path = scratch.path("a.mat");
  mat_t* file = Mat_CreateVer(path.c_str(), nullptr, version);
  const auto add = [&](const char* name, matio_classes kind, matio_types type, void* data,
                       int flags) {
    matvar_t* variable = Mat_VarCreate(name, kind, type, 2, shape.data(), data, flags);
    REQUIRE(Mat_VarWrite(file, variable, compression) == 0);
    Mat_VarFree(variable);
  };
  add("A", MAT_C_INT16, MAT_T_INT16, dense.data(), 0);
  add("S", MAT_C_SPARSE, MAT_T_DOUBLE, &sparse, MAT_F_COMPLEX);
  add("note", MAT_C_CHAR, MAT_T_UINT8, text.data(), 0);
  Mat_Close(file);
  return path;
}

TEST_CASE("Variables are picked from MATLAB files") {
  Scratch scratch;
  const mat_ft version = GENERATE(MAT_FT_MAT5, MAT_FT_MAT73);
  const matio_compression compression = GENERATE(MAT_COMPRESSION_NONE, MAT_COMPRESSION_ZLIB);
  const std::string path = write_variables(scratch, version, compression);
  CHECK((read_matrix(path + ":A").dense<double>() == Matrix<double>{{1, 3, 5}, {2, 4, -6}}));
  CHECK(read_matrix(path + ":S").is_sparse());
  CHECK((read_matrix(path + ":S").dense<Complex>() ==
         Matrix<Complex>{{0.0, 0.0, {2, 4}}, {{1, 3}, 0.0, 0.0}}));
  CHECK_THROWS_WITH(read_matrix(path), ContainsSubstring("'A', 'S', 'note' (not numeric)"));
  CHECK_THROWS_WITH(read_matrix(path + ":note"), ContainsSubstring("no numeric variable 'note'"));

  const std::string bytes = scratch.read("a.mat");
  CHECK_THROWS_WITH(read_matrix(scratch.write("cut.mat", bytes.substr(0, 170)) + ":A"),
                    ContainsSubstring("truncated"));
}

TEST_CASE("A MATLAB variable whose shape claims more than its data is refused") {
  Scratch scratch;
  write_variables(scratch, MAT_FT_MAT5, MAT_COMPRESSION_NONE);
  std::string bytes = scratch.read("a.mat");
  constexpr std::size_t columns_of_first = 164;
  ++bytes[columns_of_first];
  CHECK_THROWS_WITH(read_matrix(scratch.write("a.mat", bytes) + ":A"),
                    ContainsSubstring("damaged"));
}

TEMPLATE_TEST_CASE("Written files read back exactly", "", double, Complex) {
  const Scratch scratch;
  const std::string path = scratch.path(GENERATE("x.npy", "x.mat", "x.CSV"));
  const Index cols = GENERATE(1, 2, 5);
  Matrix<TestType> values = Random(2).normal<TestType>(4, cols);
  values(0) *= 1e-310;
  values(1) *= 1e300;
  write_matrix<TestType>(path, values);
  CHECK((read_matrix(path).dense<TestType>() == values));
}

TEST_CASE("Arrays are read in NumPy's order, whichever order the file has") {
  Scratch scratch;
  std::vector<double> by_rows;
  std::vector<double> by_columns(24);
  for (std::size_t k = 0; k < 24; ++k) {
    by_rows.push_back(double(k));
    by_columns[k / 12 + 2 * (k / 4 % 3) + 6 * (k % 4)] = double(k);
  }
  const bool fortran = GENERATE(false, true);
  std::vector<double>& stored = fortran ? by_columns : by_rows;
  const auto file = [&] {
    return scratch.write("a.npy", npy("<f4", fortran, "(2, 3, 4)", encode<float>(stored)));
  };
  const Array<double> array = read_array<double>(file());
  CHECK(shape_text(array.shape) == "2 x 3 x 4");
  CHECK((array.values == Vector<double>::LinSpaced(24, 0, 23)));
  CHECK(array.page(1)(2, 1) == 21);

  const std::string mat = scratch.path("a.mat");
  write_array(mat, array);
  CHECK(scratch.read("a.mat").ends_with(encode<double>(by_columns)));
  CHECK_THROWS_WITH(read_matrix(mat), ContainsSubstring("2 x 3 x 4 is not that of a matrix"));

  std::replace(stored.begin(), stored.end(), 21.0, std::nan(""));
  CHECK_THROWS_WITH(read_array<double>(file()), ContainsSubstring("entry (1, 2, 1) must be"));
  CHECK(read_array<double>(scratch.write("a.csv", "1 2\n3 4\n")).page(0)(0, 1) == 2);
}

TEST_CASE("Written arrays read back exactly") {
  const Scratch scratch;
  const std::string path = scratch.path(GENERATE("x.npy", "x.mat"));
  const Array<Complex> array{{3, 1, 2, 5}, Random(3).normal<Complex>(30, 1)};
  write_array(path, array);
  const Array<Complex> read = read_array<Complex>(path);
  CHECK((read.shape == array.shape && read.values == array.values));
  CHECK_THROWS_WITH(read_array<double>(path), ContainsSubstring("must be real"));
}

TEST_CASE("An old file is replaced only by a complete one") {
  Scratch scratch;
  const std::string path = scratch.write("x.csv", "old");
  const auto fail_half_way = [](std::ostream& stream) {
    stream << "new" << std::flush;
    stream.setstate(std::ios::badbit);
  };
  CHECK_THROWS_WITH(replace_contents(path, fail_half_way), ContainsSubstring("cannot write"));
  CHECK(scratch.read("x.csv") == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(scratch.path("")), {}) == 1);

  CHECK_THROWS_WITH(require_matrix_output(scratch.path("x.xlsx")), ContainsSubstring("extension"));
  CHECK_THROWS_WITH(require_matrix_output(scratch.path("no/x.npy")), ContainsSubstring("No such"));
}

}  // namespace files_binary_test
