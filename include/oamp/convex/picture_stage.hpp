#pragma once

#include <utility>

#include <oamp/convex/picture_preconditioner.hpp>
#include <oamp/linear/gram_product.hpp>

namespace oamp::detail {

/// The linear stage of a picture: min |y - A x|^2 + precision |D x - s|^2 over the rows that are
/// kept. Each step takes one pair of products, and goes to the least of that objective in the plane
/// of the preconditioned residual and the last move. For one message that is conjugate gradients,
/// and a new message loses none of their momentum.
template <Number S>
class PictureStage {
  using Real = RealOf<S>;

 public:
  PictureStage(Operator<S> op, Shape shape)
      : op_(std::move(op)),
        differences_(shape),
        preconditioner_(shape),
        state_(op_),
        move_(op_),
        trial_(op_),
        target_(op_.cols()),
        residual_(op_.cols()),
        kept_image_(op_.rows()) {}

  Operator<S>& op() { return op_; }
  PicturePreconditioner<S>& preconditioner() { return preconditioner_; }
  /// x, to read or to set. `load` must follow a change.
  Vector<S>& estimate() { return state_.pixels; }
  /// A x - y, on all rows.
  [[nodiscard]] const Vector<S>& misfit() const { return state_.image; }
  /// A^H (A x - y), from the rows that are kept.
  [[nodiscard]] const Vector<S>& gradient() const { return state_.back; }

  /// `kept` is one for a row that is fitted, and zero for one that is held out.
  void keep(Vector<Real> kept) {
    kept_ = std::move(kept);
    preconditioner_.probe(op_, kept_);
  }

  /// Takes measurements. It also clears the rounding that the recurrences have gathered.
  void load(const Vector<S>& y) {
    op_.apply(state_.pixels, state_.image);
    state_.image -= y;
    complete(state_);
    has_moved_ = false;
  }

  /// Steps until the residual's energy has fallen to `share`, or `most_steps` times. Returns the
  /// energy of the moves.
  double solve(const Matrix<S>& message, double precision, double share, int most_steps) {
    double moved = 0;
    double first = 0;
    differences_.apply_adjoint(message, target_);
    for (int step = 0; step < most_steps; ++step) {
      const double remaining = sum_over_shares(residual_.size(), [&](Block block) {
        const auto part = [block](Vector<S>& values) {
          return reals(&values(block.offset), block.size);
        };
        part(residual_) =
            part(state_.back) + Real(precision) * (part(state_.rough) - part(target_));
        return sum_of_squares(part(residual_));
      });
      if (step == 0) first = remaining;
      if (remaining <= share * first) break;
      preconditioner_.apply(precision, residual_, trial_.pixels);
      op_.apply(trial_.pixels, trial_.image);
      complete(trial_);
      moved += descend(precision);
    }
    return moved;
  }

 private:
  /// A picture p with its products, which add up as pictures do.
  struct Products {
    Vector<S> pixels;
    Vector<S> rough;  // D^H D p
    Vector<S> image;  // A p
    Vector<S> back;   // A^H of the image's kept rows

    explicit Products(const Operator<S>& op)
        : pixels(Vector<S>::Zero(op.cols())),
          rough(pixels),
          image(Vector<S>::Zero(op.rows())),
          back(pixels) {}
  };

  static double dot(const Vector<S>& a, const Vector<S>& b) {
    return sum_over_shares(a.size(), [&](Block part) {
      return real_dot<S>(a.segment(part.offset, part.size), b.segment(part.offset, part.size));
    });
  }

  void complete(Products& p) {
    kept_image_ = p.image.cwiseProduct(kept_);
    op_.apply_adjoint(kept_image_, p.back);
    differences_.apply_gram(p.pixels, p.rough);
  }

  double descend(double precision) {
    const auto curvature = [&](const Products& a, const Products& b) {
      return dot(a.pixels, b.back) + precision * dot(a.pixels, b.rough);
    };
    const double own = curvature(trial_, trial_);
    if (own <= 0) return 0;
    double of_trial = -dot(residual_, trial_.pixels) / own;
    double of_move = 0;
    if (has_moved_) {
      const double shared = curvature(trial_, move_);
      const double whole = curvature(move_, move_);
      // What is left of the last move's curvature must stand clear of rounding.
      if (const double left = whole - square(shared) / own; left > std::sqrt(epsilon<S>) * whole) {
        of_move = -(dot(residual_, move_.pixels) + shared * of_trial) / left;
        of_trial -= of_move * shared / own;
      }
    }
    for (const auto member :
         {&Products::pixels, &Products::rough, &Products::image, &Products::back}) {
      for_each_share((state_.*member).size(), [&](Block block) {
        const auto part = [&](Products& p) {
          return reals((p.*member).data() + block.offset, block.size);
        };
        part(move_) = Real(of_trial) * part(trial_) + Real(of_move) * part(move_);
        part(state_) += part(move_);
      });
    }
    has_moved_ = true;
    return dot(move_.pixels, move_.pixels);
  }

  Operator<S> op_;
  Differences<S> differences_;
  PicturePreconditioner<S> preconditioner_;
  Vector<Real> kept_;
  Products state_;  // of x, less y in its image
  Products move_;
  Products trial_;
  bool has_moved_ = false;
  Vector<S> target_;  // D^H s
  Vector<S> residual_;
  Vector<S> kept_image_;
};

}  // namespace oamp::detail
