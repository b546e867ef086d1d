#include "keys.h"

#include "random.h"

/* A key of up to 11 bytes lies in its slot, so one cache miss settles it. A longer one leaves its hash. */
enum { LONGEST_INLINE = 11, HASHED = 0xFF };

struct key_slot {
    uint64_t head;
    uint32_t tail; /* three more bytes, and the length or HASHED in the top byte */
    int32_t id_plus_one;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "i2v needs a little-endian machine");

INLINE uint64_t load_word(const char *text) {
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return word;
}

INLINE key_slot fingerprint(key_span key, const char *end) {
    if (key.length > LONGEST_INLINE) {
        uint64_t hash = key.length * GOLDEN_RATIO;
        for (size_t at = 0; at + 8 < key.length; at += 8) hash = scramble(hash ^ load_word(key.text + at));
        return (key_slot){hash ^ load_word(key.text + key.length - 8), (uint32_t)HASHED << 24, 0};
    }
    unsigned __int128 bytes = 0;
    if (end - key.text >= 16) {
        memcpy(&bytes, key.text, 16);
    } else {
        char padded[16] = {0};
        for (size_t at = 0; at < key.length; at++) padded[at] = key.text[at];
        memcpy(&bytes, padded, 16);
    }
    bytes &= ((unsigned __int128)1 << 8 * key.length) - 1;
    return (key_slot){(uint64_t)bytes, (uint32_t)(bytes >> 64) | (uint32_t)key.length << 24, 0};
}

INLINE size_t home_of(const key_table *table, key_slot print) {
    return scramble(print.head + print.tail * GOLDEN_RATIO) & (table->n_slots - 1);
}

/* The slot that holds the key, or the empty one where it belongs. */
INLINE key_slot *probe(const key_table *table, size_t at, key_slot print, key_span key) {
    for (;; at = (at + 1) & (table->n_slots - 1)) {
        key_slot *slot = &table->slots[at];
        if (!slot->id_plus_one) return slot;
        if (slot->head != print.head || slot->tail != print.tail) continue;
        if (key.length <= LONGEST_INLINE) return slot;
        key_span held = key_at(table, slot->id_plus_one - 1);
        if (held.length == key.length && !memcmp(held.text, key.text, key.length)) return slot;
    }
}

INLINE void prefetch_batch(const key_table *table, const key_span *keys, int n, const char *end, key_slot *prints,
                           size_t *homes) {
    bool any_long = false;
    for (int i = 0; i < n; i++) {
        prints[i] = fingerprint(keys[i], end);
        homes[i] = home_of(table, prints[i]);
        any_long |= keys[i].length > LONGEST_INLINE;
        __builtin_prefetch(&table->slots[homes[i]]);
    }
    for (int i = 0; any_long && i < n; i++) {
        int32_t id = table->slots[homes[i]].id_plus_one - 1;
        if (id < 0) continue;
        __builtin_prefetch(table->bytes + table->offsets[id]);
        __builtin_prefetch(table->bytes + table->offsets[id + 1]);
    }
}

/* Keeps the table at most half full with `count` keys. */
static i2v_status make_room(key_table *table, size_t count) {
    if (count > INT32_MAX - 1) return I2V_TOO_MANY_KEYS;
    if (2 * count < table->n_slots) return I2V_OK;
    key_table larger = *table;
    for (larger.n_slots = 256; larger.n_slots <= 2 * count;) larger.n_slots *= 2;
    bool ok = true;
    larger.slots = allocate(larger.n_slots, sizeof(key_slot), &ok);
    if (!ok) return I2V_NO_MEMORY;
    for (size_t old = 0; old < table->n_slots; old++) {
        if (!table->slots[old].id_plus_one) continue;
        size_t at = home_of(&larger, table->slots[old]);
        while (larger.slots[at].id_plus_one) at = (at + 1) & (larger.n_slots - 1);
        larger.slots[at] = table->slots[old];
    }
    free(table->slots);
    *table = larger;
    return I2V_OK;
}

void keys_free(key_table *table) {
    free(table->bytes);
    free(table->offsets);
    free(table->slots);
    *table = (key_table){0};
}

i2v_status keys_append(key_table *table, key_span key) {
    size_t used = table->count ? (size_t)table->offsets[table->count] : 0;
    bool ok = true;
    table->bytes = reserve(table->bytes, &table->bytes_capacity, used + key.length + 1, 1, &ok);
    table->offsets = reserve(table->offsets, &table->offsets_capacity, (size_t)table->count + 2, sizeof(int64_t), &ok);
    if (!ok) return I2V_NO_MEMORY;
    if (key.length) memcpy(table->bytes + used, key.text, key.length);
    table->offsets[table->count] = (int64_t)used;
    table->offsets[++table->count] = (int64_t)(used + key.length);
    return I2V_OK;
}

i2v_status keys_index(key_table *table) {
    i2v_status status = make_room(table, (size_t)table->count);
    while (!status && table->indexed < table->count) {
        key_span keys[KEY_BATCH];
        key_slot prints[KEY_BATCH];
        size_t homes[KEY_BATCH];
        int n = (int)MIN(table->count - table->indexed, KEY_BATCH);
        for (int i = 0; i < n; i++) keys[i] = key_at(table, table->indexed + i);
        prefetch_batch(table, keys, n, table->bytes + table->offsets[table->count], prints, homes);
        for (int i = 0; i < n; i++) {
            key_slot *slot = probe(table, homes[i], prints[i], keys[i]);
            if (slot->id_plus_one) return I2V_DUPLICATE_KEY;
            *slot = prints[i];
            slot->id_plus_one = (int32_t)++table->indexed;
        }
    }
    return status;
}

void keys_find(const key_table *table, const key_span *keys, int n, const char *end, int32_t *ids) {
    key_slot prints[KEY_BATCH];
    size_t homes[KEY_BATCH];
    prefetch_batch(table, keys, n, end, prints, homes);
    for (int i = 0; i < n; i++) ids[i] = probe(table, homes[i], prints[i], keys[i])->id_plus_one - 1;
}

i2v_status keys_intern(key_table *table, const key_span *keys, int n, const char *end, int32_t *ids) {
    i2v_status status = make_room(table, (size_t)(table->count + n));
    if (status) return status;
    key_slot prints[KEY_BATCH];
    size_t homes[KEY_BATCH];
    prefetch_batch(table, keys, n, end, prints, homes);
    for (int i = 0; i < n; i++) {
        key_slot *slot = probe(table, homes[i], prints[i], keys[i]);
        if (!slot->id_plus_one) {
            if ((status = keys_append(table, keys[i]))) return status;
            *slot = prints[i];
            slot->id_plus_one = (int32_t)++table->indexed;
        }
        ids[i] = slot->id_plus_one - 1;
    }
    return I2V_OK;
}
