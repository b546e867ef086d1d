/* Which events are trained on, and with which window. Both follow from the seed and the event's position,
   so two lanes that share a long session agree on it. */
#include "lane.h"

/* A random permutation of [0, n) without a table: a Feistel network, applied until the result is in range. */
static int64_t permuted(int64_t index, int64_t n, uint64_t seed) {
    int bits = 64 - __builtin_clzll((uint64_t)n | 3), low_bits = bits / 2;
    uint64_t low_mask = (UINT64_C(1) << low_bits) - 1, high_mask = (UINT64_C(1) << (bits - low_bits)) - 1;
    uint64_t x = (uint64_t)index;
    do {
        uint64_t low = x & low_mask, high = x >> low_bits;
        for (uint64_t round = 0; round < 4; round += 2) {
            high ^= random_at(seed, low * 4 + round) & high_mask;
            low ^= random_at(seed, high * 4 + round + 1) & low_mask;
        }
        x = high << low_bits | low;
    } while (x >= (uint64_t)n);
    return (int64_t)x;
}

typedef struct {
    int64_t start, length;
    uint64_t seed;
    bool on_the_fly; /* a basket that several lanes share */
} session_order;

/* Writes the event at `position`, and returns whether it survives. */
INLINE bool read_event(const lane *lane, const session_order *order, int64_t position, event *into) {
    const training_job *job = lane->job;
    if (order->on_the_fly) position = order->start + permuted(position - order->start, order->length, order->seed);
    token_rule rule = job->rules[job->tokens[position]];
    uint64_t bits = random_at(lane->event_seed, (uint64_t)(position - lane->origin));
    int32_t radius = job->shrink_windows ? 1 + (int32_t)random_below(bits, (uint64_t)job->window) : job->window;
    *into = (event){.row = rule.row, .radius = (uint32_t)MIN(radius, job->reach), .position = position};
    return (rule.row >= 0) & ((uint32_t)bits <= rule.keep);
}

INLINE void swap(event *a, event *b) {
    event held = *a;
    *a = *b, *b = held;
}

segment select_events(lane *lane, int64_t session, int64_t begin, int64_t end, event *events) {
    const training_job *job = lane->job;
    const int64_t start = job->offsets[session], stop = job->offsets[session + 1];
    const bool whole = begin == start && end == stop;
    segment part = {.events = events, .session = session, .is_basket = job->baskets && job->baskets[session]};
    session_order order = {start, stop - start, 0, part.is_basket && !whole};
    if (order.on_the_fly) order.seed = scramble(random_at(lane->event_seed, (uint64_t)start));

    int32_t n = 0;
    for (int64_t position = begin - 1; position >= start && n < job->reach; position--)
        n += read_event(lane, &order, position, &events[n]);
    for (int32_t i = 0; i < n / 2; i++) swap(&events[i], &events[n - 1 - i]);
    part.begin = n;
    for (int64_t position = begin; position < end; position++) n += read_event(lane, &order, position, &events[n]);
    part.end = n;
    for (int32_t i = part.begin; job->categories && i < n; i++) __builtin_prefetch(&job->categories[events[i].row]);
    for (int64_t position = end; position < stop && n < part.end + job->reach; position++)
        n += read_event(lane, &order, position, &events[n]);
    part.count = n;

    if (part.is_basket && whole)
        for (int32_t i = 1; i < n; i++)
            swap(&events[i], &events[random_below(random_next(&lane->random), (uint64_t)i + 1)]);
    return part;
}
