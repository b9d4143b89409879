#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <oamp/operators/dense_storage.hpp>
#include <oamp/operators/operator.hpp>

namespace oamp {

/// Any sparse Eigen matrix or expression of numbers.
template <class T>
concept Sparse = Number<typename std::remove_cvref_t<T>::Scalar> &&
    std::derived_from<std::remove_cvref_t<T>, Eigen::SparseMatrixBase<std::remove_cvref_t<T>>>;

namespace detail {

/// A sparse matrix in either storage order. A "line" is one of its stored columns or rows.
template <Number S, std::signed_integral StorageIndex>
class SparseOperator final : public OperatorModel<S> {
 public:
  using View = Eigen::Map<const Eigen::SparseMatrix<S, Eigen::ColMajor, StorageIndex>>;

  /// `stored` is A, or its transpose. `owner` keeps it alive, unless it is borrowed.
  SparseOperator(const View& stored, bool transposed, std::shared_ptr<const void> owner)
      : stored_(stored), transposed_(transposed), owner_(std::move(owner)) {
    if (rows() == 0 || cols() == 0) reject("A must not be empty, but is ", rows(), " x ", cols());
    double largest = 0;
    for (Index line = 0; line < stored_.outerSize(); ++line) {
      for (Entry entry(stored_, line); entry; ++entry) {
        const WithPrecision<S, double> value(entry.value());
        if (!Eigen::numext::isfinite(value)) {
          reject("A(", transposed ? line : entry.index(), ", ", transposed ? entry.index() : line,
                 ") must be finite, but is ", value);
        }
        squared_norm_ += std::norm(value);
        largest = std::max({largest, std::abs(std::real(value)), std::abs(std::imag(value))});
      }
    }
    require_representable<double>("A", Vector<double>::Constant(1, largest), squared_norm_);
    // A thread must have more entries than the sums that it keeps for itself.
    const int workers = streaming_workers(stored_.nonZeros());
    workers_ = int(std::clamp<Index>(stored_.nonZeros() / (8 * stored_.innerSize()), 1, workers));
    partial_.resize(stored_.innerSize(), Index{2} * workers_);
  }

  [[nodiscard]] std::unique_ptr<OperatorModel<S>> clone() const override {
    return std::make_unique<SparseOperator>(*this);
  }
  [[nodiscard]] Index rows() const override {
    return transposed_ ? stored_.cols() : stored_.rows();
  }
  [[nodiscard]] Index cols() const override {
    return transposed_ ? stored_.rows() : stored_.cols();
  }
  double squared_norm() override { return squared_norm_; }

  void apply(ConstMatrixRef<S> x, MatrixRef<S> y) override { product<false>(transposed_, x, y); }
  void apply_adjoint(ConstMatrixRef<S> y, MatrixRef<S> x) override {
    product<true>(!transposed_, y, x);
  }

  [[nodiscard]] std::optional<Index> sparse_entries() const override { return stored_.nonZeros(); }
  void for_each_entry(EntryVisitor<S> visit) const override {
    for (Index line = 0; line < stored_.outerSize(); ++line) {
      for (Entry entry(stored_, line); entry; ++entry) {
        const Index across = entry.index();
        visit(transposed_ ? line : across, transposed_ ? across : line, entry.value());
      }
    }
  }

  bool sweep(const Sweep<S>& pass) override {
    if (transposed_) return false;
    sum_over_lines(pass.images, pass.workers, [&](Block lines, S* first, S* second) {
      const Index end = lines.offset + lines.size;
      for (Index j = lines.offset; j < end; ++j) {
        pass.input[j] = pass.base[j] + dot<true>(j, pass.weights);
      }
      pass.kernel(lines);
      for (Index j = lines.offset; j < end; ++j) {
        if (pass.images.cols() == 1) {
          add<false, 1>(j, {pass.estimate[j]}, {first});
        } else {
          add<false, 2>(j, {pass.estimate[j], pass.input[j]}, {first, second});
        }
      }
    });
    return true;
  }

 private:
  using Entry = typename View::InnerIterator;
  static constexpr Index lines_per_block = 64;

  template <bool Conjugate>
  static S value_of(const Entry& entry) {
    return Conjugate ? Eigen::numext::conj(entry.value()) : entry.value();
  }

