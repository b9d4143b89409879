#pragma once

#include <algorithm>
#include <chrono>
#include <oamp/convex/picture.hpp>
#include <utility>

#include "picture/picture.hpp"
#include "report/progress.hpp"

namespace oamp::tools {

template <Number S>
struct TimedRecovery : detail::ConvexResult<S> {
  double seconds = 0;
};

/// Recovers a picture under a progress bar. The time is counted from `start`.
template <Number S>
TimedRecovery<S> recover_picture(Operator<S> a, const Vector<S>& y, Shape shape,
                                 std::chrono::steady_clock::time_point start) {
  ProgressBar bar("recovering");
  double done = 0;
  auto result = detail::solve_picture<S>(
      std::move(a), y, Picture{shape}, {},
      [&](const Progress& now) { bar.update(done = std::max(done, picture_progress(now))); });
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {std::move(result), elapsed.count()};
}

}  // namespace oamp::tools
