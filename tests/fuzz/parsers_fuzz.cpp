// libFuzzer harness for the parsers of .npy, Matrix Market and delimited text: `.ci/run fuzz`.
#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "files/csv_output.hpp"
#include "files/formats.hpp"

using namespace oamp::tools;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto parse_table = [](std::string_view text) { return parse_delimited(text); };
  for (const auto parse : {parse_npy, parse_matrix_market, +parse_table}) {
    oamp::Matrix<Complex> values;
    try {
      MatrixData matrix = parse(bytes);
      matrix.validate();
      if (matrix.rows() * matrix.cols() > 10'000) continue;
      values = std::move(matrix).dense<Complex>();
    } catch (const std::invalid_argument&) {
      continue;  // The only way in which a parser may refuse.
    }
    if (!values.allFinite()) continue;  // Repeated sparse entries can overflow.

    // Whatever was accepted must survive being written and read again.
    std::ostringstream csv;
    std::ostringstream npy;
    write_csv<Complex>(csv, values);
    write_npy<Complex>(npy, {values.rows(), values.cols()}, true,
                       {values.data(), std::size_t(values.size())});
    if (parse_delimited(csv.str()).dense<Complex>() != values) std::abort();
    if (parse_npy(npy.str()).dense<Complex>() != values) std::abort();
  }
  return 0;
}
