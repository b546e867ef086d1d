/* The exact top k by cosine for a batch of queries. Small integers rule out nearly every candidate, within a
   proven bound, and the rest are scored in float32. */
#ifndef I2V_SEARCH_H
#define I2V_SEARCH_H

#include "common.h"

enum { NO_ROW = INT32_MAX };

typedef struct {
    float score;
    int32_t row;
} neighbour;

/* A query's integers are `scale` times its unit vector, plus a rounding error of length `error`. */
typedef struct {
    float scale, error;
} rounding;

typedef struct batch batch;

typedef struct {
    void (*encode)(batch *batch);
    void (*scan)(batch *batch, const int32_t *queries, int64_t n_queries, const int32_t *rows, int64_t n_rows);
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
    int16_t *integers;     /* (size + 1): one rounded row */
};

extern const search_kernel search_avx512, search_avx2, search_baseline;

/* `instruction_set` is one that the processor has. Scores below `floor` are never kept. False without memory. */
bool batch_start(batch *batch, const char *instruction_set, float floor);
void batch_free(batch *batch);

/* Offers the rows to some of the batch's queries. No query may meet a row twice. */
void batch_scan(batch *batch, const int32_t *queries, int64_t n_queries, const int32_t *rows, int64_t n_rows);

/* Puts each query's neighbours best first, ties by row, and NO_ROW in unfilled places. Ends the search. */
void batch_sort(batch *batch);

INLINE bool is_worse(neighbour a, neighbour b) { return a.score < b.score || (a.score == b.score && a.row > b.row); }

INLINE void replace_worst(neighbour *heap, size_t size, neighbour entry) {
    size_t at = 0;
    for (size_t child = 1; child < size; at = child, child = 2 * at + 1) {
        child += child + 1 < size && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], entry)) break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

#endif
