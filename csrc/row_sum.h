/* Weighted sums of rows, held in registers: the one loop behind bags and every gradient. */
#ifndef I2V_ROW_SUM_H
#define I2V_ROW_SUM_H

#include "tile.h"
#include "vector.h"

/* Row i has the weight weights[i * stride]. */
typedef struct {
    const float *const *rows;
    const float *weights;
    ptrdiff_t stride;
} weighted_rows;

/* The first `n_all` rows of `all`, the rows of `some` whose bits are set in `mask`, and one more. */
typedef struct {
    weighted_rows all, some;
    int n_all;
    uint64_t mask;
    const float *own;
    float own_weight;
} row_sum;

INLINE void add_row(vector *sums, const float *row, size_t at, float weight, const int n_vectors) {
    row += at;
    if (!__builtin_constant_p(at)) __asm__("" : "+r"(row)); /* or the compiler spends a register on each offset */
    for (int v = 0; v < n_vectors; v++) sums[v] = multiply_add(splat(weight), AT(row + v * LANES), sums[v]);
}

INLINE void sum_columns(float *total, vector *squares, const row_sum *sum, size_t at, const int n_vectors) {
    vector sums[MAX_SUMS];
    for (int v = 0; v < n_vectors; v++) sums[v] = splat(0);
    const weighted_rows all = sum->all, some = sum->some;
    if (sum->own_weight != 0) add_row(sums, sum->own, at, sum->own_weight, n_vectors);
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < sum->n_all; i++) add_row(sums, all.rows[i], at, all.weights[i * all.stride], n_vectors);
    for (uint64_t mask = sum->mask; mask; mask &= mask - 1) {
        const ptrdiff_t i = (unsigned)__builtin_ctzll(mask);
        add_row(sums, some.rows[i], at, some.weights[i * some.stride], n_vectors);
    }
    for (int v = 0; v < n_vectors; v++) AT(total + at + v * LANES) = sums[v];
    if (!squares) return;
    for (int part = 0; part < SUM_PARTS; part++) {
        vector partial = at ? squares[part] : splat(0);
        for (int v = part; v < n_vectors; v += SUM_PARTS) partial = multiply_add(sums[v], sums[v], partial);
        squares[part] = partial;
    }
}

/* The row in as few pieces as the registers allow. Each case has constant bounds. */
INLINE void sum_in_pieces(float *total, vector *squares, const row_sum *sum, size_t width) {
    for (size_t at = 0; at < width;) {
        size_t left = (width - at + LANES - 1) / LANES, n = left <= MAX_SUMS ? left : left < 24 ? 8 : 12;
        switch (n) {
#define CASE(n) case n: sum_columns(total, squares, sum, at, n); break;
            CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7)
            CASE(8) CASE(9) CASE(10) CASE(11) CASE(12) CASE(13) CASE(14)
#undef CASE
        }
        at += n * LANES;
    }
}

static __attribute__((noinline)) void sum_any_width(float *total, vector *squares, const row_sum *sum, size_t width) {
    const row_sum held = *sum;
    sum_in_pieces(total, squares, &held, width);
}

/* Writes the sum to `total`, and the partial sums of its squares to `squares` unless that is NULL.
   The rows are padded to whole vectors. */
INLINE void sum_rows(float *total, vector *squares, const row_sum *sum, size_t width) {
    const size_t n_vectors = (width + LANES - 1) / LANES;
    if (!__builtin_constant_p(width) || (n_vectors > MAX_SUMS && n_vectors != 16)) {
        sum_any_width(total, squares, sum, width);
    } else if (n_vectors == 16) {
        sum_columns(total, squares, sum, 0, 8);
        sum_columns(total, squares, sum, 8 * LANES, 8);
    } else {
        sum_columns(total, squares, sum, 0, (int)n_vectors);
    }
}

#endif
