/* Bayesian paragraph vectors: one document's posterior, a Bayesian logistic regression with offsets.

   The covariance costs size^2 for each feature and a step of the mean only `size`, so each covariance serves
   several steps. Each step raises the bound. */

enum { MEAN_STEPS = 2 };
#define MEAN_RELAXATION 1.3f /* the bound curves more than the likelihood, so its own optimum falls short */

typedef struct {
    const paragraph_model *model;
    const document *text;
    size_t span, n; /* the contexts of a place, and the features, both padded to ROW_STEP */
    const float **features, **root_rows;
    float *windows; /* (length, span): each context's weight */
    float *offsets; /* (groups, span): word . context */
    /* (n): feature . mean, its variance, the sums over the feature's pairs, and feature . direction */
    float *scores, *variances, *curvatures, *pulls, *changes;
    float *gram, *root; /* the covariance is root * root' */
    float *block, *mean;
} regression;

/* A word with no other in its document is paired with a context of zeros. */
static void pair_up(const regression *r) {
    static const float nothing[WIDEST_POSTERIOR];
    const paragraph_model *model = r->model;
    const document *text = r->text;
    const float *contexts[2 * WIDEST_WINDOW + ROW_STEP];
    for (size_t place = 0, g = 0; place < text->length; place++) {
        float *weights = r->windows + place * r->span;
        const size_t window = (size_t)model->window, end = MIN(text->length, place + window + 1);
        size_t n = 0;
        for (size_t at = place - MIN(place, window); at < end; at++) {
            if (at == place) continue;
            const int distance = (int)(MAX(at, place) - MIN(at, place));
            contexts[n] = model->contexts + (size_t)text->rows[at] * model->width;
            weights[n++] = model->keep[text->rows[at]] * weight_at(distance, model->window);
        }
        for (; n < r->span; n++) contexts[n] = nothing, weights[n] = n == 0;
        for (; g < text->n_groups && (size_t)text->groups[g].place == place; g++) {
            const float *coming = r->features[text->groups[MIN(g + 8, text->n_groups - 1)].feature];
            for (size_t at = 0; at < model->width; at += CACHE_LINE / sizeof(float)) __builtin_prefetch(coming + at);
            dots_with(contexts, r->span, r->features[text->groups[g].feature], model->width, r->offsets + g * r->span);
        }
    }
}

/* Tightens the bound of each pair, and sums its curvature and its slope by feature. */
static void tighten(const regression *r) {
    const group *groups = r->text->groups;
    const size_t n_groups = r->text->n_groups;
    memset(r->curvatures, 0, r->n * sizeof(float)), memset(r->pulls, 0, r->n * sizeof(float));
    for (size_t first = 0; first < n_groups; first += 4) {
        vector curvatures[4] = {0}, pulls[4] = {0};
        EACH_VECTOR(at, r->span)
        FOR_EACH(i, 4) {
            const size_t g = MIN(first + i, n_groups - 1);
            const vector score = AT(r->offsets + g * r->span + at) + r->scores[groups[g].feature];
            const vector curvature =
                bound_at(multiply_add(score, score, splat(r->variances[groups[g].feature]))).curvature;
            const vector weight = AT(r->windows + (size_t)groups[g].place * r->span + at);
            curvatures[i] = multiply_add(weight, curvature, curvatures[i]);
            pulls[i] = multiply_add(weight, __builtin_copysignf(0.5f, groups[g].weight) - curvature * score, pulls[i]);
        }
        const quad curvature = totals(curvatures), pull = totals(pulls);
        for (size_t i = 0; i < MIN((size_t)4, n_groups - first); i++) {
            const group one = groups[first + i];
            r->curvatures[one.feature] += __builtin_fabsf(one.weight) * curvature[i];
            r->pulls[one.feature] += __builtin_fabsf(one.weight) * pull[i];
        }
    }
}

