// .npy and .mat files, and writing.
#include <matio.h>
#include <zlib.h>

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

/// Writes `Problem`, a struct with the field `A` and with `aux.b`, and then `z` if asked to.
std::string write_struct(const Scratch& scratch, mat_ft version, matio_compression compression,
                         bool with_z = false) {
  std::array<double, 6> values{1, 2, 3, 4, 5, 6};
  std::array<std::size_t, 2> shape{2, 3};
  std::array<std::size_t, 2> one{1, 1};
  const auto numbers = [&](const char* name, std::size_t* sides) {
    return Mat_VarCreate(name, MAT_C_DOUBLE, MAT_T_DOUBLE, 2, sides, values.data(), 0);
  };
  const auto structure = [&](const char* name, std::vector<matvar_t*> fields) {
    fields.push_back(nullptr);
    return Mat_VarCreate(name, MAT_C_STRUCT, MAT_T_STRUCT, 2, one.data(), fields.data(), 0);
  };
  std::vector variables{structure(
      "Problem", {numbers("A", shape.data()), structure("aux", {numbers("b", one.data())})})};
  if (with_z) variables.push_back(numbers("z", shape.data()));
  std::string path = scratch.path("a.mat");
  mat_t* file = Mat_CreateVer(path.c_str(), nullptr, version);
  for (matvar_t* variable : variables) {
    REQUIRE(Mat_VarWrite(file, variable, compression) == 0);
    Mat_VarFree(variable);
  }
  Mat_Close(file);
  return path;
}

TEST_CASE("Fields are picked from MATLAB structs") {
  const Scratch scratch;
  const mat_ft version = GENERATE(MAT_FT_MAT5, MAT_FT_MAT73);
  const matio_compression compression = GENERATE(MAT_COMPRESSION_NONE, MAT_COMPRESSION_ZLIB);
  const std::string path = write_struct(scratch, version, compression);
  CHECK((read_matrix(path + ":Problem.A").dense<double>() == Matrix<double>{{1, 3, 5}, {2, 4, 6}}));
  CHECK(read_matrix(path + ":Problem.aux.b").rows() == 1);
  CHECK_THROWS_WITH(read_matrix(path), ContainsSubstring("'Problem.A', 'Problem.aux.b'"));
  CHECK_THROWS_WITH(read_matrix(path + ":Problem"), ContainsSubstring("'Problem.A'"));
  CHECK(read_matrix(write_struct(scratch, version, compression, true)).cols() == 3);
}

TEST_CASE("A matrix after an object is read if matio can, and is never called damaged") {
  Scratch scratch;
  write_struct(scratch, MAT_FT_MAT73, MAT_COMPRESSION_NONE, true);
  std::string bytes = scratch.read("a.mat");
  bytes.replace(bytes.find("struct"), 6, "inline");  // Its class.
  const std::string source = scratch.write("a.mat", bytes) + ":z";
  try {
    const Index cols = read_matrix(source).cols();
    CHECK(cols == 3);
  } catch (const std::invalid_argument& error) {
    CHECK(MATIO_VERSION < 1530);
    CHECK_THAT(error.what(), ContainsSubstring("a function handle or an object"));
  }
}

TEST_CASE("A MATLAB file that lost bytes inside a variable is refused") {
  Scratch scratch;
  write_matrix<Complex>(scratch.path("a.mat"), Random(1).normal<Complex>(4, 2));
  // After a failed write, matio makes the variable's own tag fit what is left.
  std::string bytes = scratch.read("a.mat");
  const std::size_t lost = GENERATE(8U, 72U, 88U);
  bytes.resize(bytes.size() - lost);
  bytes.replace(132, 4, encode<std::uint32_t>({double(bytes.size() - 136)}));
  CHECK_THROWS_WITH(read_matrix(scratch.write("a.mat", bytes)), ContainsSubstring("truncated"));
}

TEST_CASE("A compressed MATLAB variable must match its checksum") {
  Scratch scratch;
  write_struct(scratch, MAT_FT_MAT5, MAT_COMPRESSION_ZLIB);
  std::string bytes = scratch.read("a.mat");
  bytes.back() = char(bytes.back() ^ 1);
  CHECK_THROWS_WITH(read_matrix(scratch.write("a.mat", bytes) + ":Problem.A"),
                    ContainsSubstring("damaged"));
}

TEST_CASE("A sparse matrix of MATLAB 4 is read") {
  Scratch scratch;
  // Rows, columns and values of the entries; a last entry gives the shape.
  const std::string bytes = encode<std::int32_t>({2, 3, 3, 0, 2}) + std::string("S\0", 2) +
                            encode<double>({2, 1, 2, 1, 4, 4, 7, 8, 0});
  CHECK((read_matrix(scratch.write("a.mat", bytes)).dense<double>() ==
         Matrix<double>{{0, 0, 0, 8}, {7, 0, 0, 0}}));
}

TEST_CASE("Octave's text is read as a table only if it is one") {
  Scratch scratch;
  const std::string title = "# Created by Octave 8.2.0\n";
  const std::string dense = "# name: A\n# type: matrix\n# rows: 2\n# columns: 3\n 1 2 3\n 4 5 6\n";
  const std::string sparse =
      "# name: S\n# type: sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n1 2 5\n";
  CHECK(read_matrix(scratch.write("a.txt", title + dense)).rows() == 2);
  CHECK_THROWS_WITH(read_matrix(scratch.write("a.mat", title + dense)),
                    ContainsSubstring("Octave"));
  for (const std::string& body : {sparse, dense + dense}) {
    CHECK_THROWS_WITH(read_matrix(scratch.write("a.txt", title + body)), ContainsSubstring("-v7"));
  }
}

TEST_CASE("Text is read through gzip, unless its end is missing") {
  Scratch scratch;
  const std::string path = scratch.path("a.mtx.gz");
  gzFile file = gzopen(path.c_str(), "wb");
  gzputs(file, "%%MatrixMarket matrix coordinate real general\n1 2 1\n1 2 2.5\n");
  gzclose(file);
  CHECK((read_matrix(path).dense<double>() == Matrix<double>{{0, 2.5}}));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 4);
  CHECK_THROWS_WITH(read_matrix(path), ContainsSubstring("truncated"));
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
