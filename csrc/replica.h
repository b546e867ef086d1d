/* Private copies of rows, and the rule that merges them.
   Hogwild threads copy the rows that are hot, so that cores do not fight over them.
   Deterministic lanes copy the rows that another lane of the round also touches.
   Each worker of a cluster has a copy of every row. */
#ifndef I2V_REPLICA_H
#define I2V_REPLICA_H

#include "job.h"

/* A set of rows. Rows far apart may share a bit, which costs a needless copy and nothing else. */
typedef struct {
    uint64_t *words;
    uint64_t n_words, first_bit[N_TABLES];
} row_set;

void row_set_create(row_set *set, const training_job *job, bool *ok);

INLINE uint64_t bit_of(const row_set *set, row_key key) {
    return (set->first_bit[table_of(key)] + (uint64_t)row_of(key)) & (set->n_words * 64 - 1);
}

INLINE bool row_set_has(const row_set *set, row_key key) {
    uint64_t bit = bit_of(set, key);
    return set->words[bit / 64] >> bit % 64 & 1;
}

INLINE void row_set_add(row_set *set, row_key key) {
    uint64_t bit = bit_of(set, key);
    set->words[bit / 64] |= UINT64_C(1) << bit % 64;
}

typedef struct private_row {
    row_key key;
    float *start; /* where the row stood when it was copied */
    float squares, start_squares;
    struct private_row *next; /* while merging: a later lane's copy of the same row */
    _Alignas(CACHE_LINE) float values[];
} private_row;

typedef struct {
    row_key key;
    private_row *row;
} map_entry;

/* All zeros is an empty map. `rows` lists the values in order of arrival. */
typedef struct {
    map_entry *entries;
    private_row **rows;
    size_t n_entries, count, rows_capacity;
} row_map;

/* All zeros is an empty replica. Copies live in slabs, so they never move. */
typedef struct {
    row_map map;
    char **slabs;
    size_t n_slabs, slabs_capacity, slab, slab_used;
} replica;

INLINE map_entry *map_probe(const row_map *map, row_key key) {
    size_t at = key * GOLDEN_RATIO >> 32;
    while (map->entries[at &= map->n_entries - 1].row && map->entries[at].key != key) at++;
    return &map->entries[at];
}

/* NULL if there is no memory. */
private_row *replica_copy(replica *copies, const training_job *job, row_key key);

INLINE private_row *replica_row(replica *copies, const training_job *job, row_key key) {
    private_row *row = copies->map.count ? map_probe(&copies->map, key)->row : NULL;
    return row ? row : replica_copy(copies, job, key);
}

void replica_clear(replica *copies);
void replica_free(replica *copies);
void row_map_free(row_map *map);

/* The merge rule: adds the change from `start` to `copy` to `merged`, a row that began at the same start.
   `copy` is overwritten. */
void merge_change(float *merged, const float *start, float *copy, size_t width);

/* Hogwild: merges a thread's copies with whatever other threads have done to those rows meanwhile. */
typedef struct {
    _Alignas(CACHE_LINE) bool held;
} row_lock;
enum { N_ROW_LOCKS = 256 };
void merge_with_table(replica *copies, const training_job *job, row_lock locks[N_ROW_LOCKS]);

/* Deterministic: merges the lanes' copies in lane order, for one of `parts` disjoint shares of the rows. */
bool merge_lanes(const replica *lanes, int n_lanes, const training_job *job, int part, int parts, row_map *workspace);

#endif
