#pragma once

#include <algorithm>
#include <type_traits>

#include <oamp/core/errors.hpp>
#include <oamp/core/exponential.hpp>
#include <oamp/core/types.hpp>

namespace oamp::detail {

/// A vector that a denoiser can write the estimate for `In` to.
template <class Out, class In>
concept OutputFor = Dense<In> && Dense<Out> && std::same_as<ScalarOf<In>, ScalarOf<Out>> &&
                    std::constructible_from < VectorRef<ScalarOf<In>>,
        std::remove_reference_t<Out>
& > ;

/// Entries that an array kernel handles at once; its temporaries stay on the stack and in cache.
inline constexpr Index chunk_size = 256;

/// A kernel's temporary.
template <Number S>
using Chunk = Eigen::Array<S, Eigen::Dynamic, 1, 0, chunk_size, 1>;

template <Number S>
using ChunkIn = Eigen::Map<const Eigen::Array<S, Eigen::Dynamic, 1>>;
template <Number S>
using ChunkOut = Eigen::Map<Eigen::Array<S, Eigen::Dynamic, 1>>;

/// Checks a denoiser's arguments, and sums `kernel(r, out)` over chunks.
template <Number S, std::invocable<ChunkIn<S>, ChunkOut<S>> Kernel>
double sum_over_chunks(ConstVectorRef<S> r, double variance, VectorRef<S> out, Kernel kernel) {
  require_positive("variance", variance);
  require_size("the length of out", out.size(), r.size());
  double sum = 0;
  for (Index first = 0; first < r.size(); first += chunk_size) {
    const Index size = std::min(chunk_size, r.size() - first);
    sum += kernel(ChunkIn<S>(r.data() + first, size), ChunkOut<S>(out.data() + first, size));
  }
  return sum;
}

}  // namespace oamp::detail
