/* The tile kernel, compiled once for each instruction set by kernel_*.c. */
#include "row_sum.h"
#include "tile.h"

typedef struct {
    tile *tile;
    tile_scratch *scratch;
    tile_shape shape;
    const float **inputs; /* the sources, or the sums of their bags */
    int n_pairs;
    /* The next tile's rows are fetched half a row at a time, so that memory and arithmetic overlap. */
    const char **upcoming, **upcoming_end;
} kernel_state;

INLINE size_t used_width(tile_shape shape, size_t blocks) { return (blocks - 1) * shape.stride + shape.dimension; }

/* Half a source row, in whole lines. A row that does not fill its lines may start anywhere in one. */
INLINE size_t fetch_bytes(tile_shape shape) {
    return round_up(shape.dimension * sizeof(float) + (shape.dimension % 16 ? CACHE_LINE - 1 : 0), 2 * CACHE_LINE) / 2;
}

/* Asking for each row's first line at once lets the processor walk several page tables at a time. */
INLINE const char **queue_rows(const char **queue, const tile_row *rows, int n, tile_shape shape, size_t blocks) {
    for (int i = 0; i < n; i++) {
        for (size_t block = 0; block < blocks; block++) {
            const char *first = (const char *)(rows[i].values + block * shape.dimension);
            __builtin_prefetch(first, 1);
            *queue++ = first, *queue++ = first + fetch_bytes(shape);
        }
    }
    return queue;
}

INLINE void plan_fetches(kernel_state *state, const tile *next) {
    const char **queue = state->upcoming = state->scratch->upcoming;
    if (next) {
        queue = queue_rows(queue, next->negatives, next->n_fresh, state->shape, state->shape.blocks);
        queue = queue_rows(queue, next->sources, next->n_sources, state->shape, 1);
        queue = queue_rows(queue, next->targets, next->n_targets, state->shape, state->shape.blocks);
    }
    state->upcoming_end = queue;
}

INLINE void fetch_some(kernel_state *state) {
    if (state->upcoming == state->upcoming_end) return;
    const char *first = *state->upcoming++;
    for (size_t at = 0; at < fetch_bytes(state->shape); at += CACHE_LINE) __builtin_prefetch(first + at, 1);
}

/* Rows that fill whole cache lines are read where they are. Others are copied, and padded with zeros. */
INLINE void view_rows(row_views *views, const tile_row *rows, int n, tile_shape shape, size_t blocks) {
    for (int i = 0; i < n; i++) {
        if (rows[i].squares) __builtin_prefetch(rows[i].squares, 1);
        float *copy = views->copies + (size_t)i * blocks * shape.stride;
        views->rows[i] = shape.stride == shape.dimension ? rows[i].values : copy;
        for (size_t block = 0; shape.stride != shape.dimension && block < blocks; block++)
            copy_row(copy + block * shape.stride, rows[i].values + block * shape.dimension, shape.dimension);
    }
}

INLINE void fill_bags(kernel_state *state) {
    const tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const bag_term *term = tile->terms, *end = term + tile->n_terms;
    for (int bag = 0; bag < tile->n_inputs * (int)state->shape.blocks; bag++) {
        row_sum sum = {.rows = scratch->bag_rows, .weights = scratch->bag_weights, .stride = 1};
        for (; term < end && term->bag == bag; term++, sum.n_all++)
            scratch->bag_rows[sum.n_all] = scratch->sources.rows[term->source],
            scratch->bag_weights[sum.n_all] = term->forward;
        sum_rows(scratch->bags.copies + (size_t)bag * state->shape.stride, NULL, &sum, state->shape.dimension);
    }
    for (int i = 0; i < tile->n_inputs; i++)
        scratch->bags.rows[i] = scratch->bags.copies + (size_t)i * state->shape.wide;
}

