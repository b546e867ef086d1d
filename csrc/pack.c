/* Packs examples into tiles. A row that recurs in a tile is stored once, and its weights add up. */
#include "lane.h"

/* A negative that serves several tiles comes back after this many, still in the cache but to other inputs. */
enum { REUSE_LAG = 4 };

/* Events get their slots this far beyond the window that needs them, which makes for fewer, longer loops. */
enum { SLOTS_AHEAD = 16 };

INLINE slot_hint *hint_for(slot_hint *hints, row_key key) {
    return &hints[(uint32_t)key * 0x9E3779B1u >> (32 - HINT_BITS)];
}

/* The key's slot among `*count` keys, adding it if it is new. No branch, since that cannot be predicted. */
INLINE int slot_of(row_key key, uint64_t stamp, slot_hint *hint, row_key *keys, int *count) {
    const int is_new = hint->stamped_key != (key | stamp);
    const int slot = hint->slot + ((*count - hint->slot) & -is_new);
    hint->stamped_key = key | stamp, hint->slot = slot;
    keys[slot] = key;
    *count += is_new;
    return slot;
}

static void next_stamp(packer *packer) {
    if ((packer->stamp += STAMP_UNIT)) return;
    memset(packer->source_hints, 0, sizeof packer->source_hints);
    memset(packer->target_hints, 0, sizeof packer->target_hints);
    packer->stamp = STAMP_UNIT;
}

static void draw_shared_negatives(lane *lane, tile *tile) {
    const training_job *job = lane->job;
    const int fresh = tile->n_fresh = job->negative ? job->fresh_negatives : 0;
    tile->n_negatives = job->negative ? job->shared_negatives : 0;
    uint64_t newest =
        (lane->n_draws += (uint64_t)fresh) + TILE_NEGATIVES * REUSE_LAG; /* so that no index is negative */
    for (int j = 0; j < fresh; j++) prefetch_negative(lane, newest + (uint64_t)(2 * fresh + j));
    for (int first = 0; first < tile->n_negatives; first += fresh, newest -= (uint64_t)(REUSE_LAG * fresh))
        for (int j = 0; j < fresh; j++)
            tile->negatives[first + j] = locate(lane, draw_negative(lane, newest + (uint64_t)j), 0);
    /* The expected gradient is that of `negative` draws for each pair. */
    const float share = job->negative ? (float)job->negative / (float)job->shared_negatives : 0;
    for (int i = 0; i < tile->n_inputs; i++) tile->noise[i] *= share;
}

static void run_waiting(lane *lane, const tile *next) {
    packer *packer = &lane->packer;
    if (packer->waiting && !lane->touched)
        lane->done.loss += lane->job->kernel(packer->waiting, next, &packer->scratch);
    packer->waiting = NULL;
}

static void close_tile(lane *lane) {
    packer *packer = &lane->packer;
    tile *tile = packer->open;
    const float decay = lane->job->decay;
    float pairs = 0;
    uint64_t paired = 0;
    for (int i = 0; i < tile->n_inputs; i++) pairs += tile->noise[i], paired |= tile->targets_of[i];
    tile->n_targets = paired ? 64 - __builtin_clzll(paired) : 0; /* without the slots that were given ahead */
    lane->done.pairs += pairs;
    draw_shared_negatives(lane, tile);
    for (int i = 0; i < tile->n_sources; i++)
        tile->sources[i] = locate(lane, packer->source_keys[i], source_decay(lane->job, packer->source_keys[i], decay));
    const tile_row idle = {.values = tile->sources[0].values}; /* for an event that no window reached */
    for (int i = 0; i < tile->n_targets; i++)
        tile->targets[i] =
            paired >> i & 1 ? locate(lane, packer->target_keys[i], packer->predicted >> i & 1 ? decay : 0) : idle;
    packer->predicted = 0;
    next_stamp(packer);
    run_waiting(lane, tile);
    packer->waiting = tile;
    tile = packer->open = &packer->tiles[tile == packer->tiles];
    tile->n_inputs = tile->n_sources = tile->n_terms = tile->n_targets = packer->n_examples = 0;
    memset(tile->noise, 0, sizeof tile->noise);
    memset(tile->targets_of, 0, sizeof tile->targets_of);
    packer->slotted.end = 0;
}

