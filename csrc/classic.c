/* The classic kernel, as in word2vec.c: one pair at a time, a table for the sigmoid, BLAS for the rows.
   It is the readable definition of what the tile kernel does in bulk. */
#include <math.h>

#include "lane.h"

enum { TABLE_CELLS = 1000, MAX_SCORE = 6, LOOK_AHEAD = 4 };

static float sigmoids[TABLE_CELLS], losses[TABLE_CELLS];

__attribute__((constructor)) static void fill_tables(void) {
    for (int cell = 0; cell < TABLE_CELLS; cell++) {
        double score = ((cell + 0.5) / TABLE_CELLS * 2 - 1) * MAX_SCORE;
        sigmoids[cell] = (float)(1 / (1 + exp(-score)));
        losses[cell] = (float)log1p(exp(-score));
    }
}

static float dot(const training_job *job, int n, const float *x, const float *y) {
    int one = 1;
    return job->sdot(&n, (float *)x, &one, (float *)y, &one);
}

static void add(const training_job *job, int n, float scale, const float *x, float *to) {
    int one = 1;
    job->saxpy(&n, &scale, (float *)x, &one, to, &one);
}

/* Moves a row along scale * direction, less its decay, by the optimiser's rule. `length` is |direction|^2. */
static void step(const training_job *job, tile_row row, int n, float scale, const float *direction, float length) {
    if (row.rate == 0) return;
    length *= scale * scale;
    if (row.decay != 0)
        length += row.decay *
                  (row.decay * dot(job, n, row.values, row.values) - 2 * scale * dot(job, n, row.values, direction));
    length = MAX(length, 0);
    const float size = step_size(&row, length, (size_t)n);
    for (int i = 0; row.decay != 0 && i < n; i++) row.values[i] *= 1 - size * row.decay;
    add(job, n, size * scale, direction, row.values);
}

typedef struct {
    lane *lane;
    int width;
    float length; /* |hidden|^2 */
} pair_state;

/* One term of the loss: the input against one output row. */
static void predict(const pair_state *pair, row_key key, bool label, float weight, float decay) {
    lane *lane = pair->lane;
    tile_row output = locate(lane, key, decay);
    if (lane->touched) return;
    float score = dot(lane->job, pair->width, lane->hidden, output.values);
    float margin = label ? score : -score, miss = margin < 0, loss = MAX(-margin, 0);
    if (fabsf(margin) < MAX_SCORE) {
        int cell = MIN((int)((margin + MAX_SCORE) * (TABLE_CELLS / 2.0f / MAX_SCORE)), TABLE_CELLS - 1);
        miss = 1 - sigmoids[cell], loss = losses[cell];
    }
    float gradient = weight * (label ? miss : -miss);
    lane->done.loss += weight * loss;
    add(lane->job, pair->width, gradient, output.values, lane->error);
    step(lane->job, output, pair->width, gradient, lane->hidden, pair->length);
}

static float weight_of(const example *example, int source, float usual) {
    return example->weights ? example->weights[source] : usual;
}

static pair_state read_input(lane *lane, const example *example) {
    const training_job *job = lane->job;
    pair_state pair = {lane, input_blocks(job) * job->dimension, 0};
    if (lane->touched) return pair;
    memset(lane->hidden, 0, (size_t)pair.width * sizeof(float));
    memset(lane->error, 0, (size_t)pair.width * sizeof(float));
    for (int i = 0; i < example->n_sources; i++)
        add(job, job->dimension, weight_of(example, i, example->forward), locate(lane, example->sources[i], 0).values,
            lane->hidden + i % input_blocks(job) * job->dimension);
    pair.length = dot(job, pair.width, lane->hidden, lane->hidden);
    return pair;
}

static void update_input(lane *lane, const example *example, float decay) {
    const training_job *job = lane->job;
    float length = 0;
    for (int i = 0; i < example->n_sources; i++) {
        tile_row source = locate(lane, example->sources[i], source_decay(job, example->sources[i], decay));
        if (lane->touched) continue;
        const float *error = lane->error + i % input_blocks(job) * job->dimension;
        if (i < input_blocks(job)) length = dot(job, job->dimension, error, error);
        step(job, source, job->dimension, weight_of(example, i, example->backward), error, length);
    }
}

void classic_example(lane *lane, const example *example) {
    const training_job *job = lane->job;
    const weighted_items targets = example->targets, rivals = example->rivals;
    const row_table *noise = &job->tables[TABLE_OUTPUT];
    const float decay = job->decay / (float)targets.count; /* once for each event, as in a tile */
    for (const int32_t *row = targets.rows; row < targets.rows + targets.count; row++) {
        const pair_state pair = read_input(lane, example);
        if (job->negative) predict(&pair, key_of(TABLE_OUTPUT, *row), true, targets.weight, decay);
        for (int k = 0; k < job->negative; k++) {
            prefetch_negative(lane, lane->n_draws + 3 * LOOK_AHEAD);
            prefetch_row(noise->values + row_of(draw_negative(lane, lane->n_draws + LOOK_AHEAD)) * noise->width,
                         noise->width);
            predict(&pair, draw_negative(lane, lane->n_draws++), false, targets.weight, 0);
        }
        for (int64_t i = job->paths.offsets ? job->paths.offsets[*row] : 0;
             job->paths.offsets && i < job->paths.offsets[*row + 1]; i++)
            predict(&pair, key_of(TABLE_TREE, job->paths.values[i] / 2), job->paths.values[i] % 2 == 0, targets.weight,
                    decay);
        for (int i = 0; row == targets.rows && i < rivals.count; i++)
            predict(&pair, key_of(TABLE_OUTPUT, rivals.rows[i]), false, rivals.weight, 0);
        update_input(lane, example, decay);
        lane->done.pairs += targets.weight;
    }
}
