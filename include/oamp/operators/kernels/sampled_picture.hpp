#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include <oamp/operators/kernels/picture_transform.hpp>

namespace oamp::detail {

/// The frequencies of a picture where a mask is true, column by column and not scaled.
template <Number S>
class SampledPicture {
 public:
  /// Entry `origin` of the mask stands for frequency (0, 0).
  SampledPicture(Basis basis, const Mask& mask, std::array<Index, 2> origin)
      : transform_(basis, {mask.rows(), mask.cols()}) {
    std::vector<Index> places;
    places.reserve(std::size_t(require_count("the number of true entries of mask", mask.count())));
    for (Index j = 0; j < mask.cols(); ++j) {
      for (Index i = 0; i < mask.rows(); ++i) {
        if (!mask(i, j)) continue;
        places.push_back(transform_.position((i + mask.rows() - origin[0]) % mask.rows(),
                                             (j + mask.cols() - origin[1]) % mask.cols()));
      }
    }
    places_ = std::make_shared<const std::vector<Index>>(std::move(places));
  }

  [[nodiscard]] Shape shape() const { return transform_.shape(); }
  [[nodiscard]] Index samples() const { return std::ssize(*places_); }

  /// `read` is that of `PictureTransform::forward`; `take(row, value)` gets each sample.
  template <class Read, std::invocable<Index, S> Take>
  void forward(const Read& read, const Take& take) {
    transform_.forward(read);
    for_each_sample([take](Index row, const S& value) { take(row, value); });
  }

  /// `give(row)` returns each sample; `write` is that of `PictureTransform::adjoint`.
  template <std::invocable<Index> Give, class Write>
  void adjoint(const Give& give, const Write& write) {
    transform_.clear();
    for_each_sample([give](Index row, S& value) { value = give(row); });
    transform_.adjoint(write);
  }

 private:
  template <std::invocable<Index, S&> Visit>
  void for_each_sample(const Visit& visit) {
    for_each_share(samples(), [&](Block block) {
      const Visit local = visit;  // a copy cannot alias the stores
      S* spectrum = transform_.spectrum().data();
      const Index* places = places_->data();
      for (Index i = block.offset; i < block.offset + block.size; ++i)
        local(i, spectrum[places[i]]);
    });
  }

  PictureTransform<S> transform_;
  std::shared_ptr<const std::vector<Index>> places_;
};

}  // namespace oamp::detail
