#include "replica.h"

#include <math.h>
#include <sched.h>

#include "vector.h"

enum { MAX_SET_BITS = 1 << 20, SLAB_BYTES = 1 << 18 };

void row_set_create(row_set *set, const training_job *job, bool *ok) {
    uint64_t rows = 0;
    for (int table = 0; table < N_TABLES; table++) {
        set->first_bit[table] = rows;
        rows += (uint64_t)job->tables[table].n_rows;
    }
    for (set->n_words = 1; set->n_words * 64 < MIN(rows, MAX_SET_BITS);) set->n_words *= 2;
    set->words = allocate(set->n_words, sizeof(uint64_t), ok);
}

static bool map_make_room(row_map *map) {
    bool ok = true;
    map->rows = reserve(map->rows, &map->rows_capacity, map->count + 1, sizeof *map->rows, &ok);
    if (!ok || 4 * map->count < map->n_entries) return ok;
    size_t n_entries = MAX(256, 2 * map->n_entries);
    map_entry *entries = allocate(n_entries, sizeof *entries, &ok);
    if (!ok) return false;
    free(map->entries);
    map->entries = entries, map->n_entries = n_entries;
    for (size_t i = 0; i < map->count; i++)
        *map_probe(map, map->rows[i]->key) = (map_entry){map->rows[i]->key, map->rows[i]};
    return true;
}

static void map_clear(row_map *map) {
    if (map->count) memset(map->entries, 0, map->n_entries * sizeof *map->entries);
    map->count = 0;
}

void row_map_free(row_map *map) {
    free(map->entries);
    free(map->rows);
}

static char *take_from_slab(replica *copies, size_t bytes, size_t largest) {
    size_t slab_bytes = MAX(SLAB_BYTES, largest);
    if (copies->slab_used + bytes > slab_bytes) copies->slab++, copies->slab_used = 0;
    if (copies->slab == copies->n_slabs) {
        bool ok = true;
        copies->slabs = reserve(copies->slabs, &copies->slabs_capacity, copies->n_slabs + 1, sizeof(char *), &ok);
        char *slab = ok ? allocate(slab_bytes, 1, &ok) : NULL;
        if (!ok) return NULL;
        copies->slabs[copies->n_slabs++] = slab;
    }
    copies->slab_used += bytes;
    return copies->slabs[copies->slab] + copies->slab_used - bytes;
}

private_row *replica_copy(replica *copies, const training_job *job, row_key key) {
    const row_table *table = &job->tables[table_of(key)];
    float *shared = table->values + row_of(key) * table->width;
    /* A deterministic round leaves a copied row alone in the table, so there the start needs no copy. */
    size_t n_copies = job->round_lanes ? 1 : 2, width = (size_t)table->width;
    size_t row_bytes = round_up(width * sizeof(float), CACHE_LINE);
    size_t widest = round_up((size_t)input_blocks(job) * (size_t)job->dimension * sizeof(float), CACHE_LINE);
    char *memory =
        take_from_slab(copies, sizeof(private_row) + n_copies * row_bytes, sizeof(private_row) + n_copies * widest);
    if (!memory || !map_make_room(&copies->map)) return NULL;
    private_row *row = (private_row *)memory;
    float squares = table->squares ? table->squares[row_of(key)] : 0;
    *row =
        (private_row){key, job->round_lanes ? shared : row->values + row_bytes / sizeof(float), squares, squares, NULL};
    memcpy(row->values, shared, width * sizeof(float));
    if (row->start != shared) memcpy(row->start, row->values, width * sizeof(float));
    *map_probe(&copies->map, key) = (map_entry){key, row};
    return copies->map.rows[copies->map.count++] = row;
}

void replica_clear(replica *copies) {
    map_clear(&copies->map);
    copies->slab = copies->slab_used = 0;
}

void replica_free(replica *copies) {
    for (size_t i = 0; i < copies->n_slabs; i++) free(copies->slabs[i]);
    free(copies->slabs);
    row_map_free(&copies->map);
}

/* Changes in different directions add up. Changes in one direction are answers to the same error, and their sum
   would overshoot, so the row moves that way by at most MAX_OVERLAP times the change, or by SAFE_DISTANCE. */