INLINE int add_input(lane *lane, const example *example) {
    packer *packer = &lane->packer;
    tile *tile = packer->open;
    const uint64_t stamp = packer->stamp;
    int n_sources = tile->n_sources;
    if (!uses_bags(lane->job)) {
        const int slot = slot_of(example->sources[0], stamp, hint_for(packer->source_hints, example->sources[0]),
                                 packer->source_keys, &n_sources);
        tile->n_inputs = tile->n_sources = n_sources;
        return slot;
    }
    const int n = example->n_sources, side_by_side = lane->job->model == WINDOW_CONCAT;
    row_key *keys = packer->source_keys;
    bag_term term = {0, tile->n_inputs * (side_by_side ? n : 1), example->forward, example->backward};
    bag_term *next = tile->terms + tile->n_terms;
    for (const row_key *source = example->sources, *end = source + n; source < end;
         source++, term.bag += side_by_side) {
        /* A tag is hashed by its place in the bag, so that its row cannot change which words it collides with. */
        const row_key hashed = table_of(*source) == TABLE_TAG && !example->weights
                                   ? key_of(TABLE_TAG, source - example->sources)
                                   : *source;
        term.source = slot_of(*source, stamp, hint_for(packer->source_hints, hashed), keys, &n_sources);
        if (example->weights) term.forward = term.backward = example->weights[source - example->sources];
        *next++ = term;
    }
    tile->n_sources = n_sources;
    tile->n_terms += n;
    return tile->n_inputs++;
}

/* Pairs an input with rows of one table. There must be room for them all. */
INLINE void add_pairs(lane *lane, int input, table_id table, weighted_items items, const bool label) {
    packer *packer = &lane->packer;
    tile *tile = packer->open;
    const uint64_t stamp = packer->stamp;
    const float weight = lane->touched ? 0 : items.weight; /* only the kernel zeroes weights: a rehearsal adds none */
    pair_weights *weights = tile->weights + input * TILE_TARGETS;
    uint64_t targets = 0;
    int n_targets = tile->n_targets;
    for (const int32_t *row = items.rows; row < items.rows + items.count; row++) {
        const row_key key = key_of(table, (uint32_t)*row);
        const unsigned slot =
            (unsigned)slot_of(key, stamp, hint_for(packer->target_hints, key), packer->target_keys, &n_targets);
        targets |= UINT64_C(1) << slot;
        *(label ? &weights[slot].positive : &weights[slot].negative) += weight;
    }
    tile->targets_of[input] |= targets;
    if (label || table == TABLE_TREE) packer->predicted |= targets;
    tile->n_targets = n_targets;
    if (table == TABLE_OUTPUT && label) tile->noise[input] += items.weight * (float)items.count;
}

/* The same for any number of rows: when the tile is full, the example goes on in the next. Returns its input there. */
INLINE int add_all_pairs(lane *lane, const example *example, int input, table_id table, weighted_items items,
                         const bool label) {
    while (true) {
        const int room = MIN(items.count, TILE_TARGETS - lane->packer.open->n_targets);
        add_pairs(lane, input, table, (weighted_items){items.rows, room, items.weight}, label);
        if (room == items.count) return input;
        items.rows += room, items.count -= room;
        if (lane->packer.open->n_targets < TILE_TARGETS) continue;
        close_tile(lane);
        input = add_input(lane, example);
    }
}

/* Gives the window's events their slots, in a new tile if this one has no room for them. */
static void slot_window(lane *lane, const event_window *window, bool goes_on) {
    packer *packer = &lane->packer;
    int32_t next = goes_on ? packer->slotted.end : window->first;
    if (packer->open->n_targets + window->last - next >= TILE_TARGETS) close_tile(lane), next = window->first;
    if (next == window->first) packer->slotted.session = window->part->session, packer->slotted.begin = next;
    int n_targets = packer->open->n_targets;
    const int32_t end = packer->slotted.end =
        MIN(MIN(window->part->count, window->last + SLOTS_AHEAD), next + TILE_TARGETS - n_targets);
    const uint64_t stamp = packer->stamp;
    for (event *events = window->part->events; next < end; next++) {
        const row_key key = key_of(TABLE_OUTPUT, (uint32_t)events[next].row);
        events[next].slot =
            (uint8_t)slot_of(key, stamp, hint_for(packer->target_hints, key), packer->target_keys, &n_targets);
    }
    packer->open->n_targets = n_targets;
}

