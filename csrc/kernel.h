/* The tile kernel, compiled once for each instruction set by kernel_*.c.
   All gradients are taken at copies of the rows, so the order of the updates does not matter. */
#include "tile.h"
#include "vector.h"

enum { GROUP = TILE_INPUTS }; /* rows whose step sizes are worked out together */

typedef struct {
    const tile *tile;
    tile_scratch *scratch;
    const float *inputs;
    /* The next tile's rows are fetched a little at a time, so that memory and arithmetic overlap. */
    const char **upcoming, **upcoming_end;
    int fetches_at_once;
} kernel_state;

/* A weighted sum of `n_dense` rows that lie `stride` apart, and of `n_listed` others. */
typedef struct {
    const float *dense, *weights;
    size_t stride, weight_stride;
    int n_dense, n_listed;
    const weighted_row *listed;
} row_sum;

INLINE const char **queue_rows(const char **queue, const tile_row *rows, int n, size_t width) {
    for (int i = 0; i < n; i++) {
        const char *first = (const char *)((uintptr_t)rows[i].values & -(uintptr_t)CACHE_LINE);
        for (; first < (const char *)(rows[i].values + width); first += PREFETCH_BYTES) *queue++ = first;
    }
    return queue;
}

INLINE void plan_fetches(kernel_state *state, const tile *next) {
    const tile *now = state->tile;
    size_t dimension = state->scratch->dimension, width = dimension * state->scratch->blocks;
    const char **queue = state->upcoming = state->scratch->upcoming;
    if (next) {
        queue = queue_rows(queue, next->sources, next->n_sources, dimension);
        queue = queue_rows(queue, next->targets, next->n_targets, width);
        queue = queue_rows(queue, next->negatives, next->n_fresh, width);
    }
    state->upcoming_end = queue;
    int chances = now->n_inputs * (now->n_negatives + 8) / 8 + now->n_pairs / 4 + now->n_targets + now->n_negatives;
    state->fetches_at_once = (int)(queue - state->upcoming + chances - 1) / chances;
}

INLINE void fetch_some(kernel_state *state) {
    for (int i = 0; i < state->fetches_at_once && state->upcoming < state->upcoming_end; i++, state->upcoming++)
        for (int at = 0; at < PREFETCH_BYTES; at += CACHE_LINE) __builtin_prefetch(*state->upcoming + at, 1);
}

INLINE void sum_columns(float *total, const row_sum *sum, size_t at, const int n_vectors) {
    vector sums[MAX_SUMS];
    for (int v = 0; v < n_vectors; v++) sums[v] = splat(0);
    const float *row = sum->dense + at, *weight = sum->weights;
    for (int i = 0; i < sum->n_dense; i++, row += sum->stride, weight += sum->weight_stride)
        for (int v = 0; v < n_vectors; v++) sums[v] = multiply_add(splat(*weight), AT(row + v * LANES), sums[v]);
    for (const weighted_row *term = sum->listed; term < sum->listed + sum->n_listed; term++)
        for (int v = 0; v < n_vectors; v++)
            sums[v] = multiply_add(splat(term->weight), AT(term->row + at + v * LANES), sums[v]);
    for (int v = 0; v < n_vectors; v++) AT(total + at + v * LANES) = sums[v];
}

/* Works through the row in as few pieces as the registers allow; each case has constant bounds. */
static void sum_rows(float *total, const row_sum *sum, size_t width) {
    for (size_t at = 0; at < width;) {
        size_t left = (width - at + LANES - 1) / LANES, n = left <= MAX_SUMS ? left : left < 24 ? 8 : 12;
        switch (n) {
#define CASE(n) case n: sum_columns(total, sum, at, n); break;
            CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7)
            CASE(8) CASE(9) CASE(10) CASE(11) CASE(12) CASE(13) CASE(14)
#undef CASE
        }
        at += n * LANES;
    }
}

INLINE size_t used_width(const tile_scratch *scratch, size_t blocks) {
    return (blocks - 1) * scratch->stride + scratch->dimension;
}

static void gather(float *copies, const tile_row *rows, int n, const tile_scratch *scratch, size_t blocks) {
    const size_t dimension = scratch->dimension, stride = scratch->stride;
    for (int i = 0; i < n; i++) {
        if (rows[i].squares) __builtin_prefetch(rows[i].squares, 1);
        for (size_t block = 0; block < blocks; block++, copies += stride)
            copy_row(copies, rows[i].values + block * dimension, dimension);
    }
}

static void fill_bags(kernel_state *state) {
    const tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const bag_term *term = tile->terms, *end = term + tile->n_terms;
    for (int bag = 0; bag < tile->n_inputs * (int)scratch->blocks; bag++) {
        row_sum sum = {.dense = scratch->sources, .listed = scratch->bag_rows};
        for (; term < end && term->bag == bag; term++)
            scratch->bag_rows[sum.n_listed++] =
                (weighted_row){scratch->sources + (size_t)term->source * scratch->stride, term->forward};
        fetch_some(state);
        sum_rows(scratch->inputs + (size_t)bag * scratch->stride, &sum, scratch->dimension);
    }
}

