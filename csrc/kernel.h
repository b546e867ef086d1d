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

/* Writes the row's gradient, with its decay, and returns the square of its length. */
INLINE float find_gradient(kernel_state *state, float *gradient, const tile_row *row, const float *view, size_t blocks,
                           row_sum sum) {
    fetch_some(state);
    if (row->rate == 0) return 0;
    vector squares[SUM_PARTS];
    sum.own = view, sum.own_weight = -row->decay;
    sum_rows(gradient, squares, &sum, used_width(state->shape, blocks));
    return total_of(squares);
}

INLINE void step_row(kernel_state *state, const tile_row *row, const float *gradient, float length, size_t blocks) {
    const tile_shape shape = state->shape;
    if (row->rate != 0) {
        const float size = step_size(row, length, blocks * shape.dimension);
        for (size_t block = 0; block < blocks; block++) {
            float *values = row->values + block * shape.dimension;
            add_scaled(values, values, size, gradient + block * shape.stride, shape.dimension);
        }
    }
    fetch_some(state);
}

/* Both at once, for a row that no later gradient reads. A short gradient then stays in registers. */
INLINE void learn_row(kernel_state *state, const tile_row *row, const float *view, size_t blocks, row_sum sum) {
    _Alignas(CACHE_LINE) float held[128];
    const bool is_short = __builtin_constant_p(state->shape.wide) && state->shape.wide <= 128;
    float *gradient = is_short ? held : state->scratch->gradients;
    step_row(state, row, gradient, find_gradient(state, gradient, row, view, blocks, sum), blocks);
}

INLINE void update_negatives(kernel_state *state) {
    const tile *tile = state->tile;
    const tile_shape shape = state->shape;
    float *gradient = state->scratch->gradients;
    const float *const four[] = {gradient, gradient + shape.wide, gradient + 2 * shape.wide, gradient + 3 * shape.wide};
    for (int j = 0; j < tile->n_negatives; j += 4) {
        const tile_row *rows = tile->negatives + j;
        if (rows[0].rate == 0 && rows[1].rate == 0 && rows[2].rate == 0 && rows[3].rate == 0) continue;
        const shared_sums terms = {state->inputs, state->scratch->scores + j, 1, tile->n_negatives, tile->n_inputs};
        fetch_some(state);
        sum_four(gradient, shape.wide, &terms, used_width(shape, shape.blocks));
        const quad lengths = four_dots(four, four, shape.wide);
        for (int i = 0; i < 4; i++) step_row(state, rows + i, four[i], lengths[i], shape.blocks);
    }
}

INLINE void update_targets(kernel_state *state) {
    const tile *tile = state->tile;
    const tile_scratch *scratch = state->scratch;
    for (int t = 0; t < tile->n_targets; t++) {
        row_sum sum = {.rows = state->inputs,
                       .weights = scratch->pair_gradients + t,
                       .stride = TILE_TARGETS,
                       .mask = scratch->inputs_of[t]};
        learn_row(state, &tile->targets[t], scratch->targets.rows[t], state->shape.blocks, sum);
    }
}

INLINE void update_sources_through_bags(kernel_state *state) {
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
    for (int s = 0, start = 0; s < n; start = ends[s++]) {
        row_sum sum = {.rows = scratch->bag_rows + start,
                       .weights = scratch->bag_weights + start,
                       .stride = 1,
                       .n_all = ends[s] - start};
        learn_row(state, &tile->sources[s], scratch->sources.rows[s], 1, sum);
    }
}

/* The inputs' gradients come first and their steps last, so that every gradient sees the rows as they were. */
INLINE void update(kernel_state *state) {
    tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const int n = tile->n_negatives;
    const float *of_pairs = scratch->scores + tile->n_inputs * n;
    memset(scratch->inputs_of, 0, sizeof scratch->inputs_of);
    for (int p = 0; p < state->n_pairs; p++) {
        const unsigned cell = scratch->pairs[p];
        scratch->pair_gradients[cell] = of_pairs[p];
        scratch->inputs_of[cell % TILE_TARGETS] |= 1u << cell / TILE_TARGETS;
        tile->weights[cell] = (pair_weights){0, 0};
    }
    float lengths[TILE_INPUTS];
    for (int i = 0; i < tile->n_inputs; i++) {
        float *gradient = scratch->input_gradients + (size_t)i * state->shape.wide;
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
        lengths[i] = find_gradient(state, gradient, row, state->inputs[i], state->shape.blocks, sum);
    }
    update_negatives(state);
    update_targets(state);
    if (tile->n_terms) update_sources_through_bags(state);
    for (int i = 0; !tile->n_terms && i < tile->n_inputs; i++)
        step_row(state, &tile->sources[i], scratch->input_gradients + (size_t)i * state->shape.wide, lengths[i], 1);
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
