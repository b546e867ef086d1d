/* Compiles the header that KERNEL_SOURCE names for AVX2, whatever the compiler's own target. */
#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,bmi,bmi2,prfchw"))), apply_to = function)
#include KERNEL_SOURCE
#pragma clang attribute pop
#else
#pragma GCC target("avx2,fma,bmi,bmi2,prfchw")
#include KERNEL_SOURCE
#endif
#endif