static void score_negatives(kernel_state *state) {
    const tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const size_t wide = scratch->wide;
    const int n = tile->n_negatives;
    for (int i = 0; i < tile->n_inputs; i += 2) {
        const float *x0 = state->inputs + (size_t)i * wide, *x1 = x0 + wide, *y = scratch->negatives;
        float *scores = scratch->scores + i * n;
        for (int j = 0; j < n; j += 4, y += 4 * wide) {
            const float *y0 = y, *y1 = y + wide, *y2 = y + 2 * wide, *y3 = y + 3 * wide;
            fetch_some(state);
            if (i + 1 == tile->n_inputs) {
                QUAD_AT(scores + j) = four_dots((const float *[]){x0, x0, x0, x0}, (const float *[]){y0, y1, y2, y3}, wide);
                continue;
            }
            quad a = four_dots((const float *[]){x0, x0, x1, x1}, (const float *[]){y0, y1, y0, y1}, wide);
            quad b = four_dots((const float *[]){x0, x0, x1, x1}, (const float *[]){y2, y3, y2, y3}, wide);
            QUAD_AT(scores + j) = (quad){a[0], a[1], b[0], b[1]};
            QUAD_AT(scores + n + j) = (quad){a[2], a[3], b[2], b[3]};
        }
    }
    for (int i = 0; i < tile->n_inputs; i++) {
        for (int j = 0; j < n; j += LANES) { /* what spills over is overwritten by the next row */
            AT(scratch->positive + i * n + j) = splat(0);
            AT(scratch->negative + i * n + j) = splat(tile->noise[i]);
        }
    }
}

static void score_pairs(kernel_state *state) {
    const tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const int first = tile->n_inputs * tile->n_negatives;
    for (int p = 0; p < tile->n_pairs; p += 4) {
        const float *inputs[4], *targets[4];
        for (int i = 0; i < 4; i++) {
            const tile_pair *pair = &tile->pairs[MIN(p + i, tile->n_pairs - 1)];
            inputs[i] = state->inputs + pair->input * scratch->wide;
            targets[i] = scratch->targets + pair->target * scratch->wide;
            scratch->positive[first + p + i] = pair->positive;
            scratch->negative[first + p + i] = pair->negative;
        }
        fetch_some(state);
        QUAD_AT(scratch->scores + first + p) = four_dots(inputs, targets, scratch->wide);
    }
}

/* Turns each score into the gradient at it, and returns the loss. */
static double differentiate(tile_scratch *scratch, int n) {
    vector loss[4][SUM_PARTS] = {0};
    for (int at = n; at < n + SUM_PARTS * LANES; at += LANES)
        AT(scratch->scores + at) = AT(scratch->positive + at) = AT(scratch->negative + at) = splat(0);
    for (int first = 0; first < n; first += SUM_PARTS * LANES) {
        for (int part = 0, at = first; part < SUM_PARTS; part++, at += LANES) {
            vector score = AT(scratch->scores + at);
            vector positive = AT(scratch->positive + at), negative = AT(scratch->negative + at);
            vector small = exp_of_minus_abs(score), both = positive + negative;
            /* The score points to one label; this is the probability left for the other. */
            vector doubt = both * small / (1 + small);
            int_vector below_zero = score < 0;
            vector pull = choose(below_zero, positive, -negative);
            AT(scratch->scores + at) = pull + choose(below_zero, -doubt, doubt);
            if (scratch->wants_loss) loss[0][part] += multiply_add(both, log_one_plus(small), -pull * score);
        }
    }
    return four_totals(loss)[0];
}

/* Applies up to GROUP gradients. SGD's step shrinks by 1 / sqrt(1 + |step|^2): a shared row's would diverge. */
static void step_rows(const tile_row *rows, int n, const tile_scratch *scratch, size_t blocks) {
    const size_t dimension = scratch->dimension, stride = scratch->stride, wide = scratch->wide;
    float lengths[GROUP] = {0}, rates[GROUP] = {0}, divisors[GROUP] = {0};
    for (int i = 0; i < n; i += 4) {
        const float *g = scratch->gradients + (size_t)i * wide, *four[] = {g, g + wide, g + 2 * wide, g + 3 * wide};
        QUAD_AT(lengths + i) = four_dots(four, four, blocks * stride);
    }
    const float to_mean = 1.0f / (float)(blocks * dimension);
    for (int i = 0; i < n; i++) {
        float rate = rates[i] = rows[i].rate;
        if (rows[i].squares && rate != 0) divisors[i] = (*rows[i].squares += lengths[i] * to_mean) + ADAGRAD_FLOOR;
        else divisors[i] = 1 + rate * rate * lengths[i];
    }
    for (int i = 0; i < n; i += LANES) AT(rates + i) /= square_root(AT(divisors + i));
    for (int i = 0; i < n; i++) {
        if (rows[i].rate == 0) continue;
        for (size_t block = 0; block < blocks; block++) {
            float *values = rows[i].values + block * dimension;
            add_scaled(values, values, rates[i], scratch->gradients + (size_t)i * wide + block * stride, dimension);
        }
    }
}

