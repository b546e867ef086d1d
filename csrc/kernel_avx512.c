#include "tile.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 16
#define KERNEL_NAME tile_kernel_avx512

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx2,fma,bmi,bmi2,prfchw"))), apply_to = function)
#include "kernel.h"
#pragma clang attribute pop
#else
#pragma GCC target("avx512f,avx2,fma,bmi,bmi2,prfchw")
#include "kernel.h"
#endif
#endif
