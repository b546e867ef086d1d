/* A tile: a few input vectors, the output rows that each should or should not predict, and negatives that all share.

       S = In . Out^T     G = positive - (positive + negative) * sigmoid(S)     In += G . Out     Out += G^T . In

   The kernel sees only row pointers and weights. What they mean is the planner's business. */
#ifndef I2V_TILE_H
#define I2V_TILE_H

#include "common.h"

enum { TILE_INPUTS = 16, TILE_TARGETS = 64, TILE_NEGATIVES = 128, TILE_PAIRS = TILE_INPUTS * TILE_TARGETS };

#define ADAGRAD_FLOOR 1e-4f

typedef struct {
    float *values;
    float *squares; /* Adagrad's sum of mean squared gradients; NULL under SGD */
    float rate;     /* 0 leaves the row unwritten */
    float decay;    /* this times the row is taken from its gradient */
} tile_row;

/* Block `bag % blocks` of input `bag / blocks` gains forward * source; the source gains backward * its gradient. */
typedef struct {
    int32_t source, bag;
    float forward, backward;
} bag_term;

typedef struct {
    uint8_t input, target;
    float positive, negative; /* the weights of the two labels */
} tile_pair;

typedef struct {
    int n_inputs, n_sources, n_terms, n_targets, n_pairs;
    int n_negatives;  /* a multiple of 4 */
    int n_fresh;      /* the first negatives, which no recent tile has brought into the cache */
    tile_row *sources;
    bag_term *terms;  /* in order of bag; with none, input i is source i */
    float noise[TILE_INPUTS]; /* each shared negative's weight for each input */
    tile_row targets[TILE_TARGETS], negatives[TILE_NEGATIVES];
    tile_pair pairs[TILE_PAIRS + 1]; /* each (input, target) at most once */
} tile;

typedef struct {
    const float *row;
    float weight;
} weighted_row;

/* One thread's copies of a tile's rows, padded with zeros to whole cache lines. */
typedef struct {
    size_t dimension, blocks; /* a source has `dimension` floats, an input or output `blocks` times as many */
    size_t stride, wide;      /* the same two widths after padding */
    bool wants_loss;
    float *sources, *inputs, *targets, *negatives, *input_gradients, *gradients;
    weighted_row *bag_rows;
    int32_t *bag_ends;
    const char **upcoming;
    /* inputs x negatives, then the pairs */
    float *scores, *positive, *negative;
    weighted_row by_input[TILE_INPUTS][TILE_TARGETS + 1], by_target[TILE_TARGETS][TILE_INPUTS + 1];
} tile_scratch;

bool scratch_create(tile_scratch *scratch, int dimension, int blocks, int max_sources, int max_terms);
void scratch_free(tile_scratch *scratch);

/* Takes one step on `now`, while fetching the rows of `next` (which may be NULL). Returns the loss before the step. */
typedef double (*tile_kernel)(const tile *now, const tile *next, tile_scratch *scratch);

/* The instruction sets that this build and processor have, fastest first. The list ends with a NULL name. */
typedef struct {
    const char *name;
    tile_kernel kernel;
} instruction_set;

enum { MAX_INSTRUCTION_SETS = 4, PREFETCH_BYTES = 4 * CACHE_LINE };

void list_instruction_sets(instruction_set sets[MAX_INSTRUCTION_SETS]);

double tile_kernel_avx512(const tile *, const tile *, tile_scratch *);
double tile_kernel_avx2(const tile *, const tile *, tile_scratch *);
double tile_kernel_baseline(const tile *, const tile *, tile_scratch *);

#endif
