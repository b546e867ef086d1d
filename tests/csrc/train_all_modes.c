/* Trains each mode deterministically on random data and prints a hash of the
   tables and the loss. If TABLES names a file, it gets them all as floats. Usage: train_all_modes KERNEL THREADS
   DIMENSION... */
#include <stdio.h>

#include "train.h"

enum { ROWS = 3000, SESSIONS = 500, LENGTH = 9, EVENTS = SESSIONS * LENGTH, NODES = 8, WINDOW = 3 };

static FILE *numbers;

static uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001B3;
    return hash;
}

static uint64_t train(training_job job, bool adagrad) {
    const int64_t wide = input_blocks(&job) * job.dimension;
    const int64_t rows[N_TABLES] = {ROWS, ROWS, NODES, SESSIONS};
    for (int t = 0; t < N_TABLES; t++) {
        const int64_t width = t == TABLE_OUTPUT || t == TABLE_TREE ? wide : job.dimension;
        job.tables[t] = (row_table){.values = malloc((size_t)(rows[t] * width) * sizeof(float)),
                                    .n_rows = rows[t],
                                    .width = width,
                                    .squares = adagrad ? calloc((size_t)rows[t], sizeof(float)) : NULL};
        fill_uniform(job.tables[t].values, 0, rows[t] * width, 0.3f, (uint64_t)t, 1);
    }
    trainer *trainer = trainer_create(&job);
    tally total = {0};
    for (int64_t position = 0; position < EVENTS;)
        if (!trainer || trainer_run(trainer, (epoch_plan){1, 0.05, 0.01}, 0.01, &position, &total)) exit(1);
    if (total.events != EVENTS || !(total.loss > 0)) exit(1);
    trainer_free(trainer);
    uint64_t hash = hash_bytes(0, &total.loss, sizeof total.loss);
    if (numbers) fwrite(&(float){(float)(total.loss / total.pairs)}, sizeof(float), 1, numbers);
    for (row_table *table = job.tables; table < job.tables + N_TABLES; table++) {
        hash = hash_bytes(hash, table->values, (size_t)(table->n_rows * table->width) * sizeof(float));
        if (numbers) fwrite(table->values, sizeof(float), (size_t)(table->n_rows * table->width), numbers);
        free(table->values), free(table->squares);
    }
    return hash;
}

int main(int argc, char **argv) {
    static int32_t tokens[EVENTS], identity[ROWS], steps[2 * ROWS];
    static int64_t offsets[SESSIONS + 1], one_each[SESSIONS + 1], two_each[ROWS + 1];
    static token_rule rules[ROWS];
    static double weights[ROWS];
    static alias_cell noise[ROWS];
    static uint8_t met[ROWS], baskets[SESSIONS];
    for (int i = 0; i < EVENTS; i++) tokens[i] = (int32_t)random_below(random_at(1, (uint64_t)i), i % 2 ? ROWS : 20);
    for (int s = 0; s <= SESSIONS; s++) offsets[s] = s * LENGTH, one_each[s] = s, baskets[s % SESSIONS] = s % 3 == 0;
    for (int r = 0; r < ROWS; r++) {
        rules[r] = (token_rule){identity[r] = r, UINT32_MAX};
        weights[r] = 1.0 / (r + 5);
        two_each[r + 1] = 2 * r + 2, steps[2 * r] = r % 2, steps[2 * r + 1] = 2 + r % (2 * NODES - 2);
    }
    if (argc < 4 || alias_build(weights, identity, ROWS, noise)) return 1;
    if (getenv("TABLES") && !(numbers = fopen(getenv("TABLES"), "wb"))) return 1;
    tile_kernel kernel = tile_kernel_baseline;
#ifdef __x86_64__
    if (strcmp(argv[1], "baseline")) kernel = strcmp(argv[1], "avx2") ? tile_kernel_avx512 : tile_kernel_avx2;
#endif
    for (int argument = 3; argument < argc; argument++) {
        for (window_model model = WINDOW_NONE; model <= WINDOW_CONCAT; model++) {
            const bool shop = model == WINDOW_SKIP_GRAM;
            training_job job = {
                .tokens = tokens,
                .offsets = offsets,
                .rules = rules,
                .n_events = EVENTS,
                .n_sessions = SESSIONS,
                .baskets = shop ? baskets : NULL,
                .met = met,
                .noise = noise,
                .n_noise = ROWS,
                .tags = {one_each, identity},
                .purchases = {one_each, identity},
                .purchase_weight = 2,
                .paths = {model == WINDOW_MEAN ? two_each : NULL, steps},
                .model = model,
                .tags_predict = model == WINDOW_NONE,
                .shrink_windows = true,
                .wants_loss = true,
                .dimension = atoi(argv[argument]),
                .window = WINDOW,
                .reach = WINDOW,
                .negative = 5,
                .max_tags = 1,
                .decay = shop ? 0.1f : 0,
                .kernel = kernel,
                .tile_inputs = 24,
                .tile_examples = 48,
                .tag_run = 3,
                .shared_negatives = shop ? 8 : 20,
                .fresh_negatives = 4,
                .threads = atoi(argv[2]),
                .lane_events = 200,
                .round_lanes = 8,
            };
            printf("%016llx\n", (unsigned long long)train(job, shop));
        }
    }
    return 0;
}
