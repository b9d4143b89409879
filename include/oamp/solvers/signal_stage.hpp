#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <vector>

#include <oamp/core/run.hpp>
#include <oamp/denoisers/divergence_free.hpp>
#include <oamp/denoisers/prior.hpp>
#include <oamp/operators/operator.hpp>
#include <oamp/solvers/decision_watch.hpp>
#include <oamp/solvers/options.hpp>

namespace oamp::detail {

/// The record of right-hand side k. `reset` makes one for each column of y.
template <std::ranges::random_access_range Records>
auto& column_of(Records& records, Index k) {
  if (records.empty()) throw std::logic_error("reset(y) must be called first");
  if (k < 0 || k >= std::ssize(records)) {
    reject("column must be from 0 to ", records.size() - 1, ", but is ", k);
  }
  return records[static_cast<std::size_t>(k)];
}

/// Runs `work(in, out)` on the listed columns only. They are gathered, unless they are all.
template <Number S>
void on_columns(const std::vector<Index>& columns, ConstMatrixRef<S> in, MatrixRef<S> out,
                FunctionRef<void(ConstMatrixRef<S>, MatrixRef<S>)> work) {
  const auto count = static_cast<Index>(columns.size());
  if (count == in.cols()) return work(in, out);
  if (count == 0) return;
  Matrix<S> gathered(in.rows(), count);
  Matrix<S> results(out.rows(), count);
  Index next = 0;
  for (const Index k : columns) gathered.col(next++) = in.col(k);
  work(gathered, results);
  next = 0;
  for (const Index k : columns) out.col(k) = results.col(next++);
}

/// The half of an iteration that all solvers share: r = s + A^H u, the denoiser, and the record of
/// each right-hand side. Sums over entries are taken block by block and merged in one place.
template <Number S>
class SignalStage {
 public:
  /// Denoises a block: (column, r, variance, out, offset) to the summed slope.
  using Denoise = FunctionRef<double(Index, ConstVectorRef<S>, double, VectorRef<S>, Index)>;

  /// Means over the entries of one column, from its last pass.
  struct alignas(64) Means {
    double slope = 0;
    double movement = 0;  ///< |estimate - previous estimate|^2
    double power = 0;     ///< |estimate|^2
    CorrectionMoments moments;
  };

  struct Column {
    Report report;
    Means means{};
    double change = infinity;
    bool frozen = false;
    DecisionWatch decisions{};
  };

  /// `separable` denoisers are called on blocks; `moments` asks for `Means::moments`.
  SignalStage(bool separable, bool moments) : separable_(separable), moments_(moments) {}

  /// Starts `count` columns of `size` entries at the prior mean.
  void reset(Index size, Index count, const PriorMoments& prior) {
    for (Matrix<S>* values : {&message_, &input_, &estimate_}) {
      ensure_size(*values, size, count);
      for_each_share(values->size(), [&](Block block) {
        std::fill_n(values->data() + block.offset, block.size, in_field<S>(prior.mean));
      });
    }
    workers_ = available_workers();
    previous_.resize(separable_ ? block_size : size, separable_ ? workers_ : 1);
    shares_.resize(static_cast<std::size_t>(workers_));
    columns_.assign(static_cast<std::size_t>(count), Column{.report = {.mse = prior.variance}});
    active_.resize(static_cast<std::size_t>(count));
    std::iota(active_.begin(), active_.end(), Index{0});
    steps_ = 0;
  }

  [[nodiscard]] int workers() const { return workers_; }
  [[nodiscard]] const std::vector<Index>& active() const { return active_; }
  [[nodiscard]] Column& column(Index k) { return column_of(columns_, k); }
  [[nodiscard]] const Column& column(Index k) const { return column_of(columns_, k); }
  [[nodiscard]] Matrix<S>& message() { return message_; }
  [[nodiscard]] const Matrix<S>& message() const { return message_; }
  [[nodiscard]] const Matrix<S>& input() const { return input_; }
  [[nodiscard]] const Matrix<S>& estimate() const { return estimate_; }