  template <bool Conjugate>
  S dot(Index line, const S* in) const {
    S sum = 0;
    for (Entry entry(stored_, line); entry; ++entry) {
      sum += value_of<Conjugate>(entry) * in[entry.index()];
    }
    return sum;
  }

  template <bool Conjugate, std::size_t Sums>
  void add(Index line, std::array<S, Sums> factors, std::array<S*, Sums> sums) const {
    for (Entry entry(stored_, line); entry; ++entry) {
      const S value = value_of<Conjugate>(entry);
      for (std::size_t i = 0; i < Sums; ++i) sums[i][entry.index()] += value * factors[i];
    }
  }

  /// `visit` adds a block of lines to two sums of its thread; `totals` gets one or both of them.
  void sum_over_lines(MatrixRef<S> totals, int most_workers,
                      FunctionRef<void(Block, S*, S*)> visit) {
    const int workers = std::min({workers_, most_workers, available_workers()});
    const auto share = [&](int worker) { return partial_.middleCols(2 * worker, totals.cols()); };
    run_workers(workers, [&](int worker) { share(worker).setZero(); });
    for_each_block(stored_.outerSize(), lines_per_block, workers, [&](Block lines) {
      visit(lines, &partial_(0, 2 * lines.worker), &partial_(0, 2 * lines.worker + 1));
    });
    totals = share(0);
    for (int worker = 1; worker < workers; ++worker) totals += share(worker);
  }

  template <bool Conjugate>
  void product(bool by_dots, ConstMatrixRef<S> in, MatrixRef<S> out) {
    for (Index k = 0; k < in.cols(); ++k) {
      const S* values = in.col(k).data();
      if (by_dots) {
        const int workers = streaming_workers(stored_.nonZeros());
        for_each_block(out.rows(), lines_per_block, workers, [&](Block lines) {
          for (Index j = lines.offset; j < lines.offset + lines.size; ++j) {
            out(j, k) = dot<Conjugate>(j, values);
          }
        });
      } else {
        sum_over_lines(out.col(k), workers_, [&](Block lines, S* sum, S* /*unused*/) {
          for (Index j = lines.offset; j < lines.offset + lines.size; ++j) {
            add<Conjugate, 1>(j, {values[j]}, {sum});
          }
        });
      }
    }
  }

  View stored_;
  bool transposed_;
  std::shared_ptr<const void> owner_;
  double squared_norm_ = 0;
  int workers_ = 1;
  Matrix<S> partial_;  // two columns for each thread
};

template <Sparse Compressed>
Operator<ScalarOf<Compressed>> sparse_operator(const Compressed& a,
                                               std::shared_ptr<const void> owner) {
  using Model = SparseOperator<ScalarOf<Compressed>, typename Compressed::StorageIndex>;
  const typename Model::View view(a.innerSize(), a.outerSize(), a.nonZeros(), a.outerIndexPtr(),
                                  a.innerIndexPtr(), a.valuePtr(), a.innerNonZeroPtr());
  return Operator<ScalarOf<Compressed>>(
      std::make_unique<Model>(view, bool{Compressed::IsRowMajor}, std::move(owner)));
}

}  // namespace detail

/// The `Operator` for a sparse Eigen matrix, which stays sparse. A named matrix or map is borrowed,
/// and must outlive the operator unchanged; a temporary is kept, and an expression is evaluated.
template <Sparse A>
Operator<ScalarOf<A>> as_operator(A&& matrix) {
  using Bare = std::remove_cvref_t<A>;
  using Plain =
      Eigen::SparseMatrix<ScalarOf<A>, Bare::IsRowMajor ? Eigen::RowMajor : Eigen::ColMajor,
                          typename Bare::StorageIndex>;
  constexpr bool in_place = std::same_as<Bare, Plain> || std::same_as<Bare, Eigen::Map<Plain>> ||
                            std::same_as<Bare, Eigen::Map<const Plain>>;
  if constexpr (in_place && std::is_lvalue_reference_v<A>) {
    return detail::sparse_operator(matrix, nullptr);
  } else {
    const auto owned = std::make_shared<Plain>();
    if constexpr (std::same_as<A, Plain>) {
      owned->swap(matrix);  // Eigen 3.4 would copy on a move
    } else {
      *owned = matrix;
    }
    return detail::sparse_operator(*owned, owned);
  }
}

}  // namespace oamp
