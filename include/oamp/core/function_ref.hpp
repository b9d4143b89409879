#pragma once

#include <concepts>
#include <type_traits>

namespace oamp {

template <class Signature>
class FunctionRef;

/// A borrowed callable, for parameters only. It never allocates, and lets a loop over a matrix be
/// compiled once for all the kernels that it calls.
template <class R, class... Args>
class FunctionRef<R(Args...)> {
 public:
  template <class F>
  requires(!std::same_as<F, FunctionRef> && std::is_invocable_r_v<R, const F&, Args...>)
      FunctionRef(const F& callable)
      : callable_(&callable), call_([](const void* erased, Args... args) -> R {
          return (*static_cast<const F*>(erased))(args...);
        }) {}

  R operator()(Args... args) const { return call_(callable_, args...); }

 private:
  const void* callable_;
  R (*call_)(const void*, Args...);
};

}  // namespace oamp
