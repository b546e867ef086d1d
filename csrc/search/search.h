/* Queries on trained tables. For the exact top k by cosine of a batch of queries, small integers rule out nearly every
   candidate, within a proven bound, and the rest are scored in float32. */
#ifndef I2V_SEARCH_H
#define I2V_SEARCH_H

#include "best.h"

/* A query's integers are `scale` times its unit vector, plus a rounding error of length `error`. */
typedef struct {
    float scale, error;
} rounding;

typedef struct batch batch;

enum { ROUNDED_PADDING = 16 }; /* for whole vectors */

/* Sentences of known words, and the tree of hierarchical softmax. */
typedef struct {
    const int32_t *rows;
    const int64_t *offsets; /* by sentence */
    const float *vectors, *nodes;
    const int64_t *path_offsets; /* by row */
    const int32_t *entries;      /* 2 * node + branch */
    int64_t n_nodes, n_entries, window;
    size_t size;
    bool skip_gram, mean; /* with neither, a window is summed */
} tree_corpus;

typedef struct {
    void (*encode)(batch *batch);
    void (*scan)(batch *batch, const int32_t *queries, int64_t n_queries, const int32_t *rows, int64_t n_rows);
    /* Each value becomes its weight (1 for NULL) times exp(factor * (value - top)). None exceeds `top` but by rounding.
       Returns their sum. */
    double (*exponentiate)(float *values, int64_t count, float factor, float top, const float *weights);
    /* Writes each row at length 1. Zero stays zero. */
    void (*unit_rows)(const float *vectors, int64_t count, size_t size, float *units);
    /* The losses of the words from `begin`, which is in this sentence, to `end`. `bag` has room for a vector.
       False if a path leaves the tables. */
    bool (*path_losses)(const tree_corpus *corpus, int64_t sentence, int64_t begin, int64_t end, float *bag,
                        double *out);
} search_kernel;

/* Belongs to one thread. The caller sets and owns the first group of fields. */
struct batch {
    const float *vectors; /* (items, size) */
    const float *norms;   /* (items) */
    const int32_t *rows;  /* (count): the queries */
    neighbour *best;      /* (count, k): heaps with the worst first, until batch_sort */
    size_t size, count, k;

    const search_kernel *kernel;
    size_t block_rows;
    uint32_t *query_codes; /* (count, steps): each 16-bit word twice, which one load can broadcast */
    rounding *roundings;   /* (count) */
    uint16_t *block;       /* (block_rows / width, 1 + steps, width): starting sums, then words */
    uint16_t *rounded;     /* (8, size + ROUNDED_PADDING): some rows as words, and zeros after them */
};

extern const search_kernel search_avx512, search_avx2, search_baseline;

/* `instruction_set` is one that the processor has. */
const search_kernel *kernel_for(const char *instruction_set);

/* Scores below `floor` are never kept. `most_rows`, at least 1, bounds the room for a scan's rows. False without
 * memory. */
bool batch_start(batch *batch, const char *instruction_set, float floor, size_t most_rows);
void batch_free(batch *batch);

/* Offers the rows to some of the batch's queries. No query may meet a row twice. */
void batch_scan(batch *batch, const int32_t *queries, int64_t n_queries, const int32_t *rows, int64_t n_rows);

/* Puts each query's neighbours best first, ties by row, and NO_ROW in unfilled places. Ends the search. */
void batch_sort(batch *batch);

/* Writes the k > 0 best scores, best first and ties by row, and returns how many there are. None is -inf or NaN.
   `allowed` may be NULL. */
size_t top_rows(const float *scores, const uint8_t *allowed, int64_t count, size_t k, neighbour *best);

#endif
