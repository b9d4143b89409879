#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include <oamp/core/column_group.hpp>
#include <oamp/core/products.hpp>
#include <oamp/operators/dense_storage.hpp>
#include <oamp/operators/operator.hpp>

namespace oamp {
namespace detail {

/// The matrix `unit * storage`, for vectors of `S`. The storage may have a lower precision; the
/// vectors are then scaled into its range on the way in, and back on the way out.
template <Number S, Number Stored = S>
class DenseOperator final : public OperatorModel<S> {
  static constexpr bool narrowed = !std::same_as<S, Stored>;
  using Real = RealOf<S>;

 public:
  explicit DenseOperator(DenseStorage<Stored> storage, double unit = 1)
      : storage_(std::move(storage)),
        unit_(unit),
        weights_(rows(), 1),
        products_(narrowed ? cols() : 0, 1),
        partial_images_(padded_rows(), 2 * streaming_workers(rows() * cols())) {}

  [[nodiscard]] std::unique_ptr<OperatorModel<S>> clone() const override {
    return std::make_unique<DenseOperator>(*this);
  }
  [[nodiscard]] Index rows() const override { return storage_.rows(); }
  [[nodiscard]] Index cols() const override { return storage_.cols(); }
  double squared_norm() override { return storage_.squared_norm() * square(unit_); }

  void apply(ConstMatrixRef<S> x, MatrixRef<S> y) override {
    product(storage_.transposed() ? Form::transpose : Form::plain, x, products_, weights_, y);
  }

  void apply_adjoint(ConstMatrixRef<S> y, MatrixRef<S> x) override {
    product(storage_.transposed() ? Form::conjugate : Form::adjoint, y, weights_, products_, x);
  }

  [[nodiscard]] std::unique_ptr<OperatorModel<S>> coarse() const override {
    using Single = WithPrecision<S, float>;
    if (!storage_.large() || (std::same_as<Stored, Single> && !storage_.transposed())) return {};
    const double unit = storage_.unit();
    return std::make_unique<DenseOperator<S, Single>>(
        DenseStorage<Single>::own(storage_.template columns<Single>(0, cols(), 1 / unit)),
        unit_ * unit);
  }

  [[nodiscard]] const DenseStorage<S>* dense() const override {
    if constexpr (!narrowed) return unit_ == 1 ? &storage_ : nullptr;
    return nullptr;
  }

  bool sweep(const Sweep<S>& pass) override {
    if (storage_.transposed()) return false;
    const auto weights = Vector<S>::Map(pass.weights, rows());
    const double weight_unit = narrow(weights, weights_.col(0));
    const double signal_unit =
        narrowed ? std::max(weight_unit * unit_, largest(pass.base, cols())) : 1;
    const int workers = std::min({pass.workers, streaming_workers(rows() * cols()),
                                  static_cast<int>(partial_images_.cols() / 2)});
    run_workers(workers, [&](int worker) {
      const Index begin = cols() * worker / workers;
      const Block share{begin, cols() * (worker + 1) / workers - begin, worker};
      const Units units{static_cast<Real>(weight_unit * unit_), static_cast<Real>(1 / signal_unit)};
      if (pass.images.cols() == 1) {
        sweep_share<1>(pass, share, units);
      } else {
        sweep_share<2>(pass, share, units);
      }
    });
    auto images = pass.images;
    for (Index i = 0; i < images.cols(); ++i) {
      auto total = partial_images_.col(i).head(rows());
      for (Index w = 1; w < workers; ++w) total += partial_images_.col(2 * w + i).head(rows());
      widen(total, signal_unit * unit_, images.col(i));
    }
    return true;
  }

 private:
  struct Units {
    Real per_dot;
    Real per_signal;
  };

  [[nodiscard]] Index padded_rows() const { return (rows() + 31) / 16 * 16; }

  static double largest(const S* values, Index size) {
    return reals(values, size).abs().maxCoeff();
  }

  /// Values far below the rounding error become zero, because denormals are slow.
  static Stored to_stored(S value) {
    if constexpr (narrowed) {
      const auto flush = [](double part) { return (static_cast<float>(part) + 1e-15F) - 1e-15F; };
      if constexpr (is_complex<S>) {
        return {flush(value.real()), flush(value.imag())};
      } else {
        return flush(value);
      }
    } else {
      return value;
    }
  }

  /// out = in / unit; returns the unit.
  static double narrow(ConstVectorRef<S> in, VectorRef<Stored> out) {
    const double size = narrowed ? largest(in.data(), in.size()) : 1;
    const double unit = std::max(size, 1e-200);
    const auto gain = static_cast<Real>(1 / unit);
    for (Index i = 0; i < in.size(); ++i) out(i) = to_stored(in(i)*gain);
    return unit;
  }

