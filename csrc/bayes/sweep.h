/* Bayesian skip-gram: one row's update. The precision matrix P is never formed: conjugate gradients need only its
   products with a vector, which take two passes over the row's partners. */

enum { BLOCK = 32, PAIRS_AHEAD = 16, HELD_MOMENTS = 3 }; /* a block of partners stays in the first-level cache */

/* Where the prior outweighs the data, means decay without end. A row stops at about NEGLIGIBLE_STEP, and a single
   number becomes 0 before it can turn into a slow subnormal. */
#define NEGLIGIBLE_STEP 1e-7f
#define NEGLIGIBLE 1e-14f

typedef struct {
    const float **partners; /* (n): their means, which their variances follow */
    float *curvatures;      /* (n) */
    size_t n, width;        /* n is padded to ROW_STEP with weightless pairs */
    /* P = diag(ridge) + the sum of curvature * partner * partner', whose diagonal is `squares`. */
    float *ridge, *squares, *residual;
} row_system;

/* The mean and the variance of the row's score with each of four partners. `second` is E[row^2]. */
INLINE void four_scores(const float *own, const float *second, const float *const *partners, size_t width, float *means,
                        float *variances) {
    vector mean[4] = {0}, variance[4] = {0};
    EACH_VECTOR(at, width) {
        const vector own_mean = AT(own + at), own_variance = AT(own + width + at), own_second = AT(second + at);
        FOR_EACH(i, 4) {
            const vector other = in_register(AT(partners[i] + at));
            mean[i] = multiply_add(own_mean, other, mean[i]);
            variance[i] += multiply_add(own_variance * other, other, own_second * AT(partners[i] + width + at));
        }
    }
    QUAD_AT(means) = totals(mean), QUAD_AT(variances) = totals(variance);
}

INLINE void add_moments(const row_system *system, size_t first, size_t n, const float *pulls, size_t at,
                        const int vectors) {
    vector ridge[HELD_MOMENTS] = {0}, squares[HELD_MOMENTS] = {0}, residual[HELD_MOMENTS] = {0};
    for (size_t k = 0; k < n; k++) {
        const float *partner = system->partners[first + k] + at;
        const vector curvature = splat(system->curvatures[first + k]), pull = splat(pulls[k]);
        FOR_EACH(i, vectors) {
            const vector mean = in_register(AT(partner + i * LANES));
            ridge[i] = multiply_add(curvature, AT(partner + system->width + i * LANES), ridge[i]);
            squares[i] = multiply_add(curvature * mean, mean, squares[i]);
            residual[i] = multiply_add(pull, mean, residual[i]);
        }
    }
    FOR_EACH(i, vectors) {
        AT(system->ridge + at + i * LANES) += ridge[i];
        AT(system->squares + at + i * LANES) += squares[i];
        AT(system->residual + at + i * LANES) += residual[i];
    }
}

/* Tightens the bound of each pair, fills the system, and returns the sum of the bounds. */
static double build_system(const half_sweep *sweep, int64_t index, const float *own, const row_system *system) {
    const size_t width = sweep->width, length = (size_t)(sweep->offsets[index + 1] - sweep->offsets[index]);
    const size_t remaining = (size_t)(sweep->offsets[sweep->n] - sweep->offsets[index]);
    const pair *pairs = sweep->pairs + sweep->offsets[index];
    float second[WIDEST_POSTERIOR], weights[BLOCK], labels[BLOCK], means[BLOCK], variances[BLOCK], pulls[BLOCK];
    EACH_VECTOR(at, width) {
        AT(second + at) = multiply_add(AT(own + at), AT(own + at), AT(own + width + at));
        AT(system->ridge + at) = splat(sweep->precision);
        AT(system->squares + at) = AT(system->residual + at) = splat(0);
    }
    double fit = 0;
    for (size_t first = 0; first < system->n; first += BLOCK) {
        const size_t n = MIN((size_t)BLOCK, system->n - first);
        for (size_t k = 0; k < n; k += 4) {
            for (size_t i = k; i < k + 4; i++) {
                const pair one = first + i < length ? pairs[first + i] : (pair){pairs[0].row, 0, 0};
                system->partners[first + i] = sweep->other + (size_t)one.row * 2 * width;
                weights[i] = one.positive + one.negative, labels[i] = 0.5f * (one.positive - one.negative);
                const size_t ahead = MIN(first + i + PAIRS_AHEAD, remaining - 1); /* into the next row's pairs */
                const float *coming = sweep->other + (size_t)pairs[ahead].row * 2 * width;
                for (size_t at = 0; at < 2 * width; at += CACHE_LINE / sizeof(float)) __builtin_prefetch(coming + at);
            }
            four_scores(own, second, system->partners + first + k, width, means + k, variances + k);
        }
        vector sum = splat(0);
        EACH_VECTOR(k, n) {
            const bound tight = bound_at(multiply_add(AT(means + k), AT(means + k), AT(variances + k)));
            const vector curvature = AT(system->curvatures + first + k) = AT(weights + k) * tight.curvature;
            AT(pulls + k) = AT(labels + k) - curvature * AT(means + k);
            sum += multiply_add(AT(weights + k), tight.height, AT(labels + k) * AT(means + k));
        }
        fit += total(sum);
        for (size_t at = 0; sweep->steps && at < width; at += HELD_MOMENTS * LANES) switch ((width - at) / LANES) {
                case 1: add_moments(system, first, n, pulls, at, 1); break;
                case 2: add_moments(system, first, n, pulls, at, 2); break;
                default: add_moments(system, first, n, pulls, at, HELD_MOMENTS);
            }
    }
    EACH_VECTOR(at, width) AT(system->residual + at) -= AT(system->ridge + at) * AT(own + at);
    return fit;
}