INLINE void score_block(kernel_state *state, int first, const int n_rows) {
    const int n = state->tile->n_negatives;
    const float *inputs[DOT_ROWS];
    for (int i = 0; i < n_rows; i++) inputs[i] = state->inputs[first + i];
    for (int j = 0; j < n; j += 4) {
        quad dots[DOT_ROWS];
        fetch_some(state);
        dot_block(inputs, n_rows, state->scratch->negatives.rows + j, used_width(state->shape, state->shape.blocks),
                  dots);
        for (int i = 0; i < n_rows; i++) QUAD_AT(state->scratch->scores + (first + i) * n + j) = dots[i];
    }
}

INLINE void score_negatives(kernel_state *state) {
    const tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const int n = tile->n_negatives, n_inputs = tile->n_inputs;
    int first = 0;
    for (; first + DOT_ROWS <= n_inputs; first += DOT_ROWS) score_block(state, first, DOT_ROWS);
    for (; first < n_inputs; first++) score_block(state, first, 1);
    for (int i = 0; i < n_inputs; i++) {
        for (int j = 0; j < n; j += LANES) { /* what spills over is overwritten by the next row */
            AT(scratch->positive + i * n + j) = splat(0);
            AT(scratch->negative + i * n + j) = splat(tile->noise[i]);
        }
    }
}

/* Lists the cells that are pairs, eight at a time whether there are that many or not: it saves branches. */
INLINE int list_pairs(const tile *tile, uint16_t *pairs) {
    int n = 0;
    for (int i = 0; i < tile->n_inputs; i++) {
        uint64_t mask = tile->targets_of[i];
        uint16_t *next = pairs + n;
        n += __builtin_popcountll(mask);
        do {
            for (int k = 0; k < 8; k++, mask &= mask - 1)
                *next++ = (uint16_t)(i * TILE_TARGETS + __builtin_ctzll(mask | UINT64_C(1) << 63));
        } while (mask);
    }
    return n;
}

INLINE void score_pairs(kernel_state *state) {
    const tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const int first = tile->n_inputs * tile->n_negatives, n_pairs = state->n_pairs;
    for (int p = 0; p < n_pairs; p += 4) {
        const float *inputs[4], *targets[4];
        for (int i = 0; i < 4; i++) {
            const unsigned cell = scratch->pairs[MIN(p + i, n_pairs - 1)];
            inputs[i] = state->inputs[cell / TILE_TARGETS];
            targets[i] = scratch->targets.rows[cell % TILE_TARGETS];
            scratch->positive[first + p + i] = tile->weights[cell].positive;
            scratch->negative[first + p + i] = tile->weights[cell].negative;
        }
        fetch_some(state);
        QUAD_AT(scratch->scores + first + p) = four_dots(inputs, targets, state->shape.wide);
    }
}

/* Turns each score into the gradient at it, and returns the loss. */
static double differentiate(tile_scratch *scratch, int n) {
    float *scores = scratch->scores, *positives = scratch->positive, *negatives = scratch->negative;
    const bool wants_loss = scratch->wants_loss;
    vector loss[4][SUM_PARTS] = {0};
    for (int at = n; at < n + SUM_PARTS * LANES; at += LANES)
        AT(scores + at) = AT(positives + at) = AT(negatives + at) = splat(0);
    for (int first = 0; first < n; first += SUM_PARTS * LANES) {
        for (int part = 0, at = first; part < SUM_PARTS; part++, at += LANES) {
            vector score = AT(scores + at), positive = AT(positives + at), negative = AT(negatives + at);
            vector small = exp_of_minus_abs(score), both = positive + negative;
            /* The score points to one label; this is the probability left for the other. */
            vector doubt = both * small / (1 + small);
            int_vector below_zero = score < 0;
            vector pull = choose(below_zero, positive, -negative);
            AT(scores + at) = pull + choose(below_zero, -doubt, doubt);
            if (wants_loss) loss[0][part] += multiply_add(both, log_one_plus(small), -pull * score);
        }
    }
    return four_totals(loss)[0];
}

/* The gradients of up to GROUP rows, whose step sizes are worked out together. */
enum { GROUP = TILE_INPUTS };

typedef struct {
    float *gradients;
    vector (*squares)[SUM_PARTS];
} row_group;