/* Along covariance * gradient. With a fresh covariance, the optimum on that line is the bound's own. */
static void step_mean(const regression *r) {
    const size_t size = r->model->size, width = r->model->width;
    float *gradient = r->block, *whitened = gradient + width, *direction = whitened + width;
    EACH_VECTOR(at, width) AT(gradient + at) = -r->model->precision * AT(r->mean + at), AT(whitened + at) = splat(0);
    for (size_t first = 0; first < r->n; first += FEATURES_AT_ONCE)
        add_rows(gradient, r->features + first, r->pulls + first, MIN((size_t)FEATURES_AT_ONCE, r->n - first), 0,
                 width);
    add_rows(whitened, r->root_rows, gradient, size, 0, width);
    const float slope = dot(whitened, whitened, width);
    if (slope <= 1e-20f) return;
    dots_with(r->root_rows, width, whitened, width, direction);
    dots_with(r->features, r->n, direction, width, r->changes);
    vector energy = splat(0);
    EACH_VECTOR(k, r->n) energy = multiply_add(AT(r->changes + k) * AT(r->curvatures + k), AT(r->changes + k), energy);
    const float length =
        MEAN_RELAXATION * slope / (total(energy) + r->model->precision * dot(direction, direction, width));
    add_scaled(r->mean, r->mean, length, direction, width);
    add_scaled(r->scores, r->scores, length, r->changes, r->n);
}

static bool lay_out(regression *r, workspace *space) {
    const size_t width = r->model->width, length = r->text->length;
    r->span = round_up(MAX(MIN(2 * (size_t)r->model->window, length - 1), 1), ROW_STEP);
    r->n = round_up(r->text->n_features, ROW_STEP);
    struct {
        float **array;
        size_t count;
    } parts[] = {{&r->mean, width},
                 {&r->scores, r->n},
                 {&r->variances, r->n},
                 {&r->curvatures, r->n},
                 {&r->pulls, r->n},
                 {&r->changes, r->n},
                 {&r->gram, width * width},
                 {&r->root, width * width},
                 {&r->block, 2 * FEATURES_AT_ONCE * width},
                 {&r->windows, length * r->span},
                 {&r->offsets, r->text->n_groups * r->span}};
    const size_t n_parts = sizeof parts / sizeof *parts;
    size_t bytes = (r->n + width) * sizeof(float *);
    for (size_t i = 0; i < n_parts; i++) bytes += parts[i].count * sizeof(float);
    if (!(r->features = workspace_of(space, bytes))) return false;
    r->root_rows = r->features + r->n;
    float *next = (float *)(r->root_rows + width);
    for (size_t i = 0; i < n_parts; next += parts[i++].count) *parts[i].array = next;

    memset(r->mean, 0, (width + 2 * r->n) * sizeof(float)); /* and the scores and their variances */
    for (size_t i = 0; i < width; i++) r->root_rows[i] = r->root + i * width;
    for (size_t k = 0; k < r->n; k++)
        r->features[k] = r->model->words + (size_t)r->text->features[k < r->text->n_features ? k : 0] * width;
    return true;
}

static bool infer(const paragraph_model *model, const document *text, posterior result, workspace *space) {
    const size_t size = model->size, width = model->width;
    const double unit_entropy = 0.5 * (double)size * (log(2 * M_PI) + 1);
    *result.known = (int64_t)text->length;
    if (!text->length) {
        for (size_t i = 0; i < size; i++) result.mean[i] = 0, result.variance[i] = 1 / model->precision;
        *result.entropy = unit_entropy - 0.5 * (double)size * log(model->precision);
        return true;
    }
    regression r = {.model = model, .text = text};
    if (!lay_out(&r, space)) return false;
    pair_up(&r);
    for (int iteration = 0; iteration < model->iterations; iteration++) {
        if (iteration) squared_lengths(r.features, r.n, r.root, size, width, r.block, r.variances);
        tighten(&r);
        weighted_gram(r.gram, r.features, r.curvatures, text->n_features, size, width, r.block);
        *result.entropy = unit_entropy - cholesky(r.gram, model->precision, size, width);
        invert(r.gram, r.root, r.root_rows, size, width);
        for (int step = 0; step < MEAN_STEPS; step++) {
            if (step) tighten(&r);
            step_mean(&r);
        }
    }
    copy_row(result.mean, r.mean, size);
    for (size_t i = 0; i < size; i++) result.variance[i] = dot(r.root_rows[i], r.root_rows[i], width);
    return true;
}
