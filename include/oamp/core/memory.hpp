#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <oamp/core/types.hpp>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace oamp::detail {

/// An uninitialised matrix. A large one asks for huge pages, which make its first touch several
/// times cheaper.
template <Number S, int Cols = Eigen::Dynamic>
Eigen::Matrix<S, Eigen::Dynamic, Cols> allocate(Index rows, Index cols) {
  Eigen::Matrix<S, Eigen::Dynamic, Cols> matrix(rows, cols);
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = std::size_t{1} << 21U;
  void* start = matrix.data();
  std::size_t bytes = static_cast<std::size_t>(matrix.size()) * sizeof(S);
  if (std::align(huge_page, huge_page, start, bytes) != nullptr) {
    madvise(start, bytes - bytes % huge_page, MADV_HUGEPAGE);
  }
#endif
  return matrix;
}

/// Gives `matrix` this size, and keeps its storage if it has it already.
template <Number S>
void ensure_size(Matrix<S>& matrix, Index rows, Index cols) {
  if (matrix.rows() != rows || matrix.cols() != cols) matrix = allocate<S>(rows, cols);
}

/// Owns a polymorphic object, and copies it with its `clone()`.
template <class T>
class Cloned {
 public:
  explicit Cloned(std::unique_ptr<T> object) : object_(std::move(object)) {}
  Cloned(const Cloned& other) : object_(other.object_->clone()) {}
  Cloned(Cloned&&) noexcept = default;
  Cloned& operator=(const Cloned& other) {
    if (this != &other) object_ = other.object_->clone();
    return *this;
  }
  Cloned& operator=(Cloned&&) noexcept = default;
  ~Cloned() = default;

  T* operator->() { return object_.get(); }
  const T* operator->() const { return object_.get(); }
  T& operator*() { return *object_; }
  const T& operator*() const { return *object_; }

 private:
  std::unique_ptr<T> object_;
};

}  // namespace oamp::detail
