/* A table of byte strings, numbered in the order in which they were first seen. */
#ifndef I2V_KEYS_H
#define I2V_KEYS_H

#include "common.h"

/* Keys are looked up this many at a time, so that their cache misses overlap. */
enum { KEY_BATCH = 64 };

typedef struct {
    const char *text;
    size_t length;
} key_span;

typedef struct key_slot key_slot;

/* All zeros is an empty table. */
typedef struct {
    char *bytes;      /* the keys, end to end */
    int64_t *offsets; /* (count + 1) */
    int64_t count, indexed;
    key_slot *slots;
    size_t n_slots, bytes_capacity, offsets_capacity;
} key_table;

void keys_free(key_table *table);

/* Stores a key without looking for it. It can be found after keys_index. */
i2v_status keys_append(key_table *table, key_span key);
i2v_status keys_index(key_table *table);

/* Both take up to KEY_BATCH keys and an indexed table. `end` is the end of the buffer that holds the keys.
   keys_find gives -1 for an unknown key, and may run on many threads; keys_intern adds it. */
void keys_find(const key_table *table, const key_span *keys, int n, const char *end, int32_t *ids);
i2v_status keys_intern(key_table *table, const key_span *keys, int n, const char *end, int32_t *ids);

INLINE key_span key_at(const key_table *table, int64_t id) {
    return (key_span){table->bytes + table->offsets[id], (size_t)(table->offsets[id + 1] - table->offsets[id])};
}

#endif
