#include "sample.h"

#include "tasks.h"

enum { LOOK_AHEAD = 8, NEGATIVES_AT_ONCE = 64, FEISTEL_ROUNDS = 4, GUIDES_PER_ROW = 8, DENSE_SHARE = 16 };

INLINE void swap_events(pair_sampler *sampler, int64_t a, int64_t b) {
    const int32_t row = sampler->events[a];
    sampler->events[a] = sampler->events[b], sampler->events[b] = row;
    if (!sampler->times) return;
    const int64_t time = sampler->times[a];
    sampler->times[a] = sampler->times[b], sampler->times[b] = time;
}

/* Subsamples, shuffles baskets, and counts row r's events in first[r + 2]. */
static void select_events(pair_sampler *sampler) {
    const pair_source *source = &sampler->source;
    uint64_t shuffling = scramble(source->seed);
    int64_t n = 0;
    sampler->events[n++] = -1;
    for (int64_t session = 0; session < source->n_sessions; session++) {
        const int64_t start = n;
        for (int64_t at = source->offsets[session]; at < source->offsets[session + 1]; at++) {
            const int32_t token = source->tokens[at], row = source->rows[token];
            const float chance = (float)(int32_t)(random_at(source->seed, (uint64_t)at) >> 40) * 0x1p-24f;
            const bool kept = (row >= 0) & (chance < source->keep[token]);
            if (sampler->times) sampler->times[n] = source->times[at];
            sampler->events[n] = row, sampler->first[row + 2] += kept, n += kept;
        }
        if (source->baskets && source->baskets[session])
            for (int64_t i = 1; i < n - start; i++)
                swap_events(sampler, start + i,
                            start + (int64_t)random_below(random_next(&shuffling), (uint64_t)i + 1));
        sampler->events[n++] = -1;
    }
}

bool sampler_index(pair_sampler *sampler) {
    const pair_source *source = &sampler->source;
    const size_t most = (size_t)(source->offsets[source->n_sessions] + source->n_sessions + 1);
    bool ok = true;
    sampler->events = allocate(most, sizeof(int32_t), &ok);
    sampler->times = source->times ? allocate(most, sizeof(int64_t), &ok) : NULL;
    int64_t *first = sampler->first = allocate((size_t)source->n_rows + 2, sizeof(int64_t), &ok);
    if (!ok) return false;
    select_events(sampler);
    for (int64_t row = 0; row < source->n_rows; row++) first[row + 2] += first[row + 1];
    sampler->places = allocate((size_t)first[source->n_rows + 1] + LOOK_AHEAD, sizeof(int64_t), &ok);
    for (int64_t session = 0, at = 1; ok && session < source->n_sessions; session++, at++)
        for (; sampler->events[at] >= 0; at++)
            sampler->places[first[sampler->events[at] + 1]++] = 2 * at + (source->baskets && source->baskets[session]);
    return ok;
}

void sampler_free(pair_sampler *sampler) {
    free(sampler->events), free(sampler->times), free(sampler->places), free(sampler->first);
    free(sampler->owners.guide), free(sampler->shifts);
}

/* Writes the positives of the event at places[index], and returns their number. */
INLINE int positives_of(const pair_sampler *sampler, int64_t index, pair *found) {
    const int32_t window = sampler->source.window, *events = sampler->events;
    const int64_t centre = sampler->places[index] / 2, ahead = sampler->places[index + LOOK_AHEAD] / 2;
    const bool in_basket = sampler->places[index] % 2;
    __builtin_prefetch(events + MAX(ahead - 4, 0)), __builtin_prefetch(events + ahead + 1);
    int n = 0;
    for (int step = -1; step <= 1; step += 2)
        for (int distance = 1; distance <= window && events[centre + step * distance] >= 0; distance++) {
            const int64_t at = centre + step * distance;
            if (sampler->times) {
                const uint64_t gap = (uint64_t)sampler->times[at] - (uint64_t)sampler->times[centre];
                if (MIN(gap, -gap) > (uint64_t)sampler->source.max_span) continue;
            }
            found[n] = (pair){events[at], in_basket ? 1 : weight_at(distance, window), 0};
            n += events[at] != events[centre];
        }
    return n;
}

