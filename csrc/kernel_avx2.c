#include "tile.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
#define KERNEL_NAME tile_kernel_avx2

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,bmi,bmi2,prfchw"))), apply_to = function)
#include "kernel.h"
#pragma clang attribute pop
#else
#pragma GCC target("avx2,fma,bmi,bmi2,prfchw")
#include "kernel.h"
#endif
#endif
