/* Dot products of rows that lie in a table, and so have no padding. */
#ifndef I2V_DOTS_H
#define I2V_DOTS_H

#include "vector.h"

INLINE float total(vector parts) {
    quad sum = QUAD_AT(&parts);
    for (int i = 1; i < LANES / 4; i++) sum += ((quad *)&parts)[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* The values from this lane on, and zeros before it. */
INLINE vector from_lane(int64_t first, vector values) {
    static const int32_t lanes[16]
        __attribute__((aligned(64))) = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vector)((int_vector)values & (*(const int_vector *)lanes >= (int32_t)first));
}

/* a[i] . b[i] for four pairs. A pair's bits do not depend on its place among them, nor on 8 or 16 lanes. */
INLINE quad four_dots_of_any_size(const float *const a[4], const float *const b[4], size_t size) {
    enum { STEP = SUM_PARTS * LANES };
    if (size < STEP) {
        quad dots = {0};
        for (size_t at = 0; at < size; at++) FOR_EACH(i, 4) dots[i] += a[i][at] * b[i][at];
        return dots;
    }
    /* The last step ends with the row, and leaves out what the others cover. */
    const size_t last = size - STEP;
    vector sums[4][SUM_PARTS];
    FOR_EACH(part, SUM_PARTS) {
        const int64_t covered = (int64_t)((STEP - size % STEP) % STEP) - part * LANES;
        const size_t at = last + (size_t)part * LANES;
        FOR_EACH(i, 4) sums[i][part] = from_lane(covered, AT(a[i] + at) * AT(b[i] + at));
    }
    for (size_t first = 0; first < last; first += STEP) FOR_EACH(part, SUM_PARTS) {
            const size_t at = first + (size_t)part * LANES;
            FOR_EACH(i, 4) sums[i][part] = multiply_add(AT(a[i] + at), AT(b[i] + at), sums[i][part]);
        }
    return four_totals(sums);
}

INLINE quad dots_with_four(const float *one, const float *const others[4], size_t size) {
    return four_dots_of_any_size((const float *[]){one, one, one, one}, others, size);
}

INLINE void prefetch_row(const float *row, size_t size) {
    for (size_t at = 0; at < size; at += CACHE_LINE / sizeof(float)) __builtin_prefetch(row + at);
}

#endif
