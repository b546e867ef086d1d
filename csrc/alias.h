/* Walker's alias method: one random number and one cache line for each draw. */
#ifndef I2V_ALIAS_H
#define I2V_ALIAS_H

#include "random.h"

typedef struct {
    uint32_t threshold; /* the chance of rows[0], in units of 2^-32 */
    int32_t rows[2];    /* its own, and the one that takes the rest */
} alias_cell;

/* Fills n cells so that rows[i] is drawn in proportion to weights[i], which must be positive and finite. */
i2v_status alias_build(const double *weights, const int32_t *rows, int64_t n, alias_cell *cells);

INLINE const alias_cell *alias_cell_of(const alias_cell *cells, int64_t n, uint64_t bits) {
    return cells + random_below(bits, (uint64_t)n);
}

INLINE int32_t alias_draw(const alias_cell *cells, int64_t n, uint64_t bits) {
    const alias_cell *cell = alias_cell_of(cells, n, bits);
    uint32_t rest = (uint32_t)(bits * (uint64_t)n >> 32); /* the bits that did not choose the cell */
    return cell->rows[rest >= cell->threshold];
}

#endif
