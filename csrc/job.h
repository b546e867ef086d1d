/* Everything that training reads: borrowed arrays and settings. The caller has checked all sizes and bounds. */
#ifndef I2V_JOB_H
#define I2V_JOB_H

#include "alias.h"
#include "tile.h"

typedef enum { TABLE_INPUT, TABLE_OUTPUT, TABLE_TREE, TABLE_TAG, N_TABLES } table_id;

typedef struct {
    float *values;      /* (n_rows, width) */
    float *squares;     /* (n_rows) under Adagrad, or NULL */
    const float *locks; /* (n_locks) or NULL: row r learns at locks[r % n_locks] times the rate */
    int64_t n_rows, n_locks, width;
    bool frozen;
} row_table;

INLINE void prefetch_row(const float *values, int64_t width) {
    for (int64_t at = 0; at < width; at += CACHE_LINE / sizeof(float)) __builtin_prefetch(values + at, 1);
}

/* A row of any table. */
typedef uint64_t row_key;
INLINE row_key key_of(table_id table, int64_t row) { return (uint64_t)row * N_TABLES + table; }
INLINE table_id table_of(row_key key) { return (table_id)(key % N_TABLES); }
INLINE int64_t row_of(row_key key) { return (int64_t)(key / N_TABLES); }

typedef struct {
    int32_t row;   /* negative: not in the vocabulary */
    uint32_t keep; /* an event survives subsampling if 32 random bits are at most this */
} token_rule;

/* A list of numbers for each session or row. With NULL offsets there are none. */
typedef struct {
    const int64_t *offsets;
    const int32_t *values;
} ragged;

typedef float (*blas_dot)(int *, float *, int *, float *, int *);
typedef void (*blas_axpy)(int *, float *, float *, int *, float *, int *);

/* How the events in a window make an input. */
typedef enum { WINDOW_NONE, WINDOW_SKIP_GRAM, WINDOW_MEAN, WINDOW_SUM, WINDOW_CONCAT } window_model;

typedef struct {
    const int32_t *tokens;   /* (n_events) */
    const int64_t *offsets;  /* (n_sessions + 1) */
    const token_rule *rules; /* by token */
    int64_t n_events, n_sessions;
    const int64_t *times; /* by event, or NULL: events more than max_span apart are no pair */
    int64_t max_span;
    const uint8_t *baskets; /* by session, or NULL */
    ragged tags;            /* by session: rows of TABLE_TAG */
    ragged purchases;       /* by session: rows of TABLE_OUTPUT that each of its events predicts */

    row_table tables[N_TABLES];
    uint8_t *met; /* by row, or NULL: set once the row has been trained with a different one */

    const alias_cell *noise;
    int64_t n_noise;
    const int32_t *categories;       /* by row, or NULL; negative for none */
    const int64_t *category_offsets; /* each category's cells */
    const alias_cell *category_noise;
    ragged paths; /* by row, for hierarchical softmax: 2 * node + branch */

    /* Content, with skip-gram. Of the events that use it, half leave out the item's own row. */
    ragged features;              /* by row: rows of TABLE_TAG, at most max_tags */
    const float *feature_weights; /* beside features.values; 0 leaves one out */
    float content_chance;

    window_model model;
    bool tags_predict; /* each tag predicts each event (PV-DBOW); otherwise tags join the window's input */
    bool shrink_windows, forward_only, wants_loss;
    bool skip_repeats; /* an item and itself are no pair */
    int32_t dimension, window, negative;
    int32_t reach;                 /* the window, or less if no session is that long */
    int32_t max_tags, padding_row; /* concatenation has exactly max_tags tags, and pads windows with padding_row */
    float category_negative, purchase_weight, decay;

    /* The tile kernel, or NULL for the classic one with BLAS's sdot and saxpy. */
    tile_kernel kernel;
    blas_dot sdot;
    blas_axpy saxpy;
    int32_t tile_inputs, tile_examples; /* a tile closes with this many of either */
    int32_t tag_run;                    /* the consecutive events of a document that one tile takes */
    int32_t shared_negatives;           /* a multiple of 4 */
    int32_t fresh_negatives;            /* how many of them are new in each tile; it divides them */

    int32_t threads, lane_events;
    int32_t round_lanes; /* deterministic training: lanes merged at a time; 0 for Hogwild */
} training_job;

/* One pass over the corpus. The rate moves linearly from the first event to the last. */
typedef struct {
    uint64_t seed;
    double start_rate, end_rate;
} epoch_plan;

typedef struct {
    double loss, pairs;
    int64_t events; /* those that survived the vocabulary and subsampling */
} tally;

INLINE void tally_add(tally *total, tally part) {
    *total = (tally){total->loss + part.loss, total->pairs + part.pairs, total->events + part.events};
}

INLINE int input_blocks(const training_job *job) {
    return job->model == WINDOW_CONCAT ? job->max_tags + 2 * job->window : 1;
}

INLINE bool uses_bags(const training_job *job) { return job->model >= WINDOW_MEAN || job->features.offsets; }

#endif
