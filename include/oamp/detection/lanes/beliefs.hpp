#pragma once

#include <concepts>
#include <cstddef>
#include <vector>

#include <oamp/detection/lanes/algebra.hpp>

namespace oamp::detail::mimo {

/// A Gaussian message about one symbol. Its variances are those of one real axis.
template <std::floating_point Real>
using SymbolEvidence = Evidence<Real, 2>;

/// What a method finds out about a group of problems.
template <std::floating_point Real>
struct Beliefs {
  struct Stream {
    SymbolEvidence<Real> prior;   ///< The Gaussian that stood for the prior in the first pass.
    SymbolEvidence<Real> linear;  ///< What that pass said, apart from this symbol's own prior.
    SymbolEvidence<Real> last;    ///< The same from the last pass.
  };

  std::vector<Stream> streams;
  /// log det(I + V G / noise) over the real unknowns, for the variances V of `Stream::prior`.
  Lanes<Real> log_determinant;
  /// The noise variance on each real axis that the methods are to assume.
  Lanes<Real> noise;

  /// Records the pass just made as the first.
  void keep_linear_pass(const Lanes<Real>& its_log_determinant) {
    for (Stream& stream : streams) stream.linear = stream.last;
    log_determinant = its_log_determinant;
  }

  /// Takes the lanes of `other` in which `score` is positive.
  void adopt(const Beliefs& other, const Lanes<Real>& score) {
    const auto take = [&](Lanes<Real>& mine, const Lanes<Real>& theirs) {
      take_where(score, mine, theirs);
    };
    take(log_determinant, other.log_determinant);
    take(noise, other.noise);
    for (std::size_t i = 0; i < streams.size(); ++i) {
      for (const auto message : {&Stream::prior, &Stream::linear, &Stream::last}) {
        for (std::size_t axis = 0; axis < 2; ++axis) {
          take((streams[i].*message).r[axis], (other.streams[i].*message).r[axis]);
          take((streams[i].*message).precision[axis], (other.streams[i].*message).precision[axis]);
        }
      }
    }
  }
};

}  // namespace oamp::detail::mimo