INLINE void ensure_slots(lane *lane, const event_window *window) {
    const packer *packer = &lane->packer;
    const bool goes_on = (packer->slotted.session == window->part->session) & (packer->slotted.begin <= window->first) &
                         (window->first <= packer->slotted.end);
    if (!goes_on || window->last >= packer->slotted.end) slot_window(lane, window, goes_on);
}

INLINE void add_window(lane *lane, int input, const event_window *window, float weight) {
    packer *packer = &lane->packer;
    tile *tile = packer->open;
    const float amounts[2] = {0, lane->touched ? 0 : weight};
    pair_weights *weights = tile->weights + input * TILE_TARGETS;
    event *events = window->part->events;
    const int32_t own = events[window->centre].row, skipped = window->skipped;
    events[window->centre].row = skipped; /* one test then skips the centre too */
    uint64_t targets = 0, n = 0;
    for (const event *other = events + window->first, *last = events + window->last; other <= last; other++) {
        const uint64_t is_pair = other->row != skipped;
        targets |= is_pair << other->slot;
        weights[other->slot].positive += amounts[is_pair];
        n += is_pair;
    }
    events[window->centre].row = own;
    tile->targets_of[input] |= targets;
    packer->predicted |= targets;
    tile->noise[input] += weight * (float)(int)n;
}

/* Hierarchical softmax: each node on a target's path is a pair whose label is the branch taken. */
static int add_paths(lane *lane, const example *example, int input) {
    const ragged paths = lane->job->paths;
    const weighted_items targets = example->targets;
    for (const int32_t *row = targets.rows; row < targets.rows + targets.count; row++) {
        for (int64_t i = paths.offsets[*row], end = paths.offsets[*row + 1]; i < end;) {
            int32_t nodes[2][TILE_TARGETS];
            int n[2] = {0, 0};
            for (const int64_t stop = MIN(end, i + TILE_TARGETS); i < stop; i++) {
                const int branch = paths.values[i] & 1;
                nodes[0][n[0]] = nodes[1][n[1]] = paths.values[i] >> 1;
                n[0] += !branch, n[1] += branch;
            }
            input =
                add_all_pairs(lane, example, input, TABLE_TREE, (weighted_items){nodes[0], n[0], targets.weight}, true);
            input = add_all_pairs(lane, example, input, TABLE_TREE, (weighted_items){nodes[1], n[1], targets.weight},
                                  false);
        }
    }
    if (!lane->job->negative) lane->packer.open->noise[input] += targets.weight * (float)targets.count;
    return input;
}

INLINE void pack(lane *lane, const example *example, const event_window *window) {
    const training_job *job = lane->job;
    packer *packer = &lane->packer;
    if (packer->open->n_inputs == job->tile_inputs || packer->n_examples >= job->tile_examples) close_tile(lane);
    if (window) ensure_slots(lane, window);
    packer->n_examples++;
    int input = add_input(lane, example);
    if (window) add_window(lane, input, window, example->targets.weight);
    if (job->negative && example->targets.count)
        input = add_all_pairs(lane, example, input, TABLE_OUTPUT, example->targets, true);
    if (!window && job->paths.offsets) input = add_paths(lane, example, input);
    if (example->rivals.count) add_all_pairs(lane, example, input, TABLE_OUTPUT, example->rivals, false);
}

void pack_example(lane *lane, const example *example) { pack(lane, example, example->window); }

/* The commonest example, compiled apart: the centre's row predicts its window, and nothing else. */
__attribute__((nonnull)) void pack_window(lane *lane, const event_window *window) {
    const row_key source = key_of(TABLE_INPUT, window->part->events[window->centre].row);
    pack(lane, &(example){.sources = &source, .n_sources = 1, .targets = {.weight = 1}}, window);
}

void pack_finish(lane *lane) {
    if (lane->packer.open->n_inputs) close_tile(lane);
    run_waiting(lane, NULL);
}
