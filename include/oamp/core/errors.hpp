#pragma once

#include <array>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

#include <oamp/core/types.hpp>

namespace oamp::detail {

inline std::string to_text(std::string_view text) { return std::string(text); }

template <std::integral T>
std::string to_text(T value) {
  return std::to_string(value);
}

inline std::string to_text(double value) {
  std::array<char, 32> digits{};
  const int length = std::snprintf(digits.data(), digits.size(), "%.9g", value);
  return {digits.data(), static_cast<std::size_t>(length)};
}

inline std::string to_text(std::complex<double> value) {
  return to_text("(").append(to_text(value.real())) + ", " + to_text(value.imag()) + ")";
}

template <class T>
concept Printable = requires(const T& value) {
  to_text(value);
};

/// Throws std::invalid_argument with the parts joined as its message.
template <Printable... Parts>
[[noreturn]] void reject(Parts... parts) {
  std::string message;
  ((message += to_text(parts)), ...);
  throw std::invalid_argument(message);
}

inline double require_positive(const char* name, double value) {
  if (!(value > 0 && value < infinity))
    reject(name, " must be positive and finite, but is ", value);
  return value;
}

inline double require_non_negative(const char* name, double value) {
  if (!(value >= 0 && value < infinity)) {
    reject(name, " must be finite and not negative, but is ", value);
  }
  return value;
}

inline double require_fraction(const char* name, double value) {
  if (!(value > 0 && value <= 1)) reject(name, " must be in (0, 1], but is ", value);
  return value;
}

inline Index require_count(const char* name, Index value) {
  if (value < 1) reject(name, " must be at least 1, but is ", value);
  return value;
}

inline void require_size(const char* name, Index value, Index expected) {
  if (value != expected) reject(name, " must be ", expected, ", but is ", value);
}

template <Dense M>
void require_shape(const char* name, const M& matrix, Index rows, Index cols) {
  if (matrix.rows() == rows && matrix.cols() == cols) return;
  reject(name, " must be ", rows, " x ", cols, ", but is ", matrix.rows(), " x ", matrix.cols());
}

/// Names the first entry that is NaN or infinite.
template <Number S>
void require_finite(const char* name, ConstMatrixRef<S> values) {
  for (Index j = 0; j < values.cols(); ++j) {
    // One vectorised sum clears a column; it can also overflow, so only the scan convicts.
    if (Eigen::numext::isfinite(values.col(j).sum())) continue;
    for (Index i = 0; i < values.rows(); ++i) {
      if (Eigen::numext::isfinite(values(i, j))) continue;
      const std::string column = values.cols() > 1 ? ", " + to_text(j) : "";
      reject(name, "(", i, column, ") must be finite, but is ",
             WithPrecision<S, double>(values(i, j)));
    }
  }
}

/// Refuses finite data whose squares, and so whose variances, would leave the range of double.
template <Number S>
void require_representable(const char* name, ConstMatrixRef<S> values, double squared_norm) {
  constexpr double limit = 1e120;
  if (squared_norm < limit && squared_norm > 1 / limit) return;
  const double largest = values.cwiseAbs().maxCoeff();
  if (largest > 0) {
    reject("the norm of ", name, " must be between 1e-60 and 1e60, but is ",
           squared_norm < 1 ? "less" : "more", ", with entries up to ", largest,
           ": change its units");
  }
}

}  // namespace oamp::detail