typedef struct {
    task_queue queue;
    const pair_sampler *sampler;
    int64_t *counts;
    double *weights;
} measuring;

static void measure_rows(void *context, int thread) {
    (void)thread;
    measuring *task = context;
    const pair_sampler *sampler = task->sampler;
    pair found[2 * WIDEST_WINDOW];
    task_run run = {0};
    for (int64_t row; (row = next_task(&task->queue, &run)) >= 0;) {
        int64_t count = 0;
        double weight = 0;
        for (int64_t index = sampler->first[row]; index < sampler->first[row + 1]; index++) {
            const int n = positives_of(sampler, index, found);
            for (int i = 0; i < n; i++) weight += found[i].positive;
            count += n;
        }
        task->counts[row] = count, task->weights[row] = weight;
    }
}

void sampler_measure(const pair_sampler *sampler, int64_t first, int64_t end, int64_t *counts, double *weights,
                     int threads) {
    measuring task = {.sampler = sampler, .counts = counts, .weights = weights};
    run_tasks(&task.queue, first, end, threads, measure_rows, &task);
}

bool sampler_match(pair_sampler *sampler) {
    const int64_t slots = (int64_t)(sampler->side * sampler->side);
    bool ok = true;
    slot_owners *owners = &sampler->owners;
    while (slots >> owners->shift > GUIDES_PER_ROW * sampler->source.n_rows) owners->shift++;
    owners->guide = allocate((size_t)(slots >> owners->shift) + 1, sizeof(int32_t), &ok);
    int32_t row = 0;
    for (int64_t slot = 0; ok && slot < slots; slot += INT64_C(1) << owners->shift) {
        while (owners->starts[row + 1] <= slot) row++;
        owners->guide[slot >> owners->shift] = row;
    }
    sampler->shifts = allocate(sampler->side * FEISTEL_ROUNDS, sizeof *sampler->shifts, &ok);
    for (uint64_t at = 0; ok && at < sampler->side * FEISTEL_ROUNDS; at++)
        sampler->shifts[at] = (uint32_t)random_below(random_at(~sampler->source.seed, at), sampler->side);
    return ok;
}

/* The permutation or, backward, its inverse: a Feistel network on two digits in base `side`. */
INLINE int64_t matched_slot(const pair_sampler *sampler, const int backward, uint64_t high, uint64_t low) {
    const uint64_t side = sampler->side;
    uint64_t digits[2] = {high, low};
    for (int step = 0; step < FEISTEL_ROUNDS; step++) {
        const int round = backward ? FEISTEL_ROUNDS - 1 - step : step;
        const uint64_t shift = sampler->shifts[digits[round % 2] * FEISTEL_ROUNDS + (uint64_t)round],
                       moved = digits[1 - round % 2] + (backward ? side - shift : shift);
        digits[1 - round % 2] = moved - (moved >= side ? side : 0);
    }
    return (int64_t)(digits[0] * side + digits[1]);
}

/* Writes the negatives of n slots, and returns their number. Each loop's cache misses overlap. */
INLINE int negatives_of(const pair_sampler *sampler, const int backward, int64_t first, int n, int64_t own,
                        pair *found) {
    const slot_owners *owners = &sampler->owners;
    int64_t slots[NEGATIVES_AT_ONCE];
    int32_t rows[NEGATIVES_AT_ONCE];
    uint64_t high = (uint64_t)first / sampler->side, low = (uint64_t)first % sampler->side;
    for (int i = 0; i < n; i++) {
        slots[i] = matched_slot(sampler, backward, high, low);
        if (++low == sampler->side) high++, low = 0;
        __builtin_prefetch(&owners->guide[slots[i] >> owners->shift]);
    }
    for (int i = 0; i < n; i++)
        __builtin_prefetch(&owners->starts[(rows[i] = owners->guide[slots[i] >> owners->shift]) + 1]);
    int kept = 0;
    for (int i = 0; i < n; i++) {
        while (owners->starts[rows[i] + 1] <= slots[i]) rows[i]++;
        found[kept] = (pair){rows[i], 0, sampler->negative_weight};
        kept += rows[i] != own;
    }
    return kept;
}

