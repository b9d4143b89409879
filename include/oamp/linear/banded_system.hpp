#pragma once

#include <Eigen/SparseCore>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <oamp/linear/band_gram.hpp>
#include <oamp/linear/matrix_free.hpp>

namespace oamp::detail {

/// A system on banded Cholesky factors. Empty if the operator's band is so wide that conjugate
/// gradients are faster, or if the factors do not fit in memory.
template <Number S>
std::optional<System<S>> banded_system(const Operator<S>& op, const PrepareOptions& options) {
  using Wide = WithPrecision<S, double>;
  std::vector<Eigen::Triplet<Wide>> entries;
  op.model().for_each_entry(
      [&](Index i, Index j, S value) { entries.emplace_back(int(i), int(j), value); });
  Eigen::SparseMatrix<Wide> a(op.rows(), op.cols());
  a.setFromTriplets(entries.begin(), entries.end());
  entries = {};
  // Conjugate gradients take about one pass over A in each solve for each Lanczos step.
  const auto pass = static_cast<double>(a.nonZeros());
  const auto band_of = [&](const Eigen::SparseMatrix<Wide>& matrix) {
    std::optional<Band> band = Band::of(matrix, most_lanczos_steps * pass);
    if (band && matrix_bytes<Wide>(band->entries(), 2) > memory_limit(options)) band.reset();
    return band;
  };
  std::optional<Band> band = band_of(a);
  if (!band || a.squaredNorm() == 0) return std::nullopt;
  if (auto system = matrix_free_system(op, options, Index(band->operations() / pass)))
    return system;

  std::optional<BandMatrix<Wide>> of_columns;
  if (a.rows() > a.cols()) {
    const Eigen::SparseMatrix<Wide> wide = a.adjoint();
    std::optional<Band> other = band_of(wide);
    if (!other) return std::nullopt;
    of_columns.emplace(std::move(*other), wide);
  }
  BandMatrix<Wide> gram(std::move(*band), a);
  auto estimate =
      spectrum_by_solves(of_columns ? *of_columns : gram, a.rows(), a.cols(), epsilon<S>);
  auto solver = std::make_unique<BandGram<S>>(std::move(gram), std::move(estimate));
  return System<S>(op, {op, Cloned<GramSolver<S>>(std::move(solver))});
}

}  // namespace oamp::detail
