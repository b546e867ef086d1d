/* What both kernels do with lists of rows, and the bound itself. Widths are multiples of LANES. */
#include "bayes.h"
#include "tasks.h"
#include "vector.h"

#define EACH_VECTOR(at, width) for (size_t at = 0; at < (width); at += LANES)

enum { HELD_VECTORS = 7 }; /* of a sum of rows, in registers at once */

INLINE float total(vector x) {
    quad sum = QUAD_AT(&x);
    for (int at = 4; at < LANES; at += 4) sum += QUAD_AT((float *)&x + at);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

INLINE quad totals(const vector four[4]) {
    vector parts[4][SUM_PARTS];
    FOR_EACH(i, 4)
    FOR_EACH(part, SUM_PARTS) parts[i][part] = part ? splat(-0.0f) : four[i]; /* adding -0 compiles to nothing */
    return four_totals(parts);
}

INLINE float dot(const float *a, const float *b, size_t width) {
    vector sum = splat(0);
    EACH_VECTOR(at, width) sum = multiply_add(AT(a + at), AT(b + at), sum);
    return total(sum);
}

/* dots[i] = rows[i] . x, for n rows: a multiple of ROW_STEP. */
INLINE void dots_with(const float *const *rows, size_t n, const float *x, size_t width, float *dots) {
    for (size_t first = 0; first < n; first += ROW_STEP) {
        vector sums[ROW_STEP] = {0};
        EACH_VECTOR(at, width) {
            const vector part = in_register(AT(x + at));
            FOR_EACH(i, ROW_STEP) sums[i] = multiply_add(AT(rows[first + i] + at), part, sums[i]);
        }
        FOR_EACH(i, ROW_STEP / 4) QUAD_AT(dots + first + 4 * i) = totals(sums + 4 * i);
    }
}

INLINE void add_columns(float *sum, const float *const *rows, const float *weights, size_t n, size_t at,
                        const int vectors) {
    vector held[HELD_VECTORS] = {0};
    for (size_t row = 0; row < n; row++) {
        const vector weight = splat(weights[row]);
        FOR_EACH(i, vectors) held[i] = multiply_add(AT(rows[row] + at + i * LANES), weight, held[i]);
    }
    FOR_EACH(i, vectors) AT(sum + at + i * LANES) += held[i];
}

/* sum += weights . rows, in the columns [from, width). */
static void add_rows(float *sum, const float *const *rows, const float *weights, size_t n, size_t from, size_t width) {
    for (size_t at = from; at < width; at += HELD_VECTORS * LANES) switch ((width - at) / LANES) {
            case 1: add_columns(sum, rows, weights, n, at, 1); break;
            case 2: add_columns(sum, rows, weights, n, at, 2); break;
            case 3: add_columns(sum, rows, weights, n, at, 3); break;
            case 4: add_columns(sum, rows, weights, n, at, 4); break;
            case 5: add_columns(sum, rows, weights, n, at, 5); break;
            case 6: add_columns(sum, rows, weights, n, at, 6); break;
            default: add_columns(sum, rows, weights, n, at, HELD_VECTORS);
        }
}

typedef struct {
    vector curvature; /* 2 lambda(xi) = tanh(xi / 2) / (2 xi) */
    vector height;    /* log sigmoid(xi) - xi / 2 */
} bound;

/* The bound that touches the logistic function at xi, from xi squared. */
INLINE bound bound_at(vector square) {
    static const float series[] = {1.f / 4, -1.f / 48, 1.f / 480, -17.f / 80640}; /* where 1 - exp(-xi) cancels */
    const vector xi = square_root(square), tail = exp_of_minus_abs(xi);
    const vector curvature = (1 - tail) / ((1 + tail) * maximum(xi + xi, splat(0.5f)));
    return (bound){choose(xi < 0.4f, polynomial(square, series, 4), curvature), -0.5f * xi - log_one_plus(tail)};
}

/* Of positive, normal numbers. */
INLINE vector logarithm(vector x) {
    const vector fraction = (vector)(((int_vector)x & 0x7FFFFF) | (int_vector)splat(1)) - 1;
    return __builtin_convertvector(((int_vector)x >> 23) - 127, vector) * 0.69314718f + log_one_plus(fraction);
}
