/* The parts of queries that are compiled once for each instruction set. */
#include "paths.h"
#include "screen.h"

/* exp(x) for x up to 0, to about 2e-6 of itself. The fourth power reaches all the way down to 0. */
INLINE vector exponential(vector x) {
    const vector root = exp_of_minus_abs(x * 0.25f), square = root * root;
    return choose(x == x, square * square, x);
}

static double exponentiate(float *values, int64_t count, float factor, float top, const float *weights) {
    enum { SUMMED_AT_ONCE = 64 * LANES }; /* in float32 */
    const int64_t whole = count / LANES * LANES;
    double sum = 0;
    for (int64_t first = 0; first < whole; first += SUMMED_AT_ONCE) {
        vector sums = splat(0);
        for (int64_t at = first; at < MIN(first + SUMMED_AT_ONCE, whole); at += LANES) {
            const vector powers = exponential((AT(values + at) - top) * factor);
            sums += AT(values + at) = weights ? powers * AT(weights + at) : powers;
        }
        sum += total(sums);
    }
    vector rest = splat(top);
    for (int64_t at = whole; at < count; at++) rest[at - whole] = values[at];
    rest = exponential((rest - top) * factor);
    for (int64_t at = whole; at < count; at++) sum += values[at] = rest[at - whole] * (weights ? weights[at] : 1);
    return sum;
}

static void unit_rows(const float *vectors, int64_t count, size_t size, float *units) {
    for (int64_t first = 0; first < count; first += 4) {
        const float *rows[4];
        FOR_EACH(i, 4) rows[i] = vectors + (size_t)MIN(first + i, count - 1) * size;
        const quad squares = four_dots_of_any_size(rows, rows, size);
        for (int i = 0; i < MIN(4, count - first); i++) {
            const float scale = squares[i] == 0 ? 1 : 1 / sqrtf(squares[i]);
            float *unit = units + (size_t)(first + i) * size;
            if (size < LANES) {
                for (size_t at = 0; at < size; at++) unit[at] = rows[i][at] * scale;
                continue;
            }
            for (size_t at = 0; at + LANES < size; at += LANES) AT(unit + at) = AT(rows[i] + at) * scale;
            AT(unit + size - LANES) = AT(rows[i] + size - LANES) * scale;
        }
    }
}

const search_kernel KERNEL_NAME = {encode_queries, scan_block, exponentiate, unit_rows, path_losses};
