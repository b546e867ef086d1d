#include "tile.h"

bool scratch_create(tile_scratch *scratch, int dimension, int blocks, int max_sources, int max_terms) {
    bool ok = true;
    size_t stride = round_up((size_t)dimension, CACHE_LINE / sizeof(float)), wide = stride * (size_t)blocks;
    size_t sources = (size_t)MAX(max_sources, TILE_INPUTS), outputs = TILE_TARGETS + TILE_NEGATIVES;
    size_t cells = TILE_INPUTS * TILE_NEGATIVES + TILE_PAIRS + 32; /* whole vectors are read past the last */
    size_t pieces = stride * sizeof(float) / PREFETCH_BYTES + 2;
    scratch->dimension = (size_t)dimension, scratch->blocks = (size_t)blocks;
    scratch->stride = stride, scratch->wide = wide;
    scratch->sources = allocate(sources, stride * sizeof(float), &ok);
    scratch->inputs = allocate(TILE_INPUTS, wide * sizeof(float), &ok);
    scratch->targets = allocate(TILE_TARGETS, wide * sizeof(float), &ok);
    scratch->negatives = allocate(TILE_NEGATIVES, wide * sizeof(float), &ok);
    scratch->input_gradients = allocate(TILE_INPUTS, wide * sizeof(float), &ok);
    scratch->gradients = allocate(TILE_INPUTS, wide * sizeof(float), &ok);
    scratch->bag_rows = allocate((size_t)max_terms + sources, sizeof(weighted_row), &ok);
    scratch->bag_ends = allocate(sources + 1, sizeof(int32_t), &ok);
    scratch->upcoming = allocate((sources + outputs * (size_t)blocks) * pieces, sizeof(char *), &ok);
    scratch->scores = allocate(cells, sizeof(float), &ok);
    scratch->positive = allocate(cells, sizeof(float), &ok);
    scratch->negative = allocate(cells, sizeof(float), &ok);
    return ok;
}

void scratch_free(tile_scratch *scratch) {
    void *owned[] = {scratch->sources,   scratch->inputs,   scratch->targets,  scratch->negatives,
                     scratch->gradients, scratch->bag_rows, scratch->bag_ends, scratch->input_gradients,
                     scratch->upcoming,  scratch->scores,   scratch->positive, scratch->negative};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(owned[i]);
}

void list_instruction_sets(instruction_set sets[MAX_INSTRUCTION_SETS]) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        if (__builtin_cpu_supports("avx512f")) *sets++ = (instruction_set){"avx512", tile_kernel_avx512};
        *sets++ = (instruction_set){"avx2", tile_kernel_avx2};
    }
#endif
    *sets++ = (instruction_set){"baseline", tile_kernel_baseline};
    *sets = (instruction_set){NULL, NULL};
}
