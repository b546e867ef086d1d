#define KERNEL_NAME search_baseline
#include "queries.h"
