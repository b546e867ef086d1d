/* The best few of one query's scores. */
#include <math.h>

#include "search.h"
#include "vector.h"

enum { STRIDE = 8 * LANES };

INLINE bool any_above(const float *scores, float threshold) {
    int_vector above = {0};
    FOR_EACH(i, STRIDE / LANES) above |= AT(scores + i * LANES) > threshold;
    uint64_t halves[2];
    memcpy(halves, &above, sizeof halves);
    return halves[0] | halves[1];
}

size_t top_rows(const float *scores, const uint8_t *allowed, int64_t count, size_t k, neighbour *best) {
    for (size_t i = 0; i < k; i++) best[i] = (neighbour){-INFINITY, NO_ROW};
    for (int64_t first = 0; first < count; first += STRIDE) {
        if (first + STRIDE <= count && !any_above(scores + first, best[0].score)) continue;
        for (int64_t row = first; row < MIN(first + STRIDE, count); row++)
            if ((scores[row] > best[0].score) & (!allowed || allowed[row]))
                replace_worst(best, k, (neighbour){scores[row], (int32_t)row});
    }
    sort_heap(best, k);
    while (k && best[k - 1].row == NO_ROW) k--;
    return k;
}
