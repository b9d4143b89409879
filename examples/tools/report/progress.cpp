#include "report/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <utility>

namespace oamp::tools {

std::string progress_line(const std::string& label, double fraction, double elapsed_seconds) {
  constexpr std::size_t cells = 24;
  const double done = fraction > 0 ? std::min(fraction, 1.0) : 0;
  const auto filled = static_cast<std::size_t>(done * cells);
  std::ostringstream line;
  line << label << " [" << std::string(filled, '#') << std::string(cells - filled, '-') << "] "
       << std::setw(3) << static_cast<int>(100 * done) << '%';
  if (done == 0) return line.str();

  const long left = std::lround(std::min(elapsed_seconds * (1 - done) / done, 1e9));
  line << "  " << std::setfill('0');
  if (left >= 3600) {
    line << left / 3600 << "h " << std::setw(2) << left / 60 % 60 << 'm';
  } else if (left >= 60) {
    line << left / 60 << "m " << std::setw(2) << left % 60 << 's';
  } else {
    line << left << 's';
  }
  line << " left";
  return line.str();
}

ProgressBar::ProgressBar(std::string label, double total, bool visible)
    : label_(std::move(label)),
      total_(total),
      visible_(visible),
      terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (drawn_width_ > 0)
    std::cerr << '\r' << std::setw(static_cast<int>(drawn_width_)) << "" << '\r';
}

void ProgressBar::advance(double units) {
  const std::lock_guard lock(mutex_);
  done_ += units;
  draw();
}

void ProgressBar::update(double done) {
  const std::lock_guard lock(mutex_);
  done_ = done;
  draw();
}

void ProgressBar::draw() {
  const Clock::time_point now = Clock::now();
  if (!visible_ || now - last_drawn_ < std::chrono::milliseconds(terminal_ ? 100 : 10'000)) return;
  last_drawn_ = now;
  std::string line =
      progress_line(label_, done_ / total_, std::chrono::duration<double>(now - start_).count());
  if (terminal_) {
    drawn_width_ = std::max(drawn_width_, line.size());
    line.resize(drawn_width_, ' ');
    std::cerr << '\r' << line << std::flush;
  } else {
    std::cerr << line << '\n';
  }
}

}  // namespace oamp::tools
