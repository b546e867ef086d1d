/* A tile: a few input vectors, the output rows that each should or should not predict, and negatives that all share.

       S = In . Out^T     G = positive - (positive + negative) * sigmoid(S)     In += G . Out     Out += G^T . In

   The kernel sees only row pointers and weights. What they mean is the planner's business. */
#ifndef I2V_TILE_H
#define I2V_TILE_H

#include "common.h"

enum { TILE_INPUTS = 32, TILE_TARGETS = 64, TILE_NEGATIVES = 64, TILE_PAIRS = TILE_INPUTS * TILE_TARGETS };

#define ADAGRAD_FLOOR 1e-4f

/* SGD's step shrinks by 1 / sqrt(1 + STEP_GUARD * |step|^2), without which a row that many inputs share diverges.
   A stronger guard learns more slowly than gensim at its default rate; a weaker one loses recall at high rates. */
#define STEP_GUARD 0.25f

typedef struct {
    float *values;
    float *squares; /* Adagrad's sum of mean squared gradients; NULL under SGD */
    float rate;     /* 0 leaves the row unwritten */
    float decay;    /* this times the row is taken from its gradient */
} tile_row;

/* The multiple of its gradient that a row of `width` numbers moves by. `length` is |gradient|^2. */
INLINE float step_size(const tile_row *row, float length, size_t width) {
    const float divisor = row->squares ? (*row->squares += length * (1.0f / (float)width)) + ADAGRAD_FLOOR
                                       : 1 + STEP_GUARD * row->rate * row->rate * length;
    return row->rate / __builtin_sqrtf(divisor);
}

/* Block `bag % blocks` of input `bag / blocks` gains forward * source; the source gains backward * its gradient. */
typedef struct {
    int32_t source, bag;
    float forward, backward;
} bag_term;

/* The weights of an input's two labels for an output. */
typedef struct {
    float positive, negative;
} pair_weights;

typedef struct {
    int n_inputs, n_sources, n_terms, n_targets;
    int n_negatives; /* a multiple of 4 */
    int n_fresh;     /* the first negatives, which no recent tile has brought into the cache */
    tile_row *sources;
    bag_term *terms;          /* in order of bag; with none, input i is source i */
    float noise[TILE_INPUTS]; /* each shared negative's weight for each input */
    tile_row targets[TILE_TARGETS], negatives[TILE_NEGATIVES];
    /* Which cells of `weights` are pairs: bit t of targets_of[i]. The rest are zero. */
    uint64_t targets_of[TILE_INPUTS];
    pair_weights weights[TILE_INPUTS * TILE_TARGETS];
} tile;

typedef struct {
    size_t dimension, blocks; /* a source has `dimension` floats, an input or output `blocks` times as many */
    size_t stride, wide;      /* the same two widths, with each block padded to whole cache lines */
} tile_shape;

INLINE tile_shape shape_of(size_t dimension, size_t blocks) {
    size_t stride = round_up(dimension, CACHE_LINE / sizeof(float));
    return (tile_shape){dimension, blocks, stride, stride * blocks};
}

/* Where the kernel reads some rows: in their table, or in `copies`. */
typedef struct {
    const float **rows;
    float *copies;
} row_views;

/* One thread's working memory. */
typedef struct {
    tile_shape shape;
    bool wants_loss;
    row_views sources, bags, targets, negatives;
    float *input_gradients, *gradients; /* of each input, and of four other rows */
    const float **bag_rows;
    float *bag_weights;
    int32_t *bag_ends;
    const char **upcoming;
    /* inputs x negatives, then the pairs */
    float *scores, *positive, *negative;
    uint16_t pairs[TILE_PAIRS + 8];   /* their cells */
    uint32_t inputs_of[TILE_TARGETS]; /* targets_of, transposed */
    float pair_gradients[TILE_INPUTS * TILE_TARGETS];
} tile_scratch;

/* A tile has at most `max_sources` sources, and as many terms. */
bool scratch_create(tile_scratch *scratch, int dimension, int blocks, int max_sources, int n_negatives);
void scratch_free(tile_scratch *scratch);

/* Takes one step on `now` and zeroes its weights, while fetching the rows of `next` (which may be NULL).
   Returns the loss before the step. */
typedef double (*tile_kernel)(tile *now, const tile *next, tile_scratch *scratch);

/* The instruction sets that this build and processor have, fastest first. The list ends with a NULL name. */
typedef struct {
    const char *name;
    tile_kernel kernel;
} instruction_set;

enum { MAX_INSTRUCTION_SETS = 4 };

void list_instruction_sets(instruction_set sets[MAX_INSTRUCTION_SETS]);

double tile_kernel_avx512(tile *, const tile *, tile_scratch *);
double tile_kernel_avx2(tile *, const tile *, tile_scratch *);
double tile_kernel_baseline(tile *, const tile *, tile_scratch *);

#endif
