#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include <oamp/linear/band.hpp>
#include <oamp/linear/gram_solver.hpp>
#include <oamp/linear/lanczos.hpp>

namespace oamp::detail {

/// A A^H in the order of its band.
template <Number S>
struct BandMatrix {
  Band band;
  Vector<S> lower;

  BandMatrix(Band shape, const Eigen::SparseMatrix<S>& a)
      : band(std::move(shape)), lower(band.gram(a)) {}
};

/// The spectrum of a rows x cols matrix, from the smaller of its Gram matrices. Lanczos steps on
/// (G + centre)^-1 resolve shifts on both sides of the centre, and so take only the square root of
/// the steps that G itself would. `rounding` is that of the vectors that will be solved for.
template <Number S>
SpectrumEstimate spectrum_by_solves(const BandMatrix<S>& gram, Index rows, Index cols,
                                    double rounding) {
  // Three fifths of these steps reach the largest eigenvalue. All reach a millionth of it.
  constexpr Index most_steps = 100;
  constexpr double largest_over_centre = 500;
  const Index size = gram.band.size();
  const auto sizes = gram.band.row_sizes(gram.lower);
  const double bound = sizes.second.maxCoeff();
  const double centre = bound / largest_over_centre;
  const double finest = std::min(std::sqrt(rounding) * sizes.first.mean(), centre / 4);
  Vector<S> factor;
  gram.band.factorise(gram.lower, centre, factor);
  // A shift of G is this one of centre (G + centre)^-1, and an infinite one is zero.
  const auto turned = [centre](double shift) { return centre / (shift - centre); };
  const Index probes = lanczos_probes(size);
  std::vector<LanczosRule> rules{std::size_t(probes)};
  for_each_block(probes, 1, std::min(available_workers(), int(probes)), [&](Block probe) {
    Random random(0, 1 + std::uint64_t(probe.offset));
    LanczosRule& rule = rules[std::size_t(probe.offset)];
    rule.run<S>(
        lanczos_probe<S>(size, random),
        [&](ConstVectorRef<S> in, VectorRef<S> out) {
          out = centre * in;
          gram.band.template solve<S>(factor, out);
        },
        [&] {
          return rule.steps() == most_steps || (rule.resolves(0) && rule.resolves(turned(finest)));
        });
  });
  PooledRules pooled{.resolved = finest};
  for (const LanczosRule& rule : rules) {
    pooled.add(rule, ratio(size, probes * cols));
    while (4 * pooled.resolved < centre && !rule.resolves(turned(pooled.resolved)))
      pooled.resolved *= 2;
  }
  for (double& node : pooled.nodes) node = std::clamp(centre / node - centre, 0.0, bound);
  return pooled.estimate(rows, cols, field_of<S>);
}

/// The Gram solver of a banded matrix: a Cholesky factor for each new shift, in double
/// precision.
template <Number S>
class BandGram final : public GramSolver<S> {
  using Wide = WithPrecision<S, double>;

 public:
  BandGram(BandMatrix<Wide> gram, SpectrumEstimate estimate)
      : gram_(std::make_shared<const BandMatrix<Wide>>(std::move(gram))),
        estimate_(std::make_shared<const SpectrumEstimate>(std::move(estimate))) {}

  [[nodiscard]] std::unique_ptr<GramSolver<S>> clone() const override {
    return std::make_unique<BandGram>(*this);
  }
  [[nodiscard]] const Spectrum& spectrum() const override { return estimate_->spectrum; }
  [[nodiscard]] bool matrix_free() const override { return true; }
  /// The probes can miss a single null vector.
  [[nodiscard]] double least_shift() const override {
    return std::max(estimate_->least_shift, 1000 * gram_error());
  }
  [[nodiscard]] double gram_error() const override { return epsilon<double> * estimate_->largest; }

  int reserve(Index /*columns*/, int /*workers*/, bool filters) override {
    if (filters) refuse_filter();
    return 1;
  }

  void compress(ConstMatrixRef<S> y, MatrixRef<S> out, VectorRef<double> outside) override {
    out = y;
    outside.setZero();
  }

  SolveEnergies solve(double shift, double gain, ConstVectorRef<S> z, VectorRef<S> u,
                      Slot /*slot*/) override {
    const Band& band = gram_->band;
    if (std::exchange(shift_, shift) != shift) band.factorise(gram_->lower, shift, factor_);
    solved_.resize(band.size());
    for (Index k = 0; k < band.size(); ++k) solved_(k) = z(band.order()(k));
    band.solve<Wide>(factor_, solved_);
    for (Index k = 0; k < band.size(); ++k) u(band.order()(k)) = static_cast<S>(gain * solved_(k));
    return {energy<Wide>(solved_), std::max(band.quadratic_form(gram_->lower, solved_), 0.0)};
  }

  void filter(FunctionRef<double(double)> /*response*/, ConstVectorRef<S> /*z*/, VectorRef<S> /*u*/,
              Slot /*slot*/) override {
    refuse_filter();
  }

 private:
  std::shared_ptr<const BandMatrix<Wide>> gram_;
  std::shared_ptr<const SpectrumEstimate> estimate_;
  Vector<Wide> factor_;
  double shift_ = -1;  // of `factor_`
  Vector<Wide> solved_;
};

}  // namespace oamp::detail
