/* Packs examples into tiles. A row that recurs in a tile is stored once, and its weights add up. */
#include "lane.h"

/* A negative that serves several tiles comes back after this many, still in the cache but to other inputs. */
enum { REUSE_LAG = 4 };

INLINE size_t hint_of(row_key key) { return key * GOLDEN_RATIO >> 32 & (SLOT_HINTS - 1); }

/* Branch-free, since whether a row is new cannot be predicted. */
INLINE int slot_of(row_key key, row_key *keys, int *count, int hint) {
    keys[*count] = key;
    hint = MIN(hint, *count);
    int slot = keys[hint] == key ? hint : *count;
    *count += slot == *count;
    return slot;
}

static void draw_shared_negatives(lane *lane, tile *tile) {
    const training_job *job = lane->job;
    const int fresh = tile->n_fresh = job->negative ? job->fresh_negatives : 0;
    tile->n_negatives = job->negative ? job->shared_negatives : 0;
    uint64_t newest = (lane->packer.n_tiles++ + TILE_NEGATIVES * REUSE_LAG) * (uint64_t)fresh;
    for (int j = 0; j < fresh; j++) prefetch_negative(lane, newest + (uint64_t)(2 * fresh + j));
    for (int first = 0; first < tile->n_negatives; first += fresh, newest -= (uint64_t)(REUSE_LAG * fresh))
        for (int j = 0; j < fresh; j++) tile->negatives[first + j] = locate(lane, draw_negative(lane, newest + (uint64_t)j), 0);
    /* The expected gradient is that of `negative` draws for each pair. */
    const float share = job->negative ? (float)job->negative / (float)job->shared_negatives : 0;
    for (int i = 0; i < tile->n_inputs; i++) tile->noise[i] *= share;
}

static void run_waiting(lane *lane, const tile *next) {
    packer *packer = &lane->packer;
    if (packer->waiting && !lane->touched) lane->done.loss += lane->job->kernel(packer->waiting, next, &packer->scratch);
    packer->waiting = NULL;
}

static void close_tile(lane *lane) {
    packer *packer = &lane->packer;
    tile *tile = packer->open;
    const float decay = lane->job->decay;
    float pairs = 0;
    for (int i = 0; i < tile->n_inputs; i++) pairs += tile->noise[i];
    lane->done.pairs += pairs;
    draw_shared_negatives(lane, tile);
    for (int i = 0; i < tile->n_sources; i++) tile->sources[i] = locate(lane, packer->source_keys[i], decay);
    for (int i = 0; i < tile->n_targets; i++) tile->targets[i] = locate(lane, packer->target_keys[i], decay);
    run_waiting(lane, tile);
    packer->waiting = tile;
    tile = packer->open = &packer->tiles[tile == packer->tiles];
    tile->n_inputs = tile->n_sources = tile->n_terms = tile->n_targets = tile->n_pairs = packer->n_examples = 0;
    memset(tile->noise, 0, sizeof tile->noise);
}

INLINE int add_input(lane *lane, const example *example) {
    packer *packer = &lane->packer;
    tile *tile = packer->open;
    const bool is_bag = uses_bags(lane->job), side_by_side = lane->job->model == WINDOW_CONCAT;
    int slot = 0, n_sources = tile->n_sources;
    for (int i = 0; i < example->n_sources; i++) {
        int32_t *hint = &packer->source_hints[hint_of(example->sources[i])];
        slot = *hint = slot_of(example->sources[i], packer->source_keys, &n_sources, *hint);
        int bag = side_by_side ? tile->n_inputs * example->n_sources + i : tile->n_inputs;
        if (is_bag) tile->terms[tile->n_terms + i] = (bag_term){slot, bag, example->forward, example->backward};
    }
    tile->n_sources = n_sources;
    if (!is_bag) return tile->n_inputs = n_sources, slot;
    tile->n_terms += example->n_sources;
    return tile->n_inputs++;
}

/* The open tile's counters, held in registers while one example is packed. */
typedef struct {
    tile *tile;
    int input, n_targets, n_pairs;
} cursor;

INLINE cursor open_example(lane *lane, const example *example) {
    int input = add_input(lane, example);
    tile *tile = lane->packer.open;
    return (cursor){tile, input, tile->n_targets, tile->n_pairs};
}

INLINE void close_example(cursor at) { at.tile->n_targets = at.n_targets, at.tile->n_pairs = at.n_pairs; }

INLINE void add_pair(lane *lane, const example *example, cursor *at, row_key key, float positive, float negative) {
    packer *packer = &lane->packer;
    if (__builtin_expect(at->n_targets == TILE_TARGETS, false)) { /* the example goes on in the next tile */
        close_example(*at);
        close_tile(lane);
        *at = open_example(lane, example);
    }
    uint8_t *hint = &packer->target_hints[hint_of(key)];
    const int target = *hint = (uint8_t)slot_of(key, packer->target_keys, &at->n_targets, *hint);
    tile_pair *pairs = at->tile->pairs;
    pairs[at->n_pairs] = (tile_pair){(uint8_t)at->input, (uint8_t)target, 0, 0};
    uint16_t *place = &packer->pair_at[at->input][target];
    int index = MIN(*place, at->n_pairs);
    index = (pairs[index].input == at->input) & (pairs[index].target == target) ? index : at->n_pairs;
    at->n_pairs += index == at->n_pairs;
    *place = (uint16_t)index;
    pairs[index].positive += positive;
    pairs[index].negative += negative;
}

void pack_example(lane *lane, const example *example) {
    const training_job *job = lane->job;
    packer *packer = &lane->packer;
    if (packer->open->n_inputs == TILE_INPUTS || packer->n_examples >= job->tile_examples) close_tile(lane);
    packer->n_examples++;
    cursor at = open_example(lane, example);
    for (const target *item = example->targets; item < example->targets + example->n_targets; item++) {
        if (job->negative) add_pair(lane, example, &at, key_of(TABLE_OUTPUT, item->row), item->weight, 0);
        at.tile->noise[at.input] += item->weight;
        if (!job->paths.offsets) continue;
        for (int64_t i = job->paths.offsets[item->row]; i < job->paths.offsets[item->row + 1]; i++) {
            float branch = item->weight * (float)(job->paths.values[i] % 2);
            add_pair(lane, example, &at, key_of(TABLE_TREE, job->paths.values[i] / 2), item->weight - branch, branch);
        }
    }
    for (const target *rival = example->rivals; rival < example->rivals + example->n_rivals; rival++)
        add_pair(lane, example, &at, key_of(TABLE_OUTPUT, rival->row), 0, rival->weight);
    close_example(at);
}

void pack_finish(lane *lane) {
    if (lane->packer.open->n_inputs) close_tile(lane);
    run_waiting(lane, NULL);
}
