/* The loss of words under hierarchical softmax, given their whole windows. */
#include <math.h>

#include "dots.h"
#include "search.h"

/* Sums log(1 + exp(score)), a few vectors at a time. */
typedef struct {
    float scores[128];
    int count;
    double sum;
} loss_sum;

INLINE double settle(loss_sum *losses) {
    vector sums = splat(0);
    while (losses->count % LANES) losses->scores[losses->count++] = -INFINITY;
    for (int at = 0; at < losses->count; at += LANES) {
        const vector scores = AT(losses->scores + at);
        const vector each = maximum(splat(0), scores) + log_one_plus(exp_of_minus_abs(scores));
        sums += choose(scores == -INFINITY, splat(0), each);
    }
    losses->count = 0;
    return losses->sum += total(sums);
}

/* Adds the losses of predicting a path from each of the inputs. */
INLINE void add_path(loss_sum *losses, const tree_corpus *corpus, const int32_t *path, int64_t depth,
                     const float *table, const int32_t *inputs, int64_t n_inputs) {
    for (int64_t first = 0; first < depth; first += 4) {
        const float *nodes[4];
        quad signs = {0}, past_the_end = {0};
        FOR_EACH(i, 4) {
            const int32_t entry = path[MIN(first + i, depth - 1)];
            nodes[i] = corpus->nodes + (size_t)(entry >> 1) * corpus->size;
            signs[i] = (float)(2 * (entry & 1) - 1), past_the_end[i] = first + i < depth ? 0 : -INFINITY;
        }
        for (int64_t i = 0; i < n_inputs; i++) {
            const quad dots = dots_with_four(table + (size_t)inputs[i] * corpus->size, nodes, corpus->size);
            QUAD_AT(losses->scores + losses->count) = dots * signs + past_the_end;
            if ((losses->count += 4) == sizeof losses->scores / sizeof(float)) settle(losses);
        }
    }
}

static bool path_losses(const tree_corpus *corpus, int64_t session, int64_t begin, int64_t end, float *bag,
                        double *out) {
    const int32_t *rows = corpus->rows;
    const size_t size = corpus->size;
    for (int64_t centre = begin; centre < end; centre++) {
        while (corpus->offsets[session + 1] <= centre) session++;
        const int64_t from = MAX(centre - corpus->window, corpus->offsets[session]);
        const int64_t to = MIN(centre + 1 + corpus->window, corpus->offsets[session + 1]);
        const int64_t start = corpus->path_offsets[rows[centre]], stop = corpus->path_offsets[rows[centre] + 1];
        if (start < 0 || stop < start || stop > corpus->n_entries) return false;
        for (int64_t at = start; at < stop; at++)
            if (corpus->entries[at] < 0 || corpus->entries[at] >> 1 >= corpus->n_nodes) return false;
        prefetch_row(corpus->vectors + (size_t)rows[MIN(to + 1, end - 1)] * size, size);
        __builtin_prefetch(&corpus->path_offsets[rows[MIN(centre + 2, end - 1)]]);

        const int32_t *path = corpus->entries + start;
        loss_sum losses;
        losses.count = 0, losses.sum = 0;
        if (corpus->skip_gram) {
            add_path(&losses, corpus, path, stop - start, corpus->vectors, rows + from, centre - from);
            add_path(&losses, corpus, path, stop - start, corpus->vectors, rows + centre + 1, to - centre - 1);
        } else {
            const float weight = corpus->mean ? 1 / (float)MAX(to - from - 1, 1) : 1;
            memset(bag, 0, size * sizeof(float));
            for (int64_t at = from; at < to; at++)
                if (at != centre) add_scaled(bag, bag, weight, corpus->vectors + (size_t)rows[at] * size, size);
            add_path(&losses, corpus, path, stop - start, bag, (int32_t[]){0}, 1);
        }
        out[centre - begin] = settle(&losses);
    }
    return true;
}
