#include "changes.h"

#include <math.h>

#include "replica.h"

enum { MOST_STEPS = 127 };

INLINE int32_t bits_of(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Returns whether the record holds any change. */
static bool encode(int64_t row, float squares, const float *restrict change, size_t width, row_change *record) {
    int32_t largest_bits = 0; /* magnitudes sort as their bits do, and a loop over integers is vectorised */
    for (size_t i = 0; i < width; i++) largest_bits = MAX(largest_bits, bits_of(change[i]) & INT32_MAX);
    float largest;
    memcpy(&largest, &largest_bits, sizeof largest);
    largest = MAX(0x1p-100f, largest); /* so that its reciprocal is finite */
    *record = (row_change){(int32_t)row, squares, largest / MOST_STEPS};
    const float to_steps = MOST_STEPS / largest, rounder = 0x1.8p23f; /* leaves the nearest integer in the low bits */
    int8_t *restrict steps = record->steps;
    for (size_t i = 0; i < width; i++) steps[i] = (int8_t)bits_of(change[i] * to_steps + rounder);
    return largest_bits || squares != 0;
}

static void decode(const row_change *record, float share, size_t width, float *restrict change) {
    const float scale = share * record->scale;
    for (size_t i = 0; i < width; i++) change[i] = scale * record->steps[i];
}

int64_t pack_changes(const row_table *start, const row_table *trained, int64_t first, int64_t end, char *out) {
    const size_t width = (size_t)start->width;
    bool ok = true;
    float *restrict change = allocate(width, sizeof(float), &ok);
    if (!ok) return -1;
    int64_t n = 0;
    for (int64_t row = first; row < end; row++) {
        const float *before = start->values + row * start->width, *after = trained->values + row * start->width;
        for (size_t i = 0; i < width; i++) change[i] = after[i] - before[i];
        const float squares = start->squares ? trained->squares[row] - start->squares[row] : 0;
        n += encode(row, squares, change, width, (row_change *)(out + (size_t)n * change_bytes(width)));
    }
    free(change);
    return n;
}

/* NULL at the end of the list. */
INLINE const row_change *head(const change_list *list) {
    return list->next < list->end ? (const row_change *)list->next : NULL;
}

/* Adagrad moves a row about as far as the root of its state grows. A replica has counted its `own` squares only,
   and its steps would have been shorter by this factor had it known of `all`. */
INLINE float adagrad_share(float before, float own, float all) {
    before += ADAGRAD_FLOOR;
    return (sqrtf(before) + sqrtf(before + own)) / (sqrtf(before) + sqrtf(before + all));
}

int64_t merge_changes(change_list *lists, int n_lists, const row_table *start, char *out) {
    const size_t width = (size_t)start->width, bytes = change_bytes(width);
    bool ok = true;
    float *origin = allocate(3 * width, sizeof(float), &ok);
    if (!ok) return -1;
    float *merged = origin + width, *change = merged + width;
    for (int64_t n = 0;; n++, out += bytes) {
        int32_t row = INT32_MAX;
        int n_changes = 0;
        float squares = 0;
        const row_change *record;
        for (int i = 0; i < n_lists; i++) {
            if (!(record = head(&lists[i])) || record->row > row) continue;
            if (record->row < row) row = record->row, n_changes = 0, squares = 0;
            n_changes++, squares += record->squares;
        }
        if (!n_changes) {
            free(origin);
            return n;
        }
        for (int i = 0, done = 0; done < n_changes; i++) {
            if (!(record = head(&lists[i])) || record->row != row) continue;
            lists[i].next += bytes;
            const float share = start->squares ? adagrad_share(start->squares[row], record->squares, squares) : 1;
            if (n_changes == 1) memcpy(out, record, bytes);
            else decode(record, share, width, done ? change : merged);
            if (done++) merge_change(merged, origin, change, width);
        }
        if (n_changes > 1) encode(row, squares, merged, width, (row_change *)out);
    }
}

void apply_changes(change_list list, const row_table *start, const row_table *trained) {
    const size_t width = (size_t)start->width;
    for (const row_change *record; (record = head(&list)); list.next += change_bytes(width)) {
        float *restrict values = start->values + record->row * start->width;
        float *restrict copy = trained->values + record->row * start->width;
        const float scale = record->scale;
        for (size_t i = 0; i < width; i++) copy[i] = values[i] += scale * record->steps[i];
        if (start->squares) trained->squares[record->row] = start->squares[record->row] += record->squares;
    }
}
