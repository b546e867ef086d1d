/* Weighted sums of rows, held in registers: the one loop behind bags and every gradient. */
#ifndef I2V_ROW_SUM_H
#define I2V_ROW_SUM_H

#include "tile.h"
#include "vector.h"

/* The sum of: `start`, unless it is NULL; `own` times its weight; and rows[i] times weights[i * stride] for each
   i below `n_all` and each bit i of `mask`. */
typedef struct {
    const float *start, *own;
    float own_weight;
    const float *const *rows;
    const float *weights;
    ptrdiff_t stride;
    int n_all;
    uint64_t mask;
} row_sum;

INLINE void add_row(vector *sums, const float *row, size_t at, float weight, const int n_vectors) {
    row += at;
    if (!__builtin_constant_p(at)) __asm__("" : "+r"(row)); /* or the compiler spends a register on each offset */
    FOR_EACH(v, n_vectors) sums[v] = multiply_add(splat(weight), AT(row + v * LANES), sums[v]);
}

INLINE void sum_columns(float *total, vector *squares, const row_sum *sum, size_t at, const int n_vectors) {
    vector sums[MAX_SUMS];
    FOR_EACH(v, n_vectors) sums[v] = splat(0);
    if (sum->start) {
        FOR_EACH(v, n_vectors) sums[v] = AT(sum->start + at + v * LANES);
    }
    if (sum->own_weight != 0) add_row(sums, sum->own, at, sum->own_weight, n_vectors);
    for (ptrdiff_t i = 0; i < sum->n_all; i++)
        add_row(sums, sum->rows[i], at, sum->weights[i * sum->stride], n_vectors);
    for (uint64_t mask = sum->mask; mask; mask &= mask - 1) {
        const ptrdiff_t i = (unsigned)__builtin_ctzll(mask);
        add_row(sums, sum->rows[i], at, sum->weights[i * sum->stride], n_vectors);
    }
    FOR_EACH(v, n_vectors) AT(total + at + v * LANES) = sums[v];
    if (!squares) return;
    FOR_EACH(part, SUM_PARTS) {
        vector partial = at ? squares[part] : splat(0);
        FOR_EACH(v, n_vectors) {
            if (v % SUM_PARTS == part) partial = multiply_add(sums[v], sums[v], partial);
        }
        squares[part] = partial;
    }
}

/* The row in as few pieces as the registers allow. Each case has constant bounds. */
INLINE void sum_in_pieces(float *total, vector *squares, const row_sum *sum, size_t width) {
    for (size_t at = 0; at < width;) {
        size_t left = (width - at + LANES - 1) / LANES, n = left <= MAX_SUMS ? left : left < 24 ? 8 : 12;
        switch (n) {
#define CASE(n) \
    case n: sum_columns(total, squares, sum, at, n); break;
            CASE(1)
            CASE(2)
            CASE(3)
            CASE(4)
            CASE(5)
            CASE(6)
            CASE(7)
            CASE(8)
            CASE(9)
            CASE(10)
            CASE(11)
            CASE(12)
            CASE(13)
            CASE(14)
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

/* Four sums of the same rows, so that each load serves four: total t weighs row i by weights[t * across + i * along].
 */
typedef struct {
    const float *const *rows;
    const float *weights;
    ptrdiff_t across, along;
    int n_rows;
} shared_sums;

enum { BLOCK_VECTORS = LANES == 16 ? 4 : LANES == 8 ? 3 : 2 };

INLINE void sum_block(float *totals, size_t total_stride, shared_sums terms, size_t at, const int n_vectors) {
    vector sums[4][BLOCK_VECTORS];
    FOR_EACH(t, 4)
    FOR_EACH(v, n_vectors) sums[t][v] = splat(0);
    const float *weights = terms.weights;
    for (const float *const *row = terms.rows; row < terms.rows + terms.n_rows; row++, weights += terms.along) {
        vector values[BLOCK_VECTORS];
        FOR_EACH(v, n_vectors) values[v] = in_register(AT(*row + at + v * LANES));
        FOR_EACH(t, 4) {
            const vector weight = in_register(splat(weights[t * terms.across]));
            FOR_EACH(v, n_vectors) sums[t][v] = multiply_add(weight, values[v], sums[t][v]);
        }
    }
    FOR_EACH(t, 4)
    FOR_EACH(v, n_vectors) AT(totals + (size_t)t * total_stride + at + v * LANES) = sums[t][v];
}

/* Writes the four sums `total_stride` apart. */
static __attribute__((noinline)) void sum_four(float *totals, size_t total_stride, const shared_sums *terms,
                                               size_t width) {
    size_t left = (width + LANES - 1) / LANES, at = 0;
    /* A last piece of one vector would wait on its own results, so two pieces of two are used instead. */
    for (; left >= BLOCK_VECTORS && left != BLOCK_VECTORS + 1; left -= BLOCK_VECTORS, at += BLOCK_VECTORS * LANES)
        sum_block(totals, total_stride, *terms, at, BLOCK_VECTORS);
    for (; left >= 2; left -= 2, at += 2 * LANES) sum_block(totals, total_stride, *terms, at, 2);
    if (left) sum_block(totals, total_stride, *terms, at, 1);
}

#endif
