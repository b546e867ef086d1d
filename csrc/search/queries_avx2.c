#include <math.h>

#include "search.h"

#define KERNEL_NAME search_avx2
#define KERNEL_SOURCE "search/queries.h"
#include "with_avx2.h"
