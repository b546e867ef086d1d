#include "tile.h"

#define KERNEL_NAME tile_kernel_avx2
#define KERNEL_SOURCE "kernel.h"
#include "with_avx2.h"
