#include <math.h>

#include "bayes.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
#define KERNEL_NAME bayes_avx2

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,bmi,bmi2"))), apply_to = function)
#include "updates.h"
#pragma clang attribute pop
#else
#pragma GCC target("avx2,fma,bmi,bmi2")
#include "updates.h"
#endif
#endif
