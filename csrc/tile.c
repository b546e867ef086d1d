#include "tile.h"

static row_views create_views(size_t n, size_t width, bool *ok) {
    return (row_views){allocate(n, sizeof(float *), ok), allocate(n, width * sizeof(float), ok)};
}

bool scratch_create(tile_scratch *scratch, int dimension, int blocks, int max_sources, int n_negatives) {
    bool ok = true;
    scratch->shape = shape_of((size_t)dimension, (size_t)blocks);
    size_t stride = scratch->shape.stride, wide = scratch->shape.wide;
    size_t sources = (size_t)max_sources, outputs = (size_t)(TILE_TARGETS + n_negatives);
    size_t cells = (size_t)(TILE_INPUTS * n_negatives + TILE_PAIRS + 32); /* whole vectors are read past the last */
    scratch->sources = create_views(sources, stride, &ok);
    scratch->bags = create_views(TILE_INPUTS, wide, &ok);
    scratch->targets = create_views(TILE_TARGETS, wide, &ok);
    scratch->negatives = create_views((size_t)n_negatives, wide, &ok);
    scratch->input_gradients = allocate(TILE_INPUTS, wide * sizeof(float), &ok);
    scratch->gradients = allocate(4, wide * sizeof(float), &ok);
    scratch->bag_rows = allocate(sources, sizeof(float *), &ok);
    scratch->bag_weights = allocate(sources, sizeof(float), &ok);
    scratch->bag_ends = allocate(sources + 1, sizeof(int32_t), &ok);
    scratch->upcoming = allocate((sources + outputs * (size_t)blocks) * 2, sizeof(char *), &ok);
    scratch->scores = allocate(cells, sizeof(float), &ok);
    scratch->positive = allocate(cells, sizeof(float), &ok);
    scratch->negative = allocate(cells, sizeof(float), &ok);
    return ok;
}

void scratch_free(tile_scratch *scratch) {
    row_views views[] = {scratch->sources, scratch->bags, scratch->targets, scratch->negatives};
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) free(views[i].rows), free(views[i].copies);
    void *owned[] = {scratch->gradients,   scratch->bag_rows,        scratch->bag_ends,
                     scratch->bag_weights, scratch->input_gradients, scratch->upcoming,
                     scratch->scores,      scratch->positive,        scratch->negative};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(owned[i]);
}

void list_instruction_sets(instruction_set sets[MAX_INSTRUCTION_SETS]) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
        if (__builtin_cpu_supports("avx512f")) *sets++ = (instruction_set){"avx512", tile_kernel_avx512};
        *sets++ = (instruction_set){"avx2", tile_kernel_avx2};
    }
#endif
    *sets++ = (instruction_set){"baseline", tile_kernel_baseline};
    *sets = (instruction_set){NULL, NULL};
}
