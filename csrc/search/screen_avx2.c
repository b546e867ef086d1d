#include <math.h>

#include "search.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
#define KERNEL_NAME search_avx2

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,bmi,bmi2"))), apply_to = function)
#include "screen.h"
#pragma clang attribute pop
#else
#pragma GCC target("avx2,fma,bmi,bmi2")
#include "screen.h"
#endif
#endif