/* Notes that row i of n has its gradient, and steps when its group is complete. */
INLINE void finish_row(const tile_row *rows, int i, int n, const tile_scratch *scratch, size_t blocks) {
    if (i % GROUP == GROUP - 1 || i == n - 1) step_rows(rows + i - i % GROUP, i % GROUP + 1, scratch, blocks);
}

/* `sum->listed` has room for one more row, which is where the decay goes. */
INLINE void update_row(kernel_state *state, const tile_row *rows, int i, int n, const float *copies, size_t blocks,
                       row_sum *sum) {
    tile_scratch *scratch = state->scratch;
    fetch_some(state);
    if (rows[i].rate != 0) {
        if (rows[i].decay != 0)
            ((weighted_row *)sum->listed)[sum->n_listed++] =
                (weighted_row){copies + (size_t)i * blocks * scratch->stride, -rows[i].decay};
        sum_rows(scratch->gradients + (size_t)(i % GROUP) * scratch->wide, sum, used_width(scratch, blocks));
    }
    finish_row(rows, i, n, scratch, blocks);
}

static void update_sources_through_bags(kernel_state *state) {
    const tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    /* A counting sort of the terms by source, with a spare place after each source's. */
    int32_t *ends = memset(scratch->bag_ends, 0, (size_t)(tile->n_sources + 1) * sizeof *ends);
    for (int t = 0; t < tile->n_terms; t++) ends[tile->terms[t].source + 1]++;
    for (int s = 0; s < tile->n_sources; s++) ends[s + 1] += ends[s] + 1;
    for (const bag_term *term = tile->terms; term < tile->terms + tile->n_terms; term++)
        scratch->bag_rows[ends[term->source]++] =
            (weighted_row){scratch->input_gradients + (size_t)term->bag * scratch->stride, term->backward};
    for (int s = 0, first = 0; s < tile->n_sources; first = ends[s++] + 1) {
        row_sum sum = {.dense = scratch->sources, .listed = scratch->bag_rows + first, .n_listed = ends[s] - first};
        update_row(state, tile->sources, s, tile->n_sources, scratch->sources, 1, &sum);
    }
}

static void update(kernel_state *state) {
    const tile *tile = state->tile;
    tile_scratch *scratch = state->scratch;
    const size_t wide = scratch->wide, blocks = scratch->blocks;
    const int n = tile->n_negatives;
    const float *pair_gradients = scratch->scores + tile->n_inputs * n;
    int of_input[TILE_INPUTS] = {0}, of_target[TILE_TARGETS] = {0};
    for (int p = 0; p < tile->n_pairs; p++) {
        int i = tile->pairs[p].input, t = tile->pairs[p].target;
        scratch->by_input[i][of_input[i]++] = (weighted_row){scratch->targets + (size_t)t * wide, pair_gradients[p]};
        scratch->by_target[t][of_target[t]++] = (weighted_row){state->inputs + (size_t)i * wide, pair_gradients[p]};
    }
    for (int j = 0; j < n; j++) {
        weighted_row spare;
        row_sum sum = {state->inputs, scratch->scores + j, wide, (size_t)n, tile->n_inputs, 0, &spare};
        update_row(state, tile->negatives, j, n, scratch->negatives, blocks, &sum);
    }
    for (int t = 0; t < tile->n_targets; t++) {
        row_sum sum = {.dense = state->inputs, .listed = scratch->by_target[t], .n_listed = of_target[t]};
        update_row(state, tile->targets, t, tile->n_targets, scratch->targets, blocks, &sum);
    }
    for (int i = 0; i < tile->n_inputs; i++) {
        row_sum sum = {scratch->negatives, scratch->scores + i * n, wide, 1, n, of_input[i], scratch->by_input[i]};
        if (tile->n_terms) {
            fetch_some(state);
            sum_rows(scratch->input_gradients + (size_t)i * wide, &sum, used_width(scratch, blocks));
        } else {
            update_row(state, tile->sources, i, tile->n_inputs, scratch->sources, 1, &sum);
        }
    }
    if (tile->n_terms) update_sources_through_bags(state);
}

double KERNEL_NAME(const tile *now, const tile *next, tile_scratch *scratch) {
    kernel_state state = {.tile = now, .scratch = scratch, .inputs = now->n_terms ? scratch->inputs : scratch->sources};
    plan_fetches(&state, next);
    gather(scratch->sources, now->sources, now->n_sources, scratch, 1);
    gather(scratch->targets, now->targets, now->n_targets, scratch, scratch->blocks);
    gather(scratch->negatives, now->negatives, now->n_negatives, scratch, scratch->blocks);
    if (now->n_terms) fill_bags(&state);
    score_negatives(&state);
    score_pairs(&state);
    double loss = differentiate(scratch, now->n_inputs * now->n_negatives + now->n_pairs);
    update(&state);
    return loss;
}
