/* What one core can do at best: arithmetic, and updates of random rows that miss the caches.

       cc -O3 -march=native bench/limits.c -o limits && ./limits */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
typedef float vector __attribute__((vector_size(4 * LANES)));

enum { CHAINS = 12, STEPS = 100000000, ROW_BYTES = 512, ROW_BITS = 22, UPDATES = 10000000, TRIES = 3 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double flops(void) {
    static volatile float opaque = 0.5f;
    const vector factor = (vector){0} + opaque;
    vector sums[CHAINS];
    for (int i = 0; i < CHAINS; i++) sums[i] = factor + (float)i;
    const double start = now();
    for (int step = 0; step < STEPS; step++)
        for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * factor + factor;
    for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
    for (int lane = 0; lane < LANES; lane++) opaque = sums[0][lane] / (2 * CHAINS);
    return 2.0 * LANES * CHAINS * STEPS / (now() - start);
}

static char *row_at(char *table, uint64_t index) {
    uint64_t bits = index * UINT64_C(0x9E3779B97F4A7C15);
    return table + ((bits ^ bits >> 29) * UINT64_C(0xBF58476D1CE4E5B9) >> (64 - ROW_BITS)) * ROW_BYTES;
}

/* Each row is asked for `ahead` rows before it is changed. */
static double rows_a_second(char *table, uint64_t ahead) {
    const double start = now();
    for (uint64_t i = 0; i < UPDATES; i++) {
        for (int at = 0; at < ROW_BYTES; at += 64) __builtin_prefetch(row_at(table, i + ahead) + at, 1);
        vector *row = (vector *)row_at(table, i);
        for (size_t v = 0; v < ROW_BYTES / sizeof *row; v++) row[v] += 1;
    }
    return UPDATES / (now() - start);
}

int main(void) {
    const size_t bytes = (size_t)ROW_BYTES << ROW_BITS;
    char *table = aligned_alloc(2 << 20, bytes);
    if (!table) return perror("the table"), 1;
#ifdef MADV_HUGEPAGE
    madvise(table, bytes, MADV_HUGEPAGE);
#endif
    memset(table, 0, bytes);
    double most_flops = 0, most_rows = 0, found;
    for (int i = 0; i < TRIES; i++) {
        if ((found = flops()) > most_flops) most_flops = found;
        if ((found = rows_a_second(table, (uint64_t)8 << i)) > most_rows) most_rows = found;
    }
    printf("%.0f GFLOP/s, %.1fM random rows of %d bytes a second\n", most_flops / 1e9, most_rows / 1e6, ROW_BYTES);
}