INLINE void find_gradient(kernel_state *state, row_group *group, int i, const tile_row *row, const float *view,
                          size_t blocks, row_sum sum) {
    const tile_shape shape = state->shape;
    fetch_some(state);
    if (row->rate == 0) return;
    sum.own = view, sum.own_weight = -row->decay;
    sum_rows(group->gradients + (size_t)i * shape.wide, group->squares[i], &sum, used_width(shape, blocks));
}

INLINE void step_rows(kernel_state *state, row_group *group, const tile_row *rows, int n, size_t blocks) {
    const tile_shape shape = state->shape;
    float lengths[GROUP], rates[GROUP] = {0}, divisors[GROUP] = {0};
    for (int i = 0; i < n; i += 4) QUAD_AT(lengths + i) = four_totals(group->squares + i);
    const float to_mean = 1.0f / (float)(blocks * shape.dimension);
    for (int i = 0; i < n; i++) {
        float rate = rates[i] = rows[i].rate;
        if (rows[i].squares && rate != 0) divisors[i] = (*rows[i].squares += lengths[i] * to_mean) + ADAGRAD_FLOOR;
        else divisors[i] = 1 + STEP_GUARD * rate * rate * lengths[i];
    }
    for (int i = 0; i < n; i += LANES) AT(rates + i) /= square_root(AT(divisors + i));
    for (int i = 0; i < n; i++) {
        fetch_some(state);
        for (size_t block = 0; rows[i].rate != 0 && block < blocks; block++) {
            float *values = rows[i].values + block * shape.dimension;
            const float *gradient = group->gradients + (size_t)i * shape.wide + block * shape.stride;
            add_scaled(values, values, rates[i], gradient, shape.dimension);
        }
    }
}

INLINE void update_negatives(kernel_state *state, row_group *group) {
    const tile *tile = state->tile;
    const tile_shape shape = state->shape;
    const int n = tile->n_negatives;
    for (int first = 0; first < n; first += GROUP) {
        bool any_learns = false;
        for (int j = first; j < MIN(n, first + GROUP); j++) any_learns |= tile->negatives[j].rate != 0;
        for (int j = first; any_learns && j < MIN(n, first + GROUP); j += 4) {
            float *gradient = group->gradients + (size_t)(j - first) * shape.wide;
            const shared_sums terms = {state->inputs, state->scratch->scores + j, 1, n, tile->n_inputs};
            fetch_some(state);
            sum_four(gradient, shape.wide, &terms, used_width(shape, shape.blocks));
            const float *const four[] = {gradient, gradient + shape.wide, gradient + 2 * shape.wide,
                                         gradient + 3 * shape.wide};
            four_partial_dots(four, four, shape.wide, group->squares + j - first);
        }
        if (any_learns) step_rows(state, group, tile->negatives + first, MIN(n - first, GROUP), shape.blocks);
    }
}

INLINE void update_targets(kernel_state *state, row_group *group) {
    const tile *tile = state->tile;
    const tile_scratch *scratch = state->scratch;
    const int n = tile->n_targets;
    for (int first = 0; first < n; first += GROUP) {
        for (int t = first; t < MIN(n, first + GROUP); t++) {
            row_sum sum = {.rows = state->inputs,
                           .weights = scratch->pair_gradients + t,
                           .stride = TILE_TARGETS,
                           .mask = tile->inputs_of[t]};
            find_gradient(state, group, t - first, &tile->targets[t], scratch->targets.rows[t], state->shape.blocks,
                          sum);
        }
        step_rows(state, group, tile->targets + first, MIN(n - first, GROUP), state->shape.blocks);
    }
}