  /// Whether x holds symbols, so that a column is done once its decisions have settled.
  void expect_symbols(bool symbols) { symbols_ = symbols; }

  /// Counts a step; false if there is nothing left to do.
  bool begin_step() {
    if (columns_.empty()) throw std::logic_error("reset(y) must be called before step()");
    ++steps_;
    return !active_.empty();
  }

  /// Visits the active columns, on up to `workers` threads.
  void for_each_column(int workers, FunctionRef<void(Index, int)> visit) const {
    const auto count = static_cast<Index>(active_.size());
    workers = std::min(workers, workers_for(count * message_.rows(), vector_grain));
    for_each_block(count, 1, count > 1 ? workers : 1, [&](Block block) {
      visit(active_[static_cast<std::size_t>(block.offset)], block.worker);
    });
  }

  /// r = s + A^H u, and the estimate from r and `report.input_variance`. Returns true if the same
  /// pass over A also filled `images` with A estimate and, if it has two columns, A r.
  bool pass(Operator<S>& op, const Matrix<S>& u, Matrix<S>& images, Denoise denoise) {
    const auto kernel = [&](Block block) {
      denoise_into(shares_[worker_index(block)], 0, block, denoise);
    };
    if (separable_ && u.cols() == 1) {
      std::fill(shares_.begin(), shares_.end(), Means{});
      if (op.sweep({u.data(), message_.data(), input_.data(), estimate_.data(),
                    Matrix<S>::Map(images.data(), images.rows(), images.cols()), kernel,
                    workers_})) {
        merge(0, shares_.begin(), shares_.end());
        return true;
      }
    }
    on_columns<S>(active_, u, input_,
                  [&](ConstMatrixRef<S> in, MatrixRef<S> out) { op.apply_adjoint(in, out); });
    const bool by_column = separable_ && active_.size() > 1;
    for_each_column(by_column ? workers_ : 1, [&](Index k, int worker) {
      const int workers = separable_ && !by_column ? entry_workers() : 1;
      const auto shares = shares_.begin() + worker;
      std::fill_n(shares, workers, Means{});
      for_each_block(input_.rows(), previous_.rows(), workers, [&](Block block) {
        part(input_, k, block) += part(message_, k, block);
        denoise_into(shares[block.worker], k, {block.offset, block.size, worker + block.worker},
                     denoise);
      });
      merge(k, shares, shares + workers);
    });
    return false;
  }

  /// s = damping (weights of the estimate and r) + (1 - damping) s.
  void update_message(Index k, const MessageWeights& weights, double damping) {
    const auto of_estimate = static_cast<RealOf<S>>(damping * weights.of_estimate);
    const auto of_input = static_cast<RealOf<S>>(damping * weights.of_input);
    const auto of_old = static_cast<RealOf<S>>(1 - damping);
    for_each_block(input_.rows(), 8 * block_size, entry_workers(), [&](Block block) {
      auto message = part(message_, k, block);
      message = of_estimate * part(estimate_, k, block) + of_input * part(input_, k, block) +
                of_old * message;
    });
  }

  /// The error of column k's estimate: its mean posterior variance, or else Stein's unbiased risk
  /// estimate, which cannot be below slope^2 tau^2.
  [[nodiscard]] double estimated_mse(Index k, bool posterior_mean) const {
    const double variance = column(k).report.input_variance;
    const Means& means = column(k).means;
    if (posterior_mean) return means.slope * variance;
    return std::max(means.moments.correction + (2 * means.slope - 1) * variance,
                    square(means.slope) * variance);
  }

  /// Records column k's step. `jitter` is the variance that rounding puts into r.
  void conclude(Index k, double mse, double jitter, bool settled) {
    Column& record = column(k);
    record.report.iterations = steps_;
    if (!std::isfinite(mse + record.means.power + record.means.slope)) {
      estimate_.col(k).setZero();
      input_.col(k).setZero();
      return freeze(k, Status::diverged);
    }
    record.report.mse = mse;
    const double movement = record.means.movement - jitter - rounding_noise<S> * record.means.power;
    record.change = !settled ? infinity : movement > 0 ? movement / mse : 0;
    if (symbols_ && record.decisions.settled(record.report.input_variance, movement, mse)) {
      record.change = 0;
    }
  }

