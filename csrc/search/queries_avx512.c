#include <math.h>

#include "search.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 16
#define KERNEL_NAME search_avx512

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx2,fma,bmi,bmi2"))), apply_to = function)
#include "queries.h"
#pragma clang attribute pop
#else
#pragma GCC target("avx512f,avx512bw,avx2,fma,bmi,bmi2")
#include "queries.h"
#endif
#endif
