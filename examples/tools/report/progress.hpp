#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <string>

namespace oamp::tools {

/// "label [#####-----]  50%  1m 05s left", for a job `fraction` done after `elapsed_seconds`.
std::string progress_line(const std::string& label, double fraction, double elapsed_seconds);

/// Progress on standard error. A terminal gets one line, redrawn in place and erased at the end;
/// a log gets a new line every ten seconds. Any thread may report.
class ProgressBar {
 public:
  /// A job of `total` units of work. A bar that is not `visible` prints nothing.
  explicit ProgressBar(std::string label, double total = 1, bool visible = true);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Another `units` of work are done.
  void advance(double units = 1);
  /// `done` units are done in all.
  void update(double done);

 private:
  using Clock = std::chrono::steady_clock;

  void draw();

  std::string label_;
  double total_;
  bool visible_;
  bool terminal_;
  double done_ = 0;
  std::size_t drawn_width_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_drawn_ = start_;
  std::mutex mutex_;
};

}  // namespace oamp::tools