INLINE void update_sources_through_bags(kernel_state *state, row_group *group) {
    const tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const int n = tile->n_sources;
    /* A counting sort of the terms by source. */
    int32_t *ends = memset(scratch->bag_ends, 0, (size_t)(n + 1) * sizeof *ends);
    for (int t = 0; t < tile->n_terms; t++) ends[tile->terms[t].source + 1]++;
    for (int s = 0; s < n; s++) ends[s + 1] += ends[s];
    for (const bag_term *term = tile->terms; term < tile->terms + tile->n_terms; term++) {
        const int place = ends[term->source]++;
        scratch->bag_rows[place] = scratch->input_gradients + (size_t)term->bag * state->shape.stride;
        scratch->bag_weights[place] = term->backward;
    }
    for (int first = 0, start = 0; first < n; first += GROUP) {
        for (int s = first; s < MIN(n, first + GROUP); start = ends[s++]) {
            row_sum sum = {.rows = scratch->bag_rows + start,
                           .weights = scratch->bag_weights + start,
                           .stride = 1,
                           .n_all = ends[s] - start};
            find_gradient(state, group, s - first, &tile->sources[s], scratch->sources.rows[s], 1, sum);
        }
        step_rows(state, group, tile->sources + first, MIN(n - first, GROUP), 1);
    }
}

/* The inputs' gradients come first and their steps last, so that every gradient sees the rows as they were. */
INLINE void update(kernel_state *state) {
    tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const int n = tile->n_negatives;
    for (int p = 0; p < state->n_pairs; p++) {
        scratch->pair_gradients[scratch->pairs[p]] = scratch->scores[tile->n_inputs * n + p];
        tile->weights[scratch->pairs[p]] = (pair_weights){0, 0};
    }
    row_group inputs = {scratch->input_gradients, (void *)scratch->squares[0]};
    row_group others = {scratch->gradients, (void *)scratch->squares[1]};
    for (int i = 0; i < tile->n_inputs; i++) {
        float *gradient = inputs.gradients + (size_t)i * state->shape.wide;
        const float *const *negatives = scratch->negatives.rows, *weights = scratch->scores + i * n;
        const size_t width = used_width(state->shape, state->shape.blocks);
        if (i % 4 == 0 && i + 1 == tile->n_inputs)
            sum_any_width(gradient, NULL, &(row_sum){.rows = negatives, .weights = weights, .stride = 1, .n_all = n},
                          width);
        else if (i % 4 == 0) /* past the last input this sums other scores, into rows that nothing reads */
            sum_four(gradient, state->shape.wide, &(shared_sums){negatives, weights, n, 1, n}, width);
        row_sum sum = {.start = gradient,
                       .rows = scratch->targets.rows,
                       .stride = 1,
                       .weights = scratch->pair_gradients + i * TILE_TARGETS,
                       .mask = tile->targets_of[i]};
        const tile_row *row = tile->n_terms ? &(tile_row){.rate = 1} : &tile->sources[i];
        find_gradient(state, &inputs, i, row, state->inputs[i], state->shape.blocks, sum);
    }
    update_negatives(state, &others);
    update_targets(state, &others);
    if (tile->n_terms) update_sources_through_bags(state, &others);
    else step_rows(state, &inputs, tile->sources, tile->n_inputs, 1);
}

INLINE double run_tile(tile *now, const tile *next, tile_scratch *scratch, const tile_shape shape) {
    kernel_state state = {now, scratch, shape, .inputs = now->n_terms ? scratch->bags.rows : scratch->sources.rows};
    state.n_pairs = list_pairs(now, scratch->pairs);
    plan_fetches(&state, next);
    view_rows(&scratch->sources, now->sources, now->n_sources, shape, 1);
    view_rows(&scratch->targets, now->targets, now->n_targets, shape, shape.blocks);
    view_rows(&scratch->negatives, now->negatives, now->n_negatives, shape, shape.blocks);
    if (now->n_terms) fill_bags(&state);
    score_negatives(&state);
    score_pairs(&state);
    double loss = differentiate(scratch, now->n_inputs * now->n_negatives + state.n_pairs);
    update(&state);
    while (state.upcoming != state.upcoming_end) fetch_some(&state);
    return loss;
}

/* The same code with constant bounds, for the default sizes of Item2Vec and of gensim's classes. */
double KERNEL_NAME(tile *now, const tile *next, tile_scratch *scratch) {
    const tile_shape shape = scratch->shape;
    if (shape.blocks == 1 && shape.dimension == 128) return run_tile(now, next, scratch, shape_of(128, 1));
    if (shape.blocks == 1 && shape.dimension == 100) return run_tile(now, next, scratch, shape_of(100, 1));
    return run_tile(now, next, scratch, shape);
}
