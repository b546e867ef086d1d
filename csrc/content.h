/* The items closest to a query in content, by the dot product of sparse rows with positive values. */
#ifndef I2V_CONTENT_H
#define I2V_CONTENT_H

#include "search/search.h"

enum { MAX_CLOSEST = 128 };

typedef struct {
    const int64_t *offsets; /* (count + 1) */
    const int32_t *columns;
    const float *values;
    int64_t count;
} sparse_rows;

typedef struct {
    sparse_rows queries, items; /* their columns are features */
    sparse_rows holders;        /* the transpose of `items` */
    neighbour *best;            /* (queries, k), best first; unfilled places have row 0 and score 0 */
    int k, threads;
} content_search;

/* Where very many items hold a query's features, only the first of them are considered. */
i2v_status closest_by_content(const content_search *search);

#endif
