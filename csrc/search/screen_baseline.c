#define KERNEL_NAME search_baseline
#include "screen.h"
