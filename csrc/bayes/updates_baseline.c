#define KERNEL_NAME bayes_baseline
#include "updates.h"
