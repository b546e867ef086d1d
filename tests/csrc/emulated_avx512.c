/* The 16-lane kernel on a processor without AVX-512: SIMDe stands in for the
 * intrinsics. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define LANES 16
#define KERNEL_NAME tile_kernel_avx512
#include "kernel.h"