  /// Ends column k, at the next `retire`.
  void freeze(Index k, Status status) {
    Column& record = column(k);
    record.frozen = true;
    record.report.status = status;
    if (status == Status::diverged) record.report.mse = infinity;
  }

  void retire() {
    std::erase_if(active_, [&](Index k) { return column(k).frozen; });
  }

  void freeze_converged(double tolerance) {
    for (const Index k : active_) {
      if (column(k).change < tolerance) freeze(k, Status::converged);
    }
    retire();
  }

  [[nodiscard]] Progress progress() const {
    Progress progress{.iteration = steps_, .change = 0};
    for (const Column& record : columns_) {
      progress.mse += record.report.mse / static_cast<double>(columns_.size());
      if (!record.frozen) progress.change = std::max(progress.change, record.change);
      progress.diverged |= active_.empty() && record.report.status == Status::diverged;
    }
    return progress;
  }

  /// `status` goes to the columns that have not ended by themselves.
  [[nodiscard]] Result<Matrix<S>> result(Status status) const {
    std::vector<Report> reports;
    for (const Column& record : columns_) {
      reports.push_back(record.report);
      if (!record.frozen) reports.back().status = status;
    }
    const Report summary = summarise(reports);
    return {summary, copy_of(estimate_), copy_of(input_), std::move(reports)};
  }

 private:
  static constexpr Index block_size = Sweep<S>::max_block;

  static std::size_t worker_index(Block block) { return static_cast<std::size_t>(block.worker); }

  static auto part(Matrix<S>& values, Index k, Block block) {
    return reals(&values(block.offset, k), block.size);
  }

  static Matrix<S> copy_of(const Matrix<S>& values) {
    Matrix<S> copy = allocate<S>(values.rows(), values.cols());
    for_each_share(values.size(), [&](Block block) {
      std::copy_n(values.data() + block.offset, block.size, copy.data() + block.offset);
    });
    return copy;
  }

  [[nodiscard]] int entry_workers() const {
    return std::min(workers_, workers_for(input_.rows(), vector_grain));
  }

  void denoise_into(Means& sums, Index k, Block block, Denoise denoise) {
    const auto r = Vector<S>::Map(&input_(block.offset, k), block.size);
    auto estimate = Vector<S>::Map(&estimate_(block.offset, k), block.size);
    const auto now = part(estimate_, k, block);
    auto before = part(previous_, block.worker, {0, block.size});
    before = now;
    sums.slope += denoise(k, r, column(k).report.input_variance, estimate, block.offset);
    sums.movement += sum_of_squares(now - before);
    sums.power += sum_of_squares(now);
    if (moments_) sums.moments.template add<S>(r, estimate);
  }

  using ShareIterator = typename std::vector<Means>::iterator;

  void merge(Index k, ShareIterator first, ShareIterator last) {
    const double weight = ratio(1, input_.rows());
    Means means;
    for (; first != last; ++first) {
      means.slope += weight * first->slope;
      means.movement += weight * first->movement;
      means.power += weight * first->power;
      means.moments.correction += weight * first->moments.correction;
      means.moments.cross += weight * first->moments.cross;
      means.moments.input += weight * first->moments.input;
    }
    column(k).means = means;
  }

  bool separable_;
  bool moments_;
  bool symbols_ = false;
  int workers_ = 1;
  int steps_ = 0;
  Matrix<S> message_;   // s
  Matrix<S> input_;     // r
  Matrix<S> estimate_;  // eta(r)
  Matrix<S> previous_;  // each thread's block of the last estimate
  std::vector<Means> shares_;
  std::vector<Column> columns_;
  std::vector<Index> active_;
};

}  // namespace oamp::detail