  static void widen(ConstVectorRef<Stored> in, double unit, VectorRef<S> out) {
    for (Index i = 0; i < in.size(); ++i) out(i) = static_cast<S>(in(i)) * static_cast<Real>(unit);
  }

  void product(Form form, ConstMatrixRef<S> in, Matrix<Stored>& narrow_in,
               Matrix<Stored>& narrow_out, MatrixRef<S> out) {
    if constexpr (narrowed) {
      const Index count = in.cols();
      if (count > narrow_in.cols()) {
        ensure_size(narrow_in, in.rows(), count);
        ensure_size(narrow_out, out.rows(), count);
        units_.resize(count);
      }
      const int workers = streaming_workers(in.size());
      for_each_block(count, 1, workers, [&](Block k) {
        units_(k.offset) = narrow(in.col(k.offset), narrow_in.col(k.offset));
      });
      multiply<Stored>(narrow_out.leftCols(count), Update::assign, form, storage_.stored(),
                       narrow_in.leftCols(count));
      for_each_block(count, 1, workers, [&](Block k) {
        widen(narrow_out.col(k.offset), units_(k.offset) * unit_, out.col(k.offset));
      });
    } else {
      multiply<S>(out, Update::assign, form, storage_.stored(), in);
      if (unit_ != 1) out *= static_cast<Real>(unit_);
    }
  }

  /// A block's inner products stream from memory while the block before it, denoised by then and
  /// still in cache, is added to the images.
  template <std::size_t Sums>
  void sweep_share(const Sweep<S>& pass, Block share, Units units) {
    using Group = ColumnGroup<Stored, Sums>;
    constexpr auto width = static_cast<Index>(Group::width);
    constexpr Index block_bytes = Index{1} << 16U;
    const Index column_bytes = rows() * static_cast<Index>(sizeof(Stored));
    const Index block = width * std::clamp<Index>(block_bytes / (width * column_bytes), 1, 8);

    std::array<Stored*, Sums> sums{};
    for (std::size_t i = 0; i < Sums; ++i) {
      auto image = partial_images_.col(2 * share.worker + static_cast<Index>(i));
      sums[i] = image.setZero().data();
    }
    const Index end = share.offset + share.size;
    const auto column = [&](Index j) {
      return &storage_.stored().coeffRef(0, std::clamp(j, share.offset, end - 1));
    };
    for (Index first = share.offset; first < end + block && share.size > 0; first += block) {
      for (Index lead = first; lead < std::min(first + block, end + block); lead += width) {
        if (lead >= end && lead - block < share.offset) break;
        Group group{};
        for (std::size_t k = 0; k < Group::width; ++k) {
          const Index behind = lead + static_cast<Index>(k) - block;
          group.dotted[k] = column(behind + block);
          group.summed[k] = column(behind);
          if (behind < share.offset || behind >= end) continue;
          group.factors[0][k] = to_stored(pass.estimate[behind] * units.per_signal);
          if (Sums > 1) group.factors.back()[k] = to_stored(pass.input[behind] * units.per_signal);
        }
        const auto dots = group.pass(rows(), weights_.data(), sums);
        for (Index j = lead; j < std::min(lead + width, end); ++j) {
          const auto dot = static_cast<S>(dots[static_cast<std::size_t>(j - lead)]);
          pass.input[j] = pass.base[j] + dot * units.per_dot;
        }
      }
      if (first < end) pass.kernel({first, std::min(block, end - first), share.worker});
    }
  }

  DenseStorage<Stored> storage_;
  double unit_;
  Matrix<Stored> weights_;         // M rows: vectors in the precision of the storage
  Matrix<Stored> products_;        // N rows: likewise
  Matrix<Stored> partial_images_;  // two columns for each thread
  Vector<double> units_ = Vector<double>(1);
};

template <Number S>
Operator<S> dense_operator(DenseStorage<S> storage) {
  return Operator<S>(std::make_unique<DenseOperator<S>>(std::move(storage)));
}

}  // namespace detail

/// The `Operator` for a dense Eigen matrix. A named matrix is borrowed, and must outlive the
/// operator unchanged; a temporary is kept, and an expression is evaluated.
template <Dense A>
Operator<ScalarOf<A>> as_operator(A&& matrix) {
  return detail::dense_operator(detail::store(std::forward<A>(matrix)));
}

}  // namespace oamp
