/* The dense algebra of one document's posterior. Square matrices are (width, width) and upper triangular. */

enum { TILE_ROWS = 4, TILE_VECTORS = 3, FEATURES_AT_ONCE = 32 };

/* tile[i] = the sum over k < depth of left[i * across + k * down] * right[k * width ...]. */
INLINE void multiply_tile(const float *left, size_t across, size_t down, const float *right, size_t width, size_t depth,
                          const int vectors, vector tile[TILE_ROWS][TILE_VECTORS]) {
    FOR_EACH(i, TILE_ROWS)
    FOR_EACH(j, vectors) tile[i][j] = splat(0);
    for (size_t k = 0; k < depth; k++, left += down, right += width) {
        vector held[TILE_VECTORS];
        FOR_EACH(j, vectors) held[j] = in_register(AT(right + j * LANES));
        FOR_EACH(i, TILE_ROWS) {
            const vector factor = splat(left[i * across]);
            FOR_EACH(j, vectors) tile[i][j] = multiply_add(factor, held[j], tile[i][j]);
        }
    }
}

INLINE void add_gram_tile(float *gram, const float *block, size_t n, size_t width, size_t row, size_t at,
                          const int vectors) {
    vector tile[TILE_ROWS][TILE_VECTORS];
    multiply_tile(block + row, 1, width, block + at, width, n, vectors, tile);
    FOR_EACH(i, TILE_ROWS)
    FOR_EACH(j, vectors) AT(gram + (row + i) * width + at + j * LANES) += tile[i][j];
}

/* gram = the sum of weight * row * row', in its upper triangle. `block` holds 2 * FEATURES_AT_ONCE rows. */
static void weighted_gram(float *gram, const float *const *rows, const float *weights, size_t n, size_t size,
                          size_t width, float *block) {
    memset(gram, 0, width * width * sizeof *gram);
    for (size_t first = 0; first < n; first += 2 * FEATURES_AT_ONCE) {
        const size_t count = MIN((size_t)2 * FEATURES_AT_ONCE, n - first);
        for (size_t k = 0; k < count; k++) {
            const float root = __builtin_sqrtf(weights[first + k]);
            EACH_VECTOR(at, width) AT(block + k * width + at) = root * AT(rows[first + k] + at);
        }
        for (size_t row = 0; row < size; row += TILE_ROWS)
            for (size_t at = row / LANES * LANES; at < width; at += TILE_VECTORS * LANES)
                switch ((width - at) / LANES) {
                    case 1: add_gram_tile(gram, block, count, width, row, at, 1); break;
                    case 2: add_gram_tile(gram, block, count, width, row, at, 2); break;
                    default: add_gram_tile(gram, block, count, width, row, at, TILE_VECTORS);
                }
    }
}

/* Overwrites the Gram matrix with R, where R' R = gram + ridge * I, and returns log det R. */
static double cholesky(float *gram, float ridge, size_t size, size_t width) {
    const float *rows[WIDEST_POSTERIOR];
    float column[WIDEST_POSTERIOR];
    double log_determinant = 0;
    for (size_t i = 0; i < size; i++) {
        float *row = gram + i * width;
        const size_t from = i / LANES * LANES;
        /* The margin outweighs rounding, which could make a huge matrix of low rank indefinite. */
        row[i] += ridge + row[i] * (float)(size + 32) * 0x1p-23f;
        for (size_t k = 0; k < i; k++) column[k] = -rows[k][i];
        add_rows(row, rows, column, i, from, width);
        const float pivot = __builtin_sqrtf(MAX(row[i], ridge)), scale = 1 / pivot;
        for (size_t at = from; at < width; at += LANES) AT(row + at) *= scale;
        row[i] = pivot, rows[i] = row;
        log_determinant += log(pivot);
    }
    return log_determinant;
}

/* inverse = 1 / R. `rows` point at the rows of the inverse. */
static void invert(const float *factor, float *inverse, const float *const *rows, size_t size, size_t width) {
    memset(inverse, 0, width * width * sizeof *inverse);
    for (size_t i = size; i--;) {
        float *row = inverse + i * width;
        const size_t from = i / LANES * LANES;
        const float scale = 1 / factor[i * width + i];
        add_rows(row, rows + i + 1, factor + i * width + i + 1, size - i - 1, from, width);
        for (size_t at = from; at < width; at += LANES) AT(row + at) *= -scale;
        row[i] = scale;
    }
}

INLINE void add_squares(vector sums[TILE_ROWS], const float *rows, const float *triangle, size_t size, size_t width,
                        size_t at, const int vectors) {
    vector tile[TILE_ROWS][TILE_VECTORS];
    multiply_tile(rows, width, 1, triangle + at, width, MIN(size, at + (size_t)vectors * LANES), vectors, tile);
    FOR_EACH(j, vectors)
    FOR_EACH(i, TILE_ROWS) sums[i] = multiply_add(tile[i][j], tile[i][j], sums[i]);
}

/* lengths[k] = |rows[k] * triangle|^2, for n rows: a multiple of TILE_ROWS. */
static void squared_lengths(const float *const *rows, size_t n, const float *triangle, size_t size, size_t width,
                            float *block, float *lengths) {
    const size_t odd = width / LANES % TILE_VECTORS; /* the narrow tile goes where the triangle is shallow */
    for (size_t first = 0; first < n; first += FEATURES_AT_ONCE) {
        const size_t count = MIN((size_t)FEATURES_AT_ONCE, n - first);
        vector sums[FEATURES_AT_ONCE] = {0};
        for (size_t k = 0; k < count; k++) copy_row(block + k * width, rows[first + k], width);
        for (size_t k = 0; odd && k < count; k += TILE_ROWS)
            if (odd == 1) add_squares(sums + k, block + k * width, triangle, size, width, 0, 1);
            else add_squares(sums + k, block + k * width, triangle, size, width, 0, 2);
        for (size_t at = odd * LANES; at < width; at += TILE_VECTORS * LANES)
            for (size_t k = 0; k < count; k += TILE_ROWS)
                add_squares(sums + k, block + k * width, triangle, size, width, at, TILE_VECTORS);
        for (size_t k = 0; k < count; k += TILE_ROWS) QUAD_AT(lengths + first + k) = totals(sums + k);
    }
}
