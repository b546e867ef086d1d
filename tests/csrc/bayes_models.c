/* Fits Bayesian skip-gram to random sessions, and infers their posteriors as documents. FILE gets every result as
   floats. Usage: bayes_models FILE THREADS DIMENSION... */
#undef NDEBUG
#include <assert.h>
#include <stdio.h>

#include "bayes/bayes.h"
#include "train.h"

enum { ROWS = 400, SESSIONS = 60, EVENTS = SESSIONS * (SESSIONS - 1) / 2, WINDOW = 5, SIDE = 40, SWEEPS = 2 };

static FILE *numbers;
static int threads;
static int32_t tokens[EVENTS], rows[ROWS];
static int64_t offsets[SESSIONS + 1], lists[ROWS + 1];
static float keep[ROWS];

static void put(double value) { fwrite(&(float){(float)value}, sizeof(float), 1, numbers); }

/* Fills `lists` with each row's offset into the result. */
static pair *draw_sample(void) {
    static int64_t times[EVENTS], counts[ROWS], starts[ROWS + 1];
    static uint8_t baskets[SESSIONS];
    static double weights[ROWS];
    for (int i = 0; i < EVENTS; i++) times[i] = i + 3 * (i / 7);
    for (int s = 0; s < SESSIONS; s++) baskets[s] = s % 3 == 0;
    for (int r = 0; r <= ROWS; r++) starts[r] = (int64_t)SIDE * SIDE * r * r / ROWS / ROWS;
    pair_sampler sampler = {.source = {tokens, rows, keep, offsets, times, baskets, SESSIONS, ROWS, 6, WINDOW, 1},
                            .owners = {starts},
                            .side = SIDE,
                            .negative_weight = 2};
    assert(sampler_index(&sampler));
    sampler_measure(&sampler, 0, ROWS, counts, weights, threads);
    assert(sampler_match(&sampler));
    for (int r = 0; r < ROWS; r++) lists[r + 1] = lists[r] + MIN(counts[r] + 2 * (starts[r + 1] - starts[r]), ROWS);
    pair *pairs = malloc((size_t)lists[ROWS] * sizeof *pairs);
    assert(sampler_list(&sampler, 0, ROWS, lists, pairs, threads));
    sampler_free(&sampler);
    for (const pair *one = pairs; one < pairs + lists[ROWS]; one++) put(one->row), put(one->positive - one->negative);
    return pairs;
}

/* Rows of `size` random numbers and then zeros. With `parts` 2, each is followed by its variances. */
static float *random_table(size_t size, size_t width, size_t parts, uint64_t seed) {
    const size_t count = ROWS * parts * width;
    float *table = malloc(count * sizeof *table);
    fill_uniform(table, 0, (int64_t)count, 0.3f, seed, 1);
    for (size_t at = 0; at < count; at++) table[at] = at % width >= size ? 0 : at / width % parts ? 0.01f : table[at];
    return table;
}

static void sweep(const pair *pairs, size_t size, size_t width) {
    float *tables[2] = {random_table(size, width, 2, 1), random_table(size, width, 2, 2)};
    double fit[ROWS], divergence[ROWS];
    for (int half = 0; half < 2 * SWEEPS; half++) {
        const half_sweep step = {
            tables[half % 2], tables[1 - half % 2], lists, pairs, fit, divergence, 0, ROWS, size, width, 8, 1.2f, 2};
        assert(run_half_sweep(&bayes_baseline, &step, threads));
    }
    for (int r = 0; r < ROWS; r++) put(fit[r]), put(divergence[r]);
    for (int t = 0; t < 2; t++) fwrite(tables[t], sizeof(float), ROWS * 2 * width, numbers), free(tables[t]);
}

static void infer(size_t size, size_t width) {
    static double weights[ROWS], entropy[SESSIONS];
    static int64_t known[SESSIONS];
    static alias_cell noise[ROWS - 1];
    for (int r = 0; r < ROWS; r++) weights[r] = 1.0 / (r + 5);
    assert(!alias_build(weights, rows + 1, ROWS - 1, noise));
    float *words = random_table(size, width, 1, 3), *contexts = random_table(size, width, 1, 4);
    float *moments = malloc(2 * SESSIONS * size * sizeof *moments);
    const paragraph_model model = {words, contexts, keep, noise, ROWS, ROWS - 1, size, width, 1, WINDOW, 3, 2, 20};
    const posterior results = {moments, moments + SESSIONS * size, entropy, known};
    assert(infer_documents(&bayes_baseline, &model, tokens, offsets, rows, SESSIONS, results, threads));
    for (int s = 0; s < SESSIONS; s++) put(entropy[s]), put((double)known[s]);
    fwrite(moments, sizeof(float), 2 * SESSIONS * size, numbers);
    free(words), free(contexts), free(moments);
}

int main(int argc, char **argv) {
    assert(argc > 3 && (numbers = fopen(argv[1], "wb")) && (threads = atoi(argv[2])) > 0);
    for (int i = 0; i < EVENTS; i++) tokens[i] = (int32_t)random_below(random_at(1, (uint64_t)i), i % 2 ? ROWS : 20);
    for (int s = 0; s < SESSIONS; s++) offsets[s + 1] = offsets[s] + s; /* from empty to long */
    for (int r = 0; r < ROWS; r++) rows[r] = r ? r : -1, keep[r] = r < 20 ? 0.6f : 1;
    pair *pairs = draw_sample();
    for (int argument = 3; argument < argc; argument++) {
        const size_t size = (size_t)atoi(argv[argument]), width = round_up(size, ROW_STEP);
        sweep(pairs, size, width);
        infer(size, width);
    }
    free(pairs);
    return fclose(numbers);
}
