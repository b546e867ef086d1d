/* Each item's strongest co-visitations, and the smoothing of vectors along them. */
#ifndef I2V_COVISITS_H
#define I2V_COVISITS_H

#include "common.h"

enum { MAX_COVISITS = 256 };

/* Row r's neighbours are neighbours[r * width ...], strongest first, up to the first share of 0. */
typedef struct {
    int32_t *neighbours;
    uint16_t *shares; /* of the row's total, in units of 1 / 65535 */
    float *totals;    /* by row */
    int64_t width;
} covisit_lists;

typedef struct {
    const int32_t *tokens;
    const int64_t *offsets;
    const uint8_t *baskets; /* by session, or NULL */
    const int64_t *times;   /* by event, or NULL: events more than max_span apart are no pair */
    int64_t n_sessions, max_span;
    const int32_t *rows;   /* by token; negative for none */
    const int64_t *counts; /* by token */
    int64_t n_tokens;
    float backward; /* the weight of an earlier event, beside 1 for a later one */
    int threads;
} covisit_corpus;

/* Fills the lists of as many tokens from `*token` on as one bounded pass allows, and moves it on.
   Weights are summed as integers, so the result does not depend on the threads. */
i2v_status count_covisits(const covisit_corpus *corpus, covisit_lists lists, int64_t *token);

/* For each of n lists: out = the mean of its neighbours' vectors, each times scales[neighbour],
   weighted by their shares. `out` is (n, dimension), and zero for an empty list. */
void mean_of_neighbours(covisit_lists lists, int64_t n, const float *vectors, const float *scales, int64_t dimension,
                        float *out, int threads);

#endif
