#include <math.h>

#include "bayes.h"

#define KERNEL_NAME bayes_avx2
#define KERNEL_SOURCE "bayes/updates.h"
#include "with_avx2.h"
