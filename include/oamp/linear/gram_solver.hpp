#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <oamp/core/function_ref.hpp>
#include <oamp/core/norms.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/core/spectrum.hpp>

namespace oamp::detail {

/// Sums over w = (G + shift)^-1 z, from which the variances are estimated.
struct SolveEnergies {
  double plain = 0;     ///< w^H w
  double weighted = 0;  ///< w^H G w, the energy of A^H w
};

/// The right-hand side that a call belongs to, and the thread that makes it.
struct Slot {
  Index column = 0;
  int worker = 0;
};

/// For a solver that has no eigenvectors.
[[noreturn]] inline void refuse_filter() {
  reject("the estimator must have a shift() on the matrix-free route: prepare A with ",
         "Route::factorised");
}

/// Functions of the Gram matrix G = A A^H of a system's working operator. A solver has two changes
/// of basis for measurements, both isometries: `compress` leads from the user's rows to the working
/// operator's, once for each y, and `rotate` from there to where G is easy to invert.
template <Number S>
class GramSolver {
 public:
  GramSolver() = default;
  GramSolver(const GramSolver&) = default;
  GramSolver& operator=(const GramSolver&) = delete;
  virtual ~GramSolver() = default;

  /// Shares the factors and copies the scratch.
  [[nodiscard]] virtual std::unique_ptr<GramSolver> clone() const = 0;
  [[nodiscard]] virtual const Spectrum& spectrum() const = 0;

  /// Whether A is never made dense, so that the spectrum is an estimate and there is no `filter`.
  [[nodiscard]] virtual bool matrix_free() const { return false; }
  /// Smaller shifts would amplify the rounding errors of a singular G.
  [[nodiscard]] virtual double least_shift() const { return 0; }
  /// The norm of the error in the G that `solve` inverts.
  [[nodiscard]] virtual double gram_error() const { return 0; }

  /// Sizes the scratch for a new problem, and returns how many threads may call `solve` at once.
  virtual int reserve(Index /*columns*/, int workers, bool /*filters*/) { return workers; }

  /// Writes y in the working rows, and the energy of each column that those rows cannot hold.
  virtual void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) = 0;
  virtual void rotate(MatrixRef<S> /*vectors*/) {}
  virtual void unrotate(MatrixRef<S> /*vectors*/) {}

  /// u = gain (G + shift)^-1 z, in rotated rows.
  virtual SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                              Slot slot) = 0;
  /// u = response(G) z, in rotated rows.
  virtual void filter(FunctionRef<double(double)> response, ConstVectorRef<S> z, VectorRef<S> u,
                      Slot slot) = 0;
};

/// G = bound I, as in (44). Working row i is the user's row `order[i]`, if an order is given.
template <Number S>
class ConstantGram final : public GramSolver<S> {
 public:
  ConstantGram(double bound, Index rows, Index cols, std::vector<Index> order = {})
      : bound_(bound),
        spectrum_(Spectrum::tight_frame(bound, rows, cols, field_of<S>)),
        order_(std::make_shared<const std::vector<Index>>(std::move(order))) {}

  [[nodiscard]] std::unique_ptr<GramSolver<S>> clone() const override {
    return std::make_unique<ConstantGram>(*this);
  }
  [[nodiscard]] const Spectrum& spectrum() const override { return spectrum_; }

  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) override {
    outside.setZero();
    if (order_->empty()) out = y;
    for (Index k = 0; k < y.cols(); ++k) {
      Index i = 0;
      for (const Index row : *order_) out(i++, k) = y(row, k);
    }
  }

  SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                      Slot /*slot*/) override {
    const double plain = scale_into(gain / (bound_ + shift), z, u) / square(bound_ + shift);
    return {plain, plain * bound_};
  }

  void filter(FunctionRef<double(double)> response, ConstVectorRef<S> z, VectorRef<S> u,
              Slot /*slot*/) override {
    scale_into(response(bound_), z, u);
  }

 private:
  /// u = factor z; returns the energy of z.
  static double scale_into(double factor, ConstVectorRef<S> z, VectorRef<S> u) {
    return sum_over_shares(z.size(), [&](Block block) {
      const auto part = reals(z.data() + block.offset, block.size);
      reals(u.data() + block.offset, block.size) = static_cast<RealOf<S>>(factor) * part;
      return sum_of_squares(part);
    });
  }

  double bound_;
  Spectrum spectrum_;
  std::shared_ptr<const std::vector<Index>> order_;
};

}  // namespace oamp::detail
