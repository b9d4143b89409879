#pragma once

#include <algorithm>
#include <cmath>
#include <memory>

#include <oamp/core/norms.hpp>
#include <oamp/core/parallel.hpp>
#include <oamp/operators/kernels/split_twiddles.hpp>
#include <oamp/operators/sampling.hpp>

namespace oamp::detail {

/// The 2-D transform of a picture that is stored column by column; `gain()` times it is unitary.
/// Neighbouring rows already lie side by side, so they are transformed as they stand. One
/// transposition then leaves "panels" of neighbouring columns, which are transformed in place.
/// The spectrum stays in that order. Copies share the tables and own their spectrum.
template <Number S>
class PictureTransform {
  using Real = RealOf<S>;
  static constexpr int lanes = packed_lines<S>;

 public:
  /// A real picture needs `Basis::cosine`.
  PictureTransform(Basis basis, Shape shape)
      : shape_((require_shape(shape), shape)),
        down_(std::make_shared<const LineTransform<Real>>(basis, shape.height)),
        along_(std::make_shared<const LineTransform<Real>>(basis, shape.width)),
        panels_((shape.width + lanes - 1) / lanes),
        // The extra pack keeps the panels in different sets of the cache, and takes the rows that
        // only fill the last pack of a column.
        panel_size_((down_->room() + 1) * lanes),
        rows_size_(std::max(along_->room(), panels_ * lanes) * lanes),
        workers_(workers_for(shape.size(), vector_grain)),
        spectrum_(panels_ * panel_size_),
        rows_(workers_ * rows_size_) {}

  /// The 1-D transform of all the pixels; see `SplitTwiddles`.
  static PictureTransform of_one_line(Basis basis, Shape shape) {
    PictureTransform line(Basis::fourier, shape);
    line.twiddles_ = std::make_shared<const SplitTwiddles<Real>>(basis, *line.down_, *line.along_);
    return line;
  }

  [[nodiscard]] Shape shape() const { return shape_; }
  [[nodiscard]] double gain() const { return std::sqrt(ratio(1, shape_.size())); }

  /// The frequencies, with gaps of no meaning between them.
  Vector<S>& spectrum() { return *spectrum_; }
  [[nodiscard]] Index spectrum_size() const { return panels_ * panel_size_; }

  void clear() {
    for_each_panel([&](Index first) { reals(panel(first), panel_size_).setZero(); });
  }

  /// Where in `spectrum()` a frequency is.
  [[nodiscard]] Index position(Index down, Index along) const {
    const Index column = along_->position(along);
    return column / lanes * panel_size_ + down_->position(down) * lanes + column % lanes;
  }

  /// Fills `spectrum()`. `read(pixels, first)` sets a few pixels of one column, from `first` on.
  template <class Read>
  void forward(const Read& read) {
    scatter_rows(read);
    for_each_panel([&](Index first) {
      down_->template transform<false>(lines(panel(first)));
      if (twiddles_) twiddles_->template after<false>(lines(panel(first)));
    });
  }

  /// Uses up `spectrum()`. `write(pixels, first)` takes a few pixels of one column.
  template <class Write>
  void adjoint(const Write& write) {
    for_each_panel([&](Index first) {
      if (twiddles_) twiddles_->template after<true>(lines(panel(first)));
      down_->template transform<true>(lines(panel(first)));
    });
    gather_rows(write);
  }

  /// `forward`, a product with `factors`, which are in the order of `spectrum()`, and `adjoint`.
  void filter(const Vector<S>& in, const Vector<Real>& factors, Vector<S>& out) {
    scatter_rows([from = in.data()](auto pixels, Index first) {
      pixels = Vector<S>::Map(from + first, pixels.size());
    });
    for_each_panel([&](Index first) {
      S* values = panel(first);
      down_->template transform<false>(lines(values));
      scale(values, factors.data() + first, shape_.height * lanes);
      down_->template transform<true>(lines(values));
    });
    gather_rows([to = out.data()](const auto& pixels, Index first) {
      Vector<S>::Map(to + first, pixels.size()) = pixels;
    });
  }

 private:
  using Pixels = Eigen::Matrix<S, lanes, 1>;

  static PackedLines<Real> lines(S* values) { return {reinterpret_cast<Real*>(values)}; }
  S* panel(Index first) { return spectrum_->data() + first; }
  [[nodiscard]] int workers() const { return std::min(workers_, available_workers()); }

  static void scale(S* values, const Real* factors, Index size) {
    for (Index i = 0; i < size; ++i) values[i] *= factors[i];
  }

  void for_each_panel(FunctionRef<void(Index)> visit) {
    for_each_block(spectrum_size(), panel_size_, workers(), [&](Block b) { visit(b.offset); });
  }

  /// Calls `visit(pixels, first)` for each column of the `rows` that `packs` holds.
  template <class Visit>
  void visit_pixels(Block rows, S* packs, const Visit visit) const {
    const Shape shape = shape_;
    for (Index j = 0; j < shape.width; ++j) {
      S* pixels = packs + along_->slot(j) * lanes;
      if (rows.size == lanes) {
        visit(Pixels::Map(pixels), j * shape.height + rows.offset);
      } else {
        visit(Vector<S>::Map(pixels, rows.size), j * shape.height + rows.offset);
      }
    }
  }

  template <bool ToPanels>
  void transpose(Block rows, S* packs) {
    const auto slots = tabulate<lanes>([&](std::size_t i) {
      return lanes * (Index(i) < rows.size ? down_->slot(rows.offset + Index(i)) : down_->room());
    });
    for (Index p = 0; p < panels_; ++p) {
      const auto in_rows = [first = packs + p * lanes * lanes](Index j) {
        return first + j * lanes;
      };
      const auto in_panel = [&, first = panel(p * panel_size_)](Index i) {
        return first + slots[std::size_t(i)];
      };
      if constexpr (ToPanels) {
        transpose_packs<S>(in_rows, in_panel);
      } else {
        transpose_packs<S>(in_panel, in_rows);
      }
    }
  }

  template <class Read>
  void scatter_rows(const Read& read) {
    for_each_block(shape_.height, lanes, workers(), [&](Block rows) {
      S* packs = rows_->data() + rows.worker * rows_size_;
      std::fill(packs + (rows.size == lanes ? shape_.width * lanes : 0),
                packs + panels_ * lanes * lanes, S(0));
      visit_pixels(rows, packs, read);
      along_->template transform<false>(lines(packs));
      if (twiddles_) twiddles_->template between<false>(lines(packs), rows.offset);
      transpose<true>(rows, packs);
    });
  }

  template <class Write>
  void gather_rows(const Write& write) {
    for_each_block(shape_.height, lanes, workers(), [&](Block rows) {
      S* packs = rows_->data() + rows.worker * rows_size_;
      transpose<false>(rows, packs);
      if (twiddles_) twiddles_->template between<true>(lines(packs), rows.offset);
      along_->template transform<true>(lines(packs));
      visit_pixels(rows, packs, write);
    });
  }

  Shape shape_;
  std::shared_ptr<const LineTransform<Real>> down_;
  std::shared_ptr<const LineTransform<Real>> along_;
  std::shared_ptr<const SplitTwiddles<Real>> twiddles_;
  Index panels_;
  Index panel_size_;
  Index rows_size_;
  int workers_;
  Scratch<S> spectrum_;
  Scratch<S> rows_;  // a pack of rows for each thread
};

}  // namespace oamp::detail
