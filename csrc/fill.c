/* Random starting vectors. */
#include "parallel.h"
#include "random.h"
#include "train.h"

enum { VALUES_PER_THREAD = 1 << 18 };

typedef struct {
    float *values;
    int64_t first, n;
    float scale;
    uint64_t seed;
    int threads;
} filling;

static void fill_part(void *context, int thread) {
    const filling task = *(filling *)context;
    const int64_t end = part_start(task.n, thread + 1, task.threads);
    for (int64_t i = part_start(task.n, thread, task.threads); i < end; i++)
        task.values[i] =
            (float)(int32_t)(random_at(task.seed, (uint64_t)(task.first + i)) >> 32) * (0x1p-31f * task.scale);
}

void fill_uniform(float *values, int64_t first, int64_t n, float scale, uint64_t seed, int threads) {
    filling task = {values, first, n, scale, scramble(seed), (int)MIN(threads, 1 + n / VALUES_PER_THREAD)};
    run_parallel(task.threads, fill_part, &task);
}
