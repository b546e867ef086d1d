/* Both models' inner loops, compiled once for each instruction set. */
#include <math.h>

#include "rows.h"

#include "matrices.h"
#include "paragraph.h"
#include "sweep.h"

const bayes_kernel KERNEL_NAME = {update_row, infer};
