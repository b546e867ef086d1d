#include <math.h>

#include "search.h"

#define KERNEL_NAME search_avx2
#define KERNEL_SOURCE "search/screen.h"
#include "with_avx2.h"
