// Matrices, signals and wrong statements on which message passing is known to fail.
#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include <oamp/recovery/recovery.hpp>
#include <oamp/simulate/ensembles.hpp>

namespace oamp::robustness {

template <Number S>
using Edit = std::function<void(Matrix<S>&, Random&)>;

/// One row of the table. The defaults are the base recipe; A is scaled to tr(A^H A) = N.
template <Number S>
struct Case {
  std::string name;
  /// The median MSE over the genie's, in dB, that a plain NumPy version of the same rules reached.
  std::optional<double> reference_gap;
  Edit<S> matrix = {};  ///< Changes an IID Gaussian matrix of unit variance.
  Index rows = 250;
  Index cols = 500;
  double sparsity = 0.2;
  double snr_db = 60;
  Edit<S> signal = {};                      ///< Changes a Bernoulli-Gaussian signal of unit power.
  Edit<S> noise = {};                       ///< Changes white noise of unit variance.
  std::optional<double> stated_noise = {};  ///< As a multiple of the true variance.
  std::optional<double> stated_sparsity = {};
  double stated_power = 1;
  double y_unit = 1;  ///< Multiplies x, the noise and y.
  double a_unit = 1;  ///< Multiplies A and divides x.
  RecoverOptions options = {};
  bool single_precision = false;
  bool also_complex = false;
};

inline constexpr double noiseless = std::numeric_limits<double>::infinity();

template <Number S>
Edit<S> entries(std::function<S(S, Index, Index, Random&)> rule) {
  return [rule](Matrix<S>& a, Random& random) {
    for (Index j = 0; j < a.cols(); ++j) {
      for (Index i = 0; i < a.rows(); ++i) a(i, j) = rule(a(i, j), i, j, random);
    }
  };
}

template <Number S>
Matrix<S> product(const Matrix<S>& left, const Matrix<S>& right) {
  Matrix<S> out(left.rows(), right.cols());
  detail::multiply<S>(out, detail::Update::assign, detail::Form::plain, left, right);
  return out;
}

inline double dct_entry(Index frequency, Index j) {
  const double angle = std::numbers::pi * static_cast<double>(frequency * (2 * j + 1)) / 1000;
  return frequency == 0 ? std::sqrt(0.5) : std::cos(angle);
}

/// The ways to build a matrix.
template <Number S>
struct Matrices {
  static Edit<S> conditioned(double condition) {
    return [=](Matrix<S>& a, Random& random) {
      a = geometric_matrix<S>(condition, a.rows(), a.cols(), random);
    };
  }
  static Edit<S> offset(double mean) {
    return [=](Matrix<S>& a, Random&) { a.array() += mean; };
  }
  static Edit<S> binary(double ones) {
    return entries<S>(
        [=](S, Index, Index, Random& random) { return random.uniform() < ones ? 1.0 : 0.0; });
  }
  static Edit<S> masked(double density) {
    return entries<S>(
        [=](S g, Index, Index, Random& random) { return random.uniform() < density ? g : S(0); });
  }
  static Edit<S> column_scales(double range) {
    return entries<S>(
        [=](S g, Index, Index j, Random&) { return g * std::pow(range, detail::ratio(j, 499)); });
  }
  static Edit<S> row_scales(double range) {
    return entries<S>(
        [=](S g, Index i, Index, Random&) { return g * std::pow(range, detail::ratio(i, 249)); });
  }
  static Edit<S> spiked(double column_range) {
    return [=](Matrix<S>& a, Random& random) {
      const Matrix<S> left = random.normal<S>(a.rows(), 1);
      a += 10 * product<S>(left, random.normal<S>(1, a.cols()));
      column_scales(column_range)(a, random);
    };
  }
  static Edit<S> correlated(double between) {
    return [=](Matrix<S>& a, Random&) {
      for (Index j = 1; j < a.cols(); ++j)
        a.col(j) = between * a.col(j - 1) + std::sqrt(1 - between * between) * a.col(j);
    };
  }
  static Edit<S> blur(double width, Index stride = 1) {
    return entries<S>([=](S, Index i, Index j, Random&) {
      const double distance = static_cast<double>(stride * i - j) / width;
      return std::abs(distance) < 12 ? std::exp(-distance * distance / 2) : 0;
    });
  }
  static Edit<S> low_pass() {
    return entries<S>([](S, Index i, Index j, Random&) { return dct_entry(i, j); });
  }
  static void random_dct_rows(Matrix<S>& a, Random& random) {
    for (Index frequency = 0, i = 0; i < a.rows(); ++frequency) {
      if (random.below(a.cols() - frequency) >= a.rows() - i) continue;
      for (Index j = 0; j < a.cols(); ++j) a(i, j) = dct_entry(frequency, j);
      ++i;
    }
  }
  static void rank_250(Matrix<S>& a, Random& random) {
    const Matrix<S> left = random.normal<S>(a.rows(), 250);
    a = product<S>(left, a.topRows(250));
  }
};

template <Number S>
std::vector<Case<S>> matrix_cases() {
  using M = Matrices<S>;
  const Edit<S> zero_sum = [](Matrix<S>& x, Random&) {
    const S mean = x.sum() / static_cast<double>((x.array() != S(0)).count());
    for (Index j = 0; j < x.size(); ++j) x(j) -= x(j) == S(0) ? S(0) : mean;
  };
  return {
      {"condition 1", 0.1, M::conditioned(1)},
      {"condition 10", 0.1, M::conditioned(10)},
      {.name = "condition 100",
       .reference_gap = 0.6,
       .matrix = M::conditioned(100),
       .also_complex = true},
      {"condition 1e3", 1.6, M::conditioned(1e3)},
      {"condition 1e4 (transition)", {}, M::conditioned(1e4)},
      {"condition 1e5", 28.9, M::conditioned(1e5)},
      {"condition 1e6", 23.7, M::conditioned(1e6)},
      {.name = "Gaussian", .reference_gap = 0.3, .also_complex = true},
      {"mean 1", -0.1, M::offset(1)},
      {.name = "mean 10", .reference_gap = 0.9, .matrix = M::offset(10), .also_complex = true},
      {.name = "mean 100, zero-sum x",
       .reference_gap = 0.0,
       .matrix = M::offset(100),
       .snr_db = 100,
       .signal = zero_sum},
      {"binary 0.5", 0.1, M::binary(0.5)},
      {"binary 0.05", 0.1, M::binary(0.05)},
      {.name = "rank-one spike",
       .reference_gap = 0.6,
       .matrix = M::spiked(1),
       .also_complex = true},
      {"correlated 0.5", 0.3, M::correlated(0.5)},
      {.name = "correlated 0.9",
       .reference_gap = 0.7,
       .matrix = M::correlated(0.9),
       .also_complex = true},
      {"correlated 0.99", 1.6, M::correlated(0.99)},
      {.name = "column scales 10",
       .reference_gap = 0.2,
       .matrix = M::column_scales(10),
       .also_complex = true},
      {"column scales 1e3", 3.6, M::column_scales(1e3)},
      {"column scales 1e3, tall", 1.4, M::column_scales(1e3), 750},
      {"spike, column scales 100", 3.9, M::spiked(100)},
      {"row scales 1e3", 2.3, M::row_scales(1e3)},
      {.name = "rank 250",
       .reference_gap = 0.2,
       .matrix = M::rank_250,
       .rows = 300,
       .also_complex = true},
      {"50 rows twice", 0.3, [](Matrix<S>& a, Random&) { a.bottomRows(50) = a.topRows(50); }, 300},
      {"50 zero columns", 0.0, [](Matrix<S>& a, Random&) { a.rightCols(50).setZero(); }},
      {"50 columns twice", 8.1, [](Matrix<S>& a, Random&) { a.rightCols(50) = a.leftCols(50); }},
      {"square", 0.0, {}, 500},
      {.name = "tall", .reference_gap = 0.0, .rows = 1000, .also_complex = true},
      {"density 0.1", 0.1, M::masked(0.1)},
      {"density 0.02", 24.1, M::masked(0.02)},
      {"random DCT rows", 0.0, M::random_dct_rows},
      {"low-pass", 54.4, M::low_pass()},
      {.name = "low-pass, sparsity 0.05",
       .reference_gap = 62.3,
       .matrix = M::low_pass(),
       .sparsity = 0.05},
      {"blur 1", 2.6, M::blur(1), 500},
      {"blur 2", 37.0, M::blur(2), 500},
      {"blur 2, sparsity 0.05, 40 dB", 41.0, M::blur(2), 500, 500, 0.05, 40},
      {"blur 1, every second row", 48.1, M::blur(1, 2)},
  };
}

template <Number S>
std::vector<Case<S>> signal_cases() {
  using M = Matrices<S>;
  const auto nonzeros = [](std::function<S(S, Random&)> rule) {
    return entries<S>(
        [rule](S x, Index, Index, Random& random) { return x == S(0) ? x : rule(x, random); });
  };
  const Edit<S> signs = nonzeros([](S, Random& random) { return random.sign() * std::sqrt(5.0); });
  const Edit<S> student =
      nonzeros([](S x, Random& random) { return x / std::sqrt(-std::log1p(-random.uniform())); });
  const Edit<S> power_law = [](Matrix<S>& x, Random& random) {
    for (Index j = 0; j < x.size(); ++j) {
      x(j) = random.sign() / static_cast<double>(j + 1);
      std::swap(x(j), x(random.below(j + 1)));
    }
    x *= std::sqrt(static_cast<double>(x.size()) / x.squaredNorm());
  };
  const Edit<S> outliers = entries<S>(
      [](S n, Index, Index, Random& random) { return random.uniform() < 0.02 ? 100.0 * n : n; });
  return {
      {.name = "noiseless", .reference_gap = {}, .snr_db = noiseless, .also_complex = true},
      {.name = "noiseless, condition 1e6",
       .reference_gap = {},
       .matrix = M::conditioned(1e6),
       .snr_db = noiseless},
      {.name = "noiseless, rank 250",
       .reference_gap = {},
       .matrix = M::rank_250,
       .rows = 300,
       .snr_db = noiseless},
      {.name = "20 dB", .reference_gap = 3.6, .snr_db = 20, .also_complex = true},
      {.name = "5 dB, sparsity 0.05", .reference_gap = 5.2, .sparsity = 0.05, .snr_db = 5},
      {.name = "30 dB, sparsity 0.01", .reference_gap = 0.4, .sparsity = 0.01, .snr_db = 30},
      {.name = "sparsity 0.3 (transition)", .reference_gap = {}, .sparsity = 0.3},
      {.name = "sparsity 0.45", .reference_gap = 46.8, .sparsity = 0.45},
      {.name = "signs", .reference_gap = 57.3, .signal = signs},
      {.name = "half-normal", .reference_gap = 0.2, .signal = nonzeros([](S x, Random&) {
                                                      return std::abs(x);
                                                    })},
      {.name = "Student t(2)", .reference_gap = 0.2, .signal = student},
      {.name = "power law", .reference_gap = {}, .signal = power_law},
      {.name = "noise outliers", .reference_gap = 1.4, .noise = outliers},
      {"50 x 100", 1.3, {}, 50, 100, 0.1, 30},
      {"25 x 50", 1.9, {}, 25, 50, 0.1, 30},
      {"10 x 20", 3.4, {}, 10, 20, 0.1, 30},
  };
}

template <Number S>
std::vector<Case<S>> statement_cases() {
  using M = Matrices<S>;
  std::vector<Case<S>> cases;
  const auto add = [&](const std::string& name, std::optional<double> gap) -> Case<S>& {
    return cases.emplace_back(Case<S>{name, gap});
  };
  for (const double factor : {1.0, 0.1, 0.01, 10.0, 100.0}) {
    Case<S>& row = add("stated noise x " + detail::to_text(factor), factor > 1 ? 2.1 : 2.2);
    row.snr_db = 30;
    row.stated_noise = factor;
    row.stated_sparsity = 0.2;
  }
  for (const double sparsity : {0.02, 0.05, 0.5, 0.8}) {
    Case<S>& row = add("stated sparsity " + detail::to_text(sparsity), 0.1);
    row.stated_noise = 1;
    row.stated_sparsity = sparsity;
  }
  for (const double unit : {1e8, 1e-8}) {
    for (const std::string scaled : {"y", "A", "y and prior"}) {
      Case<S>& row = add(scaled + " x " + detail::to_text(unit), 0.0);
      (scaled == "A" ? row.a_unit : row.y_unit) = unit;
      row.stated_noise = 1;
      row.stated_sparsity = 0.2;
      if (scaled == "y and prior") row.stated_power = unit * unit;
    }
  }
  add("y = 0", {}).y_unit = 0;
  add("y pure noise", {}).signal = [](Matrix<S>& x, Random&) { x.setZero(); };
  for (const Case<S>& base :
       {Case<S>{"Gaussian", 0.3}, Case<S>{"condition 1e3", 1.6, M::conditioned(1e3)},
        Case<S>{"correlated 0.9", 0.7, M::correlated(0.9)}}) {
    Case<S>& row = add("600 iterations, " + base.name, base.reference_gap);
    row.matrix = base.matrix;
    row.options = {.max_iterations = 600, .tolerance = 0};
  }
  for (Case<S> row :
       {Case<S>{"Gaussian", 0.1}, Case<S>{"condition 1e3", 1.4, M::conditioned(1e3)},
        Case<S>{"noiseless", {}, {}, 250, 500, 0.2, noiseless},
        Case<S>{"noiseless, condition 1e6", {}, M::conditioned(1e6), 250, 500, 0.2, noiseless},
        Case<S>{"noiseless, rank 250", {}, M::rank_250, 300, 500, 0.2, noiseless}}) {
    row.name = "float, " + row.name;
    row.single_precision = true;
    cases.push_back(row);
  }
  return cases;
}

template <Number S>
std::vector<Case<S>> all_cases() {
  std::vector<Case<S>> cases = matrix_cases<S>();
  for (const auto& more : {signal_cases<S>(), statement_cases<S>()})
    cases.insert(cases.end(), more.begin(), more.end());
  return cases;
}

}  // namespace oamp::robustness