/* Returns x' P x, and unless `product` is NULL writes P x there. */
static float times_precision(const row_system *system, const float *x, float *product) {
    const size_t width = system->width;
    vector energy = splat(0);
    EACH_VECTOR(at, width) {
        const vector ridged = AT(system->ridge + at) * AT(x + at);
        energy = multiply_add(ridged, AT(x + at), energy);
        if (product) AT(product + at) = ridged;
    }
    for (size_t first = 0; first < system->n; first += BLOCK) {
        const size_t n = MIN((size_t)BLOCK, system->n - first);
        float dots[BLOCK];
        dots_with(system->partners + first, n, x, width, dots);
        EACH_VECTOR(k, n) {
            const vector weighted = AT(dots + k) * AT(system->curvatures + first + k);
            energy = multiply_add(weighted, AT(dots + k), energy);
            AT(dots + k) = weighted;
        }
        if (product) add_rows(product, system->partners + first, dots, n, 0, width);
    }
    return total(energy);
}

/* Conjugate gradients from the present mean, preconditioned by the variances, which are 1 / diag(P). */
static void move_mean(const half_sweep *sweep, const row_system *system, float *mean, const float *variance) {
    const size_t width = system->width;
    float direction[WIDEST_POSTERIOR], scaled[WIDEST_POSTERIOR], product[WIDEST_POSTERIOR], first = 0, before = 0;
    for (int step = 0; step < sweep->steps; step++) {
        EACH_VECTOR(at, width) AT(scaled + at) = AT(variance + at) * AT(system->residual + at);
        const float slope = dot(scaled, system->residual, width);
        if (!step) first = slope;
        if (slope <= MAX(1e-12f * first, NEGLIGIBLE_STEP * NEGLIGIBLE_STEP)) break;
        if (step) add_scaled(direction, scaled, slope / before, direction, width);
        else copy_row(direction, scaled, width);
        const bool last = step + 1 == sweep->steps;
        const float length = slope / times_precision(system, direction, last ? NULL : product);
        add_scaled(mean, mean, sweep->relaxation * length, direction, width);
        if (!last) add_scaled(system->residual, system->residual, -length, product, width);
        before = slope;
    }
    EACH_VECTOR(at, width)
    AT(mean + at) = choose(maximum(AT(mean + at), -AT(mean + at)) < NEGLIGIBLE, splat(0), AT(mean + at));
}

static double divergence_from_prior(const float *mean, const float *variance, float precision, size_t width) {
    vector sum = splat(0);
    EACH_VECTOR(at, width) {
        const vector ratio = choose(AT(variance + at) > 0, precision * AT(variance + at), splat(1)); /* 0 pads */
        sum += multiply_add(precision * AT(mean + at), AT(mean + at), (ratio - 1) - logarithm(ratio));
    }
    return 0.5 * total(sum);
}

static bool update_row(const half_sweep *sweep, int64_t index, workspace *space) {
    const size_t width = sweep->width;
    const size_t n = round_up((size_t)(sweep->offsets[index + 1] - sweep->offsets[index]), ROW_STEP);
    const float **partners = workspace_of(space, n * (sizeof(float *) + sizeof(float)));
    if (!partners) return false;
    float ridge[WIDEST_POSTERIOR], squares[WIDEST_POSTERIOR], residual[WIDEST_POSTERIOR];
    const row_system system = {partners, (float *)(partners + n), n, width, ridge, squares, residual};
    float *mean = sweep->own + (size_t)(sweep->first + index) * 2 * width, *variance = mean + width;
    sweep->fit[index] = build_system(sweep, index, mean, &system);
    if (!sweep->steps) return true;
    EACH_VECTOR(at, width) AT(variance + at) = 1 / (AT(ridge + at) + AT(squares + at));
    for (size_t at = sweep->size; at < width; at++) variance[at] = 0;
    move_mean(sweep, &system, mean, variance);
    sweep->divergence[index] = divergence_from_prior(mean, variance, sweep->precision, width);
    return true;
}
