// Makes it a link error to mix files whose SIMD widths differ.
//
// The width sets the layout of `Lanes` and of all that holds one, and how Eigen aligns and frees
// its arrays, all under unchanged names. An ELF linker refuses a symbol that is thread-local in one
// file and not in another, so each of these is thread-local only from some width on. The error
// quotes its name. Nothing ever reads them.
#pragma once

#include <Eigen/Core>

#ifdef __ELF__
namespace oamp::detail {

[[gnu::used]] inline
#ifdef EIGEN_VECTORIZE
    thread_local
#endif
    char compile_all_files_with_or_all_without_simd = 0;

[[gnu::used]] inline
#ifdef EIGEN_VECTORIZE_AVX
    thread_local
#endif
    char compile_all_files_with_or_all_without_avx = 0;

[[gnu::used]] inline
#ifdef EIGEN_VECTORIZE_AVX512
    thread_local
#endif
    char compile_all_files_with_or_all_without_avx512 = 0;

}  // namespace oamp::detail
#endif
