#define KERNEL_NAME tile_kernel_baseline
#include "kernel.h"
