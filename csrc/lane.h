/* A lane is a stretch of the corpus with random numbers of its own. One thread trains it, in three stages:

       select.c: events that survive  ->  plan.c: examples  ->  pack.c: tiles for the kernel, or classic.c */
#ifndef I2V_LANE_H
#define I2V_LANE_H

#include "replica.h"

typedef struct {
    int32_t row;
    uint32_t radius : 24, slot : 8; /* the slot is the packer's: where the open tile has the row as a target */
    int64_t position;               /* in the corpus */
} event;

/* The surviving events of a session, as far as the lane needs them. Those outside [begin, end) are only context. */
typedef struct {
    event *events;
    int32_t begin, end, count;
    int64_t session;
    bool is_basket;
} segment;

/* Rows of one table, each with the same weight. */
typedef struct {
    const int32_t *rows;
    int count;
    float weight;
} weighted_items;

/* The events [first, last] of a segment, without the centre and any whose row is `skipped`. */
typedef struct {
    const segment *part;
    int32_t first, centre, last, skipped;
} event_window;

/* One input and the items that it should predict, each against the noise; and items that it should not. */
typedef struct {
    const row_key *sources;
    int n_sources;
    weighted_items targets, rivals;
    const event_window *window; /* if set, its events are targets too, of the same weight; see packs_window */
    float forward, backward;    /* a bag's weights, the same for each source */
    const float *weights;       /* if set, both weights of each source */
} example;

/* Where a row is in the open tile, by a hash of its key. A collision only stores a row twice. */
enum { HINT_BITS = 9, SLOT_HINTS = 1 << HINT_BITS };
#define STAMP_UNIT (UINT64_C(1) << 36) /* above every key */
typedef struct {
    uint64_t stamped_key; /* the tile's number is above the key, so that a new tile needs no clearing */
    int32_t slot;
} slot_hint;

/* The tile being filled, and the one before it, which runs while this one's rows are fetched. */
typedef struct {
    tile tiles[2], *open, *waiting;
    row_key *source_keys, target_keys[TILE_TARGETS + 1];
    int n_examples;
    struct {
        int64_t session;
        int32_t begin, end;
    } slotted; /* the events of the latest segment whose slots are of the open tile */
    uint64_t stamp;
    uint64_t predicted; /* the targets that are not just negatives, by slot: only they decay */
    slot_hint source_hints[SLOT_HINTS], target_hints[SLOT_HINTS];
    tile_scratch scratch;
} packer;

typedef struct {
    const training_job *job;
    uint64_t event_seed, noise_seed, random, n_draws;
    int64_t origin; /* the position that random numbers count from */
    double rate_at_zero, rate_per_event;
    float rate;
    tally done;
    bool out_of_memory;

    row_set *touched;       /* if set, the lane is a rehearsal: it notes its rows here and trains nothing */
    const row_set *to_copy; /* if set, these rows are trained in `copies` */
    replica *copies;

    event *events;
    row_key *sources;
    float *source_weights;
    int32_t *targets;
    segment *documents; /* with tags: the segments that wait for plan_documents */
    int32_t *meetings;  /* rows for job->met */
    size_t n_meetings;
    float *hidden, *error; /* the classic kernel's */
    packer packer;
} lane;

lane *lane_create(const training_job *job);
void lane_free(lane *lane);

/* Trains on the events [begin, end), at most job->lane_events of them, with the lane's seeds and rates. */
void lane_run(lane *lane, int64_t begin, int64_t end);

segment select_events(lane *lane, int64_t session, int64_t begin, int64_t end, event *events);
void plan_segment(lane *lane, const segment *part);
void plan_documents(lane *lane, const segment *parts, int n_parts); /* none of them empty */
void pack_example(lane *lane, const example *example);
void pack_window(lane *lane, const event_window *window);
void pack_finish(lane *lane);
void classic_example(lane *lane, const example *example);

/* Whether an example may give these targets as a window. That is faster than a list, since windows overlap. */
INLINE bool packs_window(const training_job *job, const event_window *window) {
    return job->kernel && !job->paths.offsets && window->last - window->first < TILE_TARGETS / 2;
}

/* The most rows in one input. */
INLINE int max_bag(const training_job *job) {
    return job->model >= WINDOW_MEAN ? 2 * job->reach + job->max_tags : 1 + (job->features.offsets ? job->max_tags : 0);
}

/* Features do not decay: that is a pull for each step, and one that many items share takes very many. */
INLINE float source_decay(const training_job *job, row_key key, float decay) {
    return job->features.offsets && table_of(key) == TABLE_TAG ? 0 : decay;
}

/* Where the lane trains a row, and how fast. */
INLINE tile_row locate(lane *lane, row_key key, float decay) {
    const row_table *table = &lane->job->tables[table_of(key)];
    const int64_t row = row_of(key);
    tile_row found = {table->values + row * table->width, table->squares ? table->squares + row : NULL, 0, decay};
    if (table->frozen) return found;
    found.rate = !table->locks ? lane->rate : lane->rate * table->locks[(uint32_t)row % (uint32_t)table->n_locks];
    if (lane->touched) {
        row_set_add(lane->touched, key);
    } else if (lane->to_copy && row_set_has(lane->to_copy, key)) {
        private_row *copy = replica_row(lane->copies, lane->job, key);
        if (copy) found.values = copy->values, found.squares = found.squares ? &copy->squares : NULL;
        else found.rate = 0, lane->out_of_memory = true;
    }
    return found;
}

/* Negative number `index` of the lane. */
INLINE row_key draw_negative(const lane *lane, uint64_t index) {
    return key_of(TABLE_OUTPUT, alias_draw(lane->job->noise, lane->job->n_noise, evenly_at(lane->noise_seed, index)));
}

INLINE void prefetch_negative(const lane *lane, uint64_t index) {
    __builtin_prefetch(alias_cell_of(lane->job->noise, lane->job->n_noise, evenly_at(lane->noise_seed, index)));
}

#endif
