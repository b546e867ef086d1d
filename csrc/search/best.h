/* The k best scores so far, as a heap with the worst first. */
#ifndef I2V_BEST_H
#define I2V_BEST_H

#include "common.h"

enum { NO_ROW = INT32_MAX };

typedef struct {
    float score;
    int32_t row;
} neighbour;

INLINE bool is_worse(neighbour a, neighbour b) { return a.score != b.score ? a.score < b.score : a.row > b.row; }

INLINE void replace_worst(neighbour *heap, size_t size, neighbour entry) {
    size_t at = 0;
    for (size_t child = 1; child < size; at = child, child = 2 * at + 1) {
        child += is_worse(heap[MIN(child + 1, size - 1)], heap[child]);
        if (!is_worse(heap[child], entry)) break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

/* Puts the best first. */
INLINE void sort_heap(neighbour *heap, size_t size) {
    for (size_t last = size - 1; last > 0; last--) {
        neighbour worst = heap[0];
        replace_worst(heap, last, heap[last]);
        heap[last] = worst;
    }
}

#endif
