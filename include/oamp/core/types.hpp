#pragma once

#include <Eigen/Core>
#include <complex>
#include <concepts>
#include <limits>
#include <type_traits>

#include <oamp/core/simd_width.hpp>

namespace oamp {

/// Sizes and positions, as in Eigen.
using Index = Eigen::Index;

/// float, double and their complex forms.
template <class T>
concept Number = std::same_as<T, float> || std::same_as<T, double> ||
    std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

/// The type of a number's real part.
template <Number S>
using RealOf = typename Eigen::NumTraits<S>::Real;

/// True for the two complex number types.
template <Number S>
inline constexpr bool is_complex = !std::same_as<S, RealOf<S>>;

/// Real or complex, as a value. The variance of a complex quantity is always the total E|.|^2.
enum class Field { real, complex };

/// The field that a number type belongs to.
template <Number S>
inline constexpr Field field_of = is_complex<S> ? Field::complex : Field::real;

/// An owning column vector.
template <Number S>
using Vector = Eigen::Matrix<S, Eigen::Dynamic, 1>;
/// An owning column-major matrix.
template <Number S>
using Matrix = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic>;

/// Output parameter: a caller's contiguous vector. Never stored.
template <Number S>
using VectorRef = Eigen::Ref<Vector<S>>;
/// Input parameter: a caller's vector. Never stored, because it may hold a hidden copy.
template <Number S>
using ConstVectorRef = const Eigen::Ref<const Vector<S>>&;
/// Output parameter: a caller's column-major matrix. Never stored.
template <Number S>
using MatrixRef = Eigen::Ref<Matrix<S>>;
/// Input parameter: a caller's matrix. Never stored, because it may hold a hidden copy.
template <Number S>
using ConstMatrixRef = const Eigen::Ref<const Matrix<S>>&;

namespace detail {
template <class Derived>
void accept_matrix(const Eigen::MatrixBase<Derived>&);
}  // namespace detail

/// Any dense Eigen matrix, vector or expression of numbers.
template <class T>
concept Dense = Number<typename std::remove_cvref_t<T>::Scalar> &&
    requires(const std::remove_cvref_t<T>& value) {
  detail::accept_matrix(value);
};

/// The number type of an Eigen object, an operator or a system.
template <class T>
requires Number<typename std::remove_cvref_t<T>::Scalar>
using ScalarOf = typename std::remove_cvref_t<T>::Scalar;

namespace detail {

/// The number type in the field of `S` with the precision of `Real`.
template <Number S, std::floating_point Real>
using WithPrecision = std::conditional_t<is_complex<S>, std::complex<Real>, Real>;

/// Real dimensions of one entry.
template <Number S>
inline constexpr int axes = is_complex<S> ? 2 : 1;

template <Number S>
inline constexpr double epsilon = std::numeric_limits<RealOf<S>>::epsilon();

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// A number as an `S`. A real `S` keeps the real part.
template <Number S>
S in_field(std::complex<double> value) {
  if constexpr (is_complex<S>) {
    return S(value);
  } else {
    return static_cast<S>(value.real());
  }
}

constexpr double square(double value) { return value * value; }

/// num / den as a double, for sizes.
constexpr double ratio(Index num, Index den) {
  return static_cast<double>(num) / static_cast<double>(den);
}

}  // namespace detail
}  // namespace oamp
