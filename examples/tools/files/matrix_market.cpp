#include <algorithm>
#include <cmath>
#include <limits>
#include <oamp/core/errors.hpp>

#include "files/formats.hpp"
#include "files/text.hpp"

namespace oamp::tools {
namespace {

enum class Symmetry { general, symmetric, skew, hermitian };

class MarketParser {
 public:
  explicit MarketParser(std::string_view bytes) : lines_(bytes), file_size_(bytes.size()) {}

  MatrixData parse() {
    read_banner();
    read_sizes();
    MatrixData matrix = coordinate_         ? read_coordinates()
                        : value_words_ == 2 ? read_array<Complex>()
                                            : read_array<double>();
    if (next_line()) fail("there are more than the ", count_, " entries that the header gives");
    return matrix;
  }

 private:
  template <class... Parts>
  [[noreturn]] void fail(Parts... parts) const {
    detail::reject("line ", line_number_, ": ", parts...);
  }

  void split(const Line& line) {
    line_number_ = line.number;
    words_.clear();
    for (std::string_view rest = trim(line.text); !rest.empty();) {
      const auto length = std::find_if(rest.begin(), rest.end(), is_blank) - rest.begin();
      words_.push_back(rest.substr(0, std::size_t(length)));
      rest = trim(rest.substr(std::size_t(length)));
    }
  }

  bool next_line() {
    while (const auto line = lines_.next()) {
      split(*line);
      if (!words_.front().starts_with('%')) return true;
    }
    return false;
  }

  void require_words(std::size_t count) const {
    if (words_.size() != count) fail("expected ", count, " numbers, but found ", words_.size());
  }

  void read_banner() {
    if (const auto line = lines_.next()) split(*line);
    std::vector<std::string> banner;
    for (const std::string_view word : words_) banner.push_back(lower_case(std::string(word)));
    if (banner.size() != 5 || banner[0] != "%%matrixmarket" || banner[1] != "matrix") {
      fail("expected a banner like '%%MatrixMarket matrix coordinate real general'");
    }
    coordinate_ = banner[2] == "coordinate";
    if (!coordinate_ && banner[2] != "array") fail("unknown format ", quote(words_[2]));

    if (banner[3] == "complex") {
      value_words_ = 2;
    } else if (banner[3] == "pattern" && coordinate_) {
      value_words_ = 0;
    } else if (banner[3] != "real" && banner[3] != "double" && !banner[3].ends_with("integer")) {
      fail("unknown field ", quote(words_[3]), " for the ", banner[2], " format");
    }

    if (banner[4] == "symmetric") {
      symmetry_ = Symmetry::symmetric;
    } else if (banner[4] == "skew-symmetric") {
      symmetry_ = Symmetry::skew;
    } else if (banner[4] == "hermitian") {
      symmetry_ = Symmetry::hermitian;
    } else if (banner[4] != "general") {
      fail("unknown symmetry ", quote(words_[4]));
    }
  }

  void read_sizes() {
    if (!next_line()) fail("the file is truncated before its sizes");
    require_words(coordinate_ ? 3 : 2);
    constexpr Index largest = std::numeric_limits<int>::max();
    rows_ = integer(0, "the number of rows", 1, largest);
    cols_ = integer(1, "the number of columns", 1, largest);
    if (symmetry_ != Symmetry::general && rows_ != cols_) {
      fail("a matrix with a symmetry must be square, but this is ", rows_, " x ", cols_);
    }
    if (coordinate_) {
      count_ = integer(2, "the number of entries", 0, largest);
    } else if (symmetry_ == Symmetry::general) {
      count_ = rows_ * cols_;
    } else {
      count_ = rows_ * (symmetry_ == Symmetry::skew ? rows_ - 1 : rows_ + 1) / 2;
    }
    if (std::size_t(count_) > file_size_ / 2) {
      fail("the file is truncated: ", count_, " entries cannot fit in ", file_size_, " bytes");
    }
  }

  Index integer(std::size_t word, const char* name, Index least, Index most) const {
    const auto value = parse_count(words_[word]);
    if (!value || *value < least || *value > most) {
      fail(name, " must be from ", least, " to ", most, ", but is ", quote(words_[word]));
    }
    return *value;
  }

  double number(std::size_t word) const {
    const auto value = parse_real(words_[word]);
    // The format has no commas, so one could as well separate thousands as decimals.
    if (!value || !std::isfinite(*value) || words_[word].find(',') != std::string_view::npos) {
      fail(quote(words_[word]), " is not a finite number");
    }
    return *value;
  }

  Complex read_entry() {
    if (!next_line()) fail("the file is truncated after ", read_, " of ", count_, " entries");
    ++read_;
    const std::size_t first = coordinate_ ? 2 : 0;
    require_words(first + value_words_);
    return {value_words_ > 0 ? number(first) : 1.0, value_words_ > 1 ? number(first + 1) : 0.0};
  }

  /// Calls `put` for an entry and for its mirror image.
  template <class Put>
  void place(Index row, Index col, Complex value, Put put) const {
    put(row, col, value);
    if (symmetry_ == Symmetry::general) return;
    const Complex mirror = symmetry_ == Symmetry::skew        ? -value
                           : symmetry_ == Symmetry::hermitian ? std::conj(value)
                                                              : value;
    if (row != col) put(col, row, mirror);
    if (row == col && mirror != value) fail("this diagonal entry contradicts the symmetry");
  }

  MatrixData read_coordinates() {
    SparseEntries matrix{rows_, cols_, value_words_ == 2 ? Field::complex : Field::real, {}};
    bool above = false;
    bool below = false;
    while (read_ < count_) {
      const Complex value = read_entry();
      const Index row = integer(0, "the row", 1, rows_) - 1;
      const Index col = integer(1, "the column", 1, cols_) - 1;
      above = above || row < col;
      below = below || row > col;
      if (symmetry_ != Symmetry::general && above && below) {
        fail("a matrix with a symmetry lists one triangle, but this file has entries in both");
      }
      place(row, col, value,
            [&](Index i, Index j, Complex v) { matrix.entries.emplace_back(int(i), int(j), v); });
    }
    return MatrixData(std::move(matrix));
  }

  template <ToolNumber S>
  MatrixData read_array() {
    Matrix<S> matrix = allocate_matrix<S>(rows_, cols_);
    matrix.diagonal().setZero();  // A skew-symmetric file leaves it out.
    for (Index col = 0; col < cols_; ++col) {
      const Index top = symmetry_ == Symmetry::general ? 0
                        : symmetry_ == Symmetry::skew  ? col + 1
                                                       : col;
      for (Index row = top; row < rows_; ++row) {
        place(row, col, read_entry(),
              [&](Index i, Index j, Complex value) { matrix(i, j) = narrow<S>(value); });
      }
    }
    return MatrixData(std::move(matrix));
  }

  LineReader lines_;
  std::size_t file_size_;
  std::size_t line_number_ = 1;
  std::vector<std::string_view> words_;
  bool coordinate_ = false;
  std::size_t value_words_ = 1;
  Symmetry symmetry_ = Symmetry::general;
  Index rows_ = 0;
  Index cols_ = 0;
  Index count_ = 0;
  Index read_ = 0;
};

}  // namespace

MatrixData parse_matrix_market(std::string_view bytes) { return MarketParser(bytes).parse(); }

}  // namespace oamp::tools