typedef struct {
    task_queue queue;
    const pair_sampler *sampler;
    const int64_t *offsets;
    int64_t first;
    int32_t *lengths;
    pair *pairs;
} listing;

/* One row's list while it grows. A float would stop counting at 2^24.

   A long list has a sum for every row, and so comes out in the order of the table, which a sweep reads faster. */
typedef struct {
    numbering seen;
    struct pair_sum {
        double positive, negative;
        int32_t row;
    } * sums;
    size_t capacity;
    bool dense;
} merger;

INLINE void merge(merger *list, const pair *found, int n) {
    for (int i = 0; i < n; i++) {
        struct pair_sum *sum = &list->sums[list->dense ? found[i].row : number_of(&list->seen, found[i].row)];
        sum->row = found[i].row, sum->positive += found[i].positive, sum->negative += found[i].negative;
    }
}

static void list_rows(void *context, int thread) {
    (void)thread;
    listing *task = context;
    const pair_sampler *sampler = task->sampler;
    pair found[MAX(2 * WIDEST_WINDOW, NEGATIVES_AT_ONCE)];
    merger list = {0};
    task_run run = {0};
    bool ok = true;
    for (int64_t at; (at = next_task(&task->queue, &run)) >= 0;) {
        const int64_t row = task->first + at;
        const size_t room = (size_t)(task->offsets[at + 1] - task->offsets[at]);
        if (!room) continue;
        list.dense = room * DENSE_SHARE >= (size_t)sampler->source.n_rows;
        const size_t size = list.dense ? (size_t)sampler->source.n_rows : room;
        list.sums = reserve(list.sums, &list.capacity, size, sizeof *list.sums, &ok);
        if (!(ok = ok && (list.dense || numbering_reset(&list.seen, room)))) break;
        memset(list.sums, 0, size * sizeof *list.sums);
        for (int64_t index = sampler->first[row]; index < sampler->first[row + 1]; index++)
            merge(&list, found, positives_of(sampler, index, found));
#pragma GCC unroll 2
        for (int backward = 0; backward < 2; backward++) {
            const int64_t *starts = sampler->owners.starts + row;
            for (int64_t slot = starts[0]; slot < starts[1]; slot += NEGATIVES_AT_ONCE) {
                const int n = (int)MIN(NEGATIVES_AT_ONCE, starts[1] - slot);
                merge(&list, found, negatives_of(sampler, backward, slot, n, row, found));
            }
        }
        pair *pairs = task->pairs + task->offsets[at];
        size_t n = 0;
        for (const struct pair_sum *sum = list.sums; sum < list.sums + size && n < room; sum++) {
            pairs[n] = (pair){sum->row, (float)sum->positive, (float)sum->negative};
            n += sum->positive + sum->negative > 0;
        }
        task->lengths[at] = (int32_t)n;
    }
    if (!ok) task->queue.failed = true;
    free(list.seen.cells), free(list.sums);
}

bool sampler_list(const pair_sampler *sampler, int64_t first, int64_t n, int64_t *offsets, pair *pairs, int threads) {
    bool ok = true;
    listing task = {.sampler = sampler, .offsets = offsets, .first = first, .pairs = pairs};
    task.lengths = allocate((size_t)n, sizeof *task.lengths, &ok);
    if (!ok) return false;
    run_tasks(&task.queue, 0, n, threads, list_rows, &task);
    int64_t end = 0;
    for (int64_t at = 0; at < n; at++) {
        memmove(pairs + end, pairs + offsets[at], (size_t)task.lengths[at] * sizeof *pairs);
        offsets[at] = end, end += task.lengths[at];
    }
    offsets[n] = end;
    free(task.lengths);
    return !task.queue.failed;
}
