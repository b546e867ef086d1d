#include "covisits.h"
#include "parallel.h"
#include "vector.h"

typedef struct {
    covisit_lists lists;
    int64_t n_lists, dimension;
    const float *vectors, *scales;
    float *out;
    int threads;
} smoothing;

static void smooth_part(void *context, int thread) {
    const smoothing task = *(smoothing *)context;
    const int64_t width = task.lists.width, dimension = task.dimension;
    const int64_t end = part_start(task.n_lists, thread + 1, task.threads);
    for (int64_t row = part_start(task.n_lists, thread, task.threads); row < end; row++) {
        const int32_t *neighbours = task.lists.neighbours + row * width;
        const uint16_t *shares = task.lists.shares + row * width;
        float *mean = memset(task.out + row * dimension, 0, (size_t)dimension * sizeof(float)), total = 0;
        int64_t n = 0;
        for (; n < width && shares[n]; n++) {
            total += shares[n];
            __builtin_prefetch(&task.scales[neighbours[n]]);
            __builtin_prefetch(task.vectors + neighbours[n] * dimension);
        }
        for (int64_t i = 0; i < n; i++) {
            for (int64_t at = 0; i + 2 < n && at < dimension; at += CACHE_LINE / sizeof(float))
                __builtin_prefetch(task.vectors + neighbours[i + 2] * dimension + at);
            add_scaled(mean, mean, shares[i] / total * task.scales[neighbours[i]],
                       task.vectors + neighbours[i] * dimension, (size_t)dimension);
        }
    }
}

void mean_of_neighbours(covisit_lists lists, int64_t n, const float *vectors, const float *scales, int64_t dimension,
                        float *out, int threads) {
    smoothing task = {lists, n, dimension, vectors, scales, out, (int)MIN(threads, 1 + n / 1024)};
    run_parallel(task.threads, smooth_part, &task);
}
