/* The frozen sample of Bayesian skip-gram: for each row, the other rows that it is paired with.

   The sample is symmetric, so one list a row serves the item table and the context table. Any row's list can be made
   without the others': positives come from an index of the row's events, and negatives from a random permutation. */
#ifndef I2V_BAYES_SAMPLE_H
#define I2V_BAYES_SAMPLE_H

#include "common.h"

enum { WIDEST_WINDOW = 1000 };

typedef struct {
    int32_t row;
    float positive, negative; /* the weight of each label */
} pair;

typedef struct {
    const int32_t *tokens, *rows; /* rows is by token, and -1 skips it */
    const float *keep;            /* by token: the chance of surviving subsampling */
    const int64_t *offsets, *times;
    const uint8_t *baskets; /* this and times may be NULL */
    int64_t n_sessions, n_rows, max_span;
    int32_t window;
    uint64_t seed;
} pair_source;

/* Row r owns the slots [starts[r], starts[r + 1]). */
typedef struct {
    const int64_t *starts;
    int32_t *guide; /* the owner of every 2^shift-th slot */
    int shift;
} slot_owners;

typedef struct {
    pair_source source;
    int32_t *events; /* the rows of those that survived, with -1 around each session */
    int64_t *times;  /* beside events, or NULL */
    int64_t *places; /* grouped by row: 2 * a place in events, + 1 in a basket */
    int64_t *first;  /* (n_rows + 1) into places */
    /* There are side * side slots. A negative joins a slot to its image under a random permutation. */
    slot_owners owners;
    uint64_t side;
    uint32_t *shifts; /* (side, rounds): the permutation's random numbers, each below side */
    float negative_weight;
} pair_sampler;

/* All of these return false for want of memory. `sampler` starts as zeros, apart from its source. */
bool sampler_index(pair_sampler *sampler);
void sampler_free(pair_sampler *sampler);

/* The number and the total weight of the positives of each row in [first, end). */
void sampler_measure(const pair_sampler *sampler, int64_t first, int64_t end, int64_t *counts, double *weights,
                     int threads);

/* Once, after the starts of the slots and `side` are set. */
bool sampler_match(pair_sampler *sampler);

/* Writes the lists of n rows from `first` on, end to end. On entry, offsets (n + 1) leave room for each list; on
   return they delimit the lists. */
bool sampler_list(const pair_sampler *sampler, int64_t first, int64_t n, int64_t *offsets, pair *pairs, int threads);

#endif
