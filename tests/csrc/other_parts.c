/* The C code beside the trainer, on random data. Queries and decimals are checked here against naive code;
   keys and co-visitations are printed, for comparison between processors. */
#undef NDEBUG
#include <assert.h>
#include <math.h>
#include <stdio.h>

#include "covisits.h"
#include "random.h"
#include "search/search.h"
#include "text/decimal.h"
#include "tokenise.h"

enum { ROWS = 300, QUERIES = 13, K = 5, WIDEST = 130, TEXT_BYTES = 200000, WIDTH = 4 };

static uint64_t state;

static float uniform(void) { return (float)random_below(random_next(&state), 2000001) / 1e6f - 1; }

static double naive_dot(const float *a, const float *b, size_t size) {
    double sum = 0;
    for (size_t at = 0; at < size; at++) sum += (double)a[at] * b[at];
    return sum;
}

static void check_search(size_t size) {
    static float vectors[ROWS * WIDEST], norms[ROWS];
    static int32_t rows[ROWS];
    neighbour best[QUERIES][K];
    for (size_t i = 0; i < ROWS * size; i++) vectors[i] = uniform();
    for (int r = 0; r < ROWS; r++)
        rows[r] = r, norms[r] = (float)sqrt(naive_dot(vectors + r * size, vectors + r * size, size));
    batch batch = {
        .vectors = vectors, .norms = norms, .rows = rows, .best = best[0], .size = size, .count = QUERIES, .k = K};
    assert(batch_start(&batch, "baseline", -INFINITY, ROWS));
    batch_scan(&batch, rows, QUERIES, rows, ROWS);
    batch_sort(&batch);
    batch_free(&batch);
    for (int q = 0; q < QUERIES; q++) {
        double cosines[ROWS];
        for (int r = 0; r < ROWS; r++)
            cosines[r] = r == q ? -2 : naive_dot(vectors + q * size, vectors + r * size, size) / norms[q] / norms[r];
        for (const neighbour *found = best[q]; found < best[q] + K; found++) {
            assert(found->row < ROWS && fabs(found->score - cosines[found->row]) < 1e-5);
            for (int r = 0; r < ROWS; r++) assert(cosines[r] < found->score + 1e-5);
            cosines[found->row] = -2;
        }
    }
}

/* The kernels of single queries, and the top k of their results. */
static void check_queries(size_t size) {
    enum { COUNT = 37 };
    const search_kernel *kernel = kernel_for("baseline");
    static float vectors[COUNT * WIDEST], units[COUNT * WIDEST];
    float values[COUNT], powers[COUNT], bag[WIDEST];
    for (size_t i = 0; i < COUNT * size; i++) vectors[i] = uniform();
    kernel->unit_rows(vectors, COUNT, size, units);
    for (int r = 0; r < COUNT; r++) {
        assert(fabs(naive_dot(units + r * size, units + r * size, size) - 1) < 1e-5);
        powers[r] = values[r] = uniform();
    }
    kernel->exponentiate(powers, COUNT, 10, 1, NULL);
    neighbour best[COUNT];
    assert(top_rows(powers, NULL, COUNT, COUNT, best) == COUNT);
    for (int r = 0; r < COUNT; r++) {
        assert(fabs(best[r].score / exp(10. * (values[best[r].row] - 1)) - 1) < 1e-5);
        assert(!r || best[r].score <= best[r - 1].score);
    }
    const tree_corpus pair = {(int32_t[]){0, 1},
                              (int64_t[]){0, 2},
                              units,
                              vectors,
                              (int64_t[]){0, 1, 2},
                              (int32_t[]){5, 6},
                              COUNT,
                              2,
                              1,
                              size,
                              true,
                              false};
    double losses[2];
    assert(kernel->path_losses(&pair, 0, 0, 2, bag, losses));
    assert(fabs(losses[0] - log1p(exp(naive_dot(units + size, vectors + 2 * size, size)))) < 1e-5);
    assert(fabs(losses[1] - log1p(exp(-naive_dot(units, vectors + 3 * size, size)))) < 1e-5);
}

static void check_decimals(void) {
    for (int i = 0; i < 20000; i++) {
        const float value = uniform() * powf(10, (float)(i % 12 - 6));
        char text[1 + VALUE_BYTES + SPARE_BYTES] = " ", wanted[32];
        text[1 + format_values(&value, 1, true, text + 1)] = 0;
        snprintf(wanted, sizeof wanted, " %f", value);
        assert(!strcmp(text, wanted));
        char *end = text + 1 + format_values(&value, 1, false, text + 1);
        *end = '\n';
        double parsed;
        assert(strtof(text, NULL) == value && parse_values(text, end, 1, false, &parsed) && (float)parsed == value);
    }
}

/* Bytes above 127 matter: char is signed on x86 and unsigned on Arm. */
static void print_keys_and_covisits(void) {
    static const char *const pieces[] = {"a", "é", "over-eleven-bytes", " ", " ", "\t", "\u00a0", "\u2003", "\r\n"};
    static char text[TEXT_BYTES + 32];
    static int32_t ids[TEXT_BYTES], rows[TEXT_BYTES], neighbours[TEXT_BYTES];
    static int64_t offsets[TEXT_BYTES + 32], counts[TEXT_BYTES];
    static uint16_t shares[TEXT_BYTES];
    static float totals[TEXT_BYTES];
    char *end = text;
    while (end < text + TEXT_BYTES) end = stpcpy(end, pieces[random_below(random_next(&state), 9)]);
    *end++ = '\n';
    key_table table = {0};
    tokenised result = {.ids = ids, .line_ends = offsets + 1};
    assert(!tokenise(&table, text, end - text, ' ', true, 3, &result));
    for (int64_t i = 0; i < result.n_ids; i++) counts[rows[ids[i]] = ids[i]]++;
    const covisit_corpus corpus = {.tokens = ids,
                                   .offsets = offsets,
                                   .n_sessions = result.n_lines,
                                   .rows = rows,
                                   .counts = counts,
                                   .n_tokens = table.count,
                                   .backward = 0.5f,
                                   .threads = 2};
    for (int64_t token = 0; token < table.count;)
        assert(!count_covisits(&corpus, (covisit_lists){neighbours, shares, totals, WIDTH}, &token));
    for (int id = 0; id < table.count; id++) {
        const key_span key = key_at(&table, id);
        printf("%.*s:%lld:%a", (int)key.length, key.text, (long long)counts[id], totals[id]);
        for (int i = id * WIDTH; i < (id + 1) * WIDTH; i++) printf(":%d*%d", neighbours[i], shares[i]);
        puts("");
    }
    keys_free(&table);
}

int main(void) {
    for (size_t size = 2; size <= WIDEST; size += 7) check_search(size), check_queries(size);
    check_decimals();
    print_keys_and_covisits();
    return 0;
}
