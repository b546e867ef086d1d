#include "search.h"

enum { BLOCK_VALUES = 1 << 17, WIDEST_TILE = 64 }; /* a block stays in the second-level cache */

const search_kernel *kernel_for(const char *instruction_set) {
#ifdef __x86_64__
    if (!strcmp(instruction_set, "avx512") && __builtin_cpu_supports("avx512bw")) return &search_avx512;
    if (strcmp(instruction_set, "baseline")) return &search_avx2;
#endif
    (void)instruction_set;
    return &search_baseline;
}

bool batch_start(batch *batch, const char *instruction_set, float floor, size_t most_rows) {
    bool ok = true;
    batch->kernel = kernel_for(instruction_set);
    batch->block_rows = round_up(MIN(BLOCK_VALUES / batch->size + 1, most_rows), WIDEST_TILE);
    batch->query_codes = allocate(batch->count, batch->size * sizeof(uint32_t), &ok);
    batch->roundings = allocate(batch->count, sizeof(rounding), &ok);
    batch->block = allocate(batch->block_rows, (1 + batch->size) * sizeof(uint16_t), &ok);
    batch->rounded = allocate(batch->size + ROUNDED_PADDING, 8 * sizeof(uint16_t), &ok);
    if (!ok) return false;
    for (size_t i = 0; i < batch->count * batch->k; i++) batch->best[i] = (neighbour){floor, NO_ROW};
    batch->kernel->encode(batch);
    return true;
}

void batch_free(batch *batch) {
    free(batch->query_codes), free(batch->roundings), free(batch->block), free(batch->rounded);
}

void batch_scan(batch *batch, const int32_t *queries, int64_t n_queries, const int32_t *rows, int64_t n_rows) {
    const int64_t step = (int64_t)batch->block_rows;
    for (int64_t at = 0; at < n_rows; at += step)
        batch->kernel->scan(batch, queries, n_queries, rows + at, MIN(step, n_rows - at));
}

void batch_sort(batch *batch) {
    for (size_t query = 0; query < batch->count; query++) sort_heap(batch->best + query * batch->k, batch->k);
}