void merge_change(float *merged, const float *start, float *copy, size_t width) {
    const float MAX_OVERLAP = 1.5f, SAFE_DISTANCE = 0.25f;
    float *change = copy;
    vector partial[4][SUM_PARTS] = {0};
    size_t at = 0;
    while (at + SUM_PARTS * LANES <= width) {
        for (int part = 0; part < SUM_PARTS; part++, at += LANES) {
            const vector own = AT(change + at) -= AT(start + at);
            partial[0][part] += own * own;
            partial[1][part] += own * (AT(merged + at) - AT(start + at));
        }
    }
    quad dots = four_totals(partial);
    for (; at < width; at++) {
        const float own = change[at] -= start[at];
        dots[0] += own * own, dots[1] += own * (merged[at] - start[at]);
    }
    if (dots[0] == 0) return;
    const float room = MAX(MAX_OVERLAP * dots[0], SAFE_DISTANCE * sqrtf(dots[0])) - dots[1];
    if (room > 0) add_scaled(merged, merged, MIN(1, room / dots[0]), change, width);
}

static void merge_copy(float *merged, float *merged_squares, private_row *copy, size_t width) {
    if (merged_squares) *merged_squares += copy->squares - copy->start_squares;
    merge_change(merged, copy->start, copy->values, width);
}

/* Merging waits on other cores' caches unless a row is asked for a few rows ahead. */
INLINE void prefetch_merge(const row_map *map, size_t i, const training_job *job) {
    if (i + 8 < map->count) __builtin_prefetch(map->rows[i + 8]);
    if (i + 3 >= map->count) return;
    const private_row *row = map->rows[i + 3];
    const row_table *table = &job->tables[table_of(row->key)];
    prefetch_row(table->values + row_of(row->key) * table->width, table->width);
    prefetch_row(row->values, table->width);
    if (row->next) prefetch_row(row->next->values, table->width);
}

void merge_with_table(replica *copies, const training_job *job, row_lock locks[N_ROW_LOCKS]) {
    for (size_t i = 0; i < copies->map.count; i++) {
        prefetch_merge(&copies->map, i, job);
        private_row *own = copies->map.rows[i];
        const row_table *table = &job->tables[table_of(own->key)];
        bool *held = &locks[own->key * GOLDEN_RATIO >> 32 & (N_ROW_LOCKS - 1)].held;
        while (__atomic_test_and_set(held, __ATOMIC_ACQUIRE)) sched_yield();
        const int64_t row = row_of(own->key);
        merge_copy(table->values + row * table->width, table->squares ? table->squares + row : NULL, own,
                   (size_t)table->width);
        __atomic_clear(held, __ATOMIC_RELEASE);
    }
    replica_clear(copies);
}

bool merge_lanes(const replica *lanes, int n_lanes, const training_job *job, int part, int parts, row_map *firsts) {
    map_clear(firsts);
    for (const replica *lane = lanes; lane < lanes + n_lanes; lane++) {
        for (size_t i = 0; lane->map.count && i < lane->map.n_entries; i++) {
            map_entry copy = lane->map.entries[i];
            if (!copy.row || random_below(scramble(copy.key), (uint64_t)parts) != (uint64_t)part) continue;
            if (!map_make_room(firsts)) return false;
            map_entry *latest = map_probe(firsts, copy.key);
            if (latest->row) {
                private_row *last = latest->row;
                while (last->next) last = last->next;
                last->next = copy.row;
            } else {
                *latest = copy;
                firsts->rows[firsts->count++] = copy.row;
            }
        }
    }
    for (size_t i = 0; i < firsts->count; i++) {
        prefetch_merge(firsts, i, job);
        private_row *first = firsts->rows[i];
        const row_table *table = &job->tables[table_of(first->key)];
        for (private_row *copy = first->next; copy; copy = copy->next)
            merge_copy(first->values, &first->squares, copy, (size_t)table->width);
        memcpy(first->start, first->values, (size_t)table->width * sizeof(float)); /* the start is the table's row */
        if (table->squares) table->squares[row_of(first->key)] = first->squares;
    }
    return true;
}
