#include "changes.h"

#include "replica.h"

enum { MOST_STEPS = 127 };

INLINE int32_t bits_of(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Returns whether there is a change to record. */
static bool encode(int64_t row, float squares, const float *restrict change, size_t width, row_change *record) {
    int32_t largest_bits = 0; /* magnitudes sort as their bits do, and a loop over integers is vectorised */
    for (size_t i = 0; i < width; i++) largest_bits = MAX(largest_bits, bits_of(change[i]) & INT32_MAX);
    if (!largest_bits && squares == 0) return false;
    float largest;
    memcpy(&largest, &largest_bits, sizeof largest);
    largest = MAX(0x1p-100f, largest); /* so that its reciprocal is finite */
    *record = (row_change){(int32_t)row, squares, largest / MOST_STEPS};
    const float to_steps = MOST_STEPS / largest, rounder = 0x1.8p23f; /* leaves the nearest integer in the low bits */
    int8_t *restrict steps = record->steps;
    for (size_t i = 0; i < width; i++) steps[i] = (int8_t)bits_of(change[i] * to_steps + rounder);
    return true;
}

static void decode(const row_change *record, size_t width, float *restrict change) {
    const float scale = record->scale;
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

int64_t merge_changes(change_list *lists, int n_lists, size_t width, char *out) {
    bool ok = true;
    float *origin = allocate(3 * width, sizeof(float), &ok);
    if (!ok) return -1;
    float *merged = origin + width, *change = merged + width;
    const size_t bytes = change_bytes(width);
    for (int64_t n = 0;; n++, out += bytes) {
        const row_change *lowest = NULL, *record;
        for (int i = 0; i < n_lists; i++)
            if ((record = head(&lists[i])) && (!lowest || record->row < lowest->row)) lowest = record;
        if (!lowest) {
            free(origin);
            return n;
        }
        float squares = 0;
        int n_changes = 0;
        for (int i = 0; i < n_lists; i++) {
            if (!(record = head(&lists[i])) || record->row != lowest->row) continue;
            lists[i].next += bytes;
            squares += record->squares;
            decode(record, width, n_changes ? change : merged);
            if (n_changes++) merge_change(merged, origin, change, width);
        }
        if (n_changes == 1) {
            memcpy(out, lowest, bytes);
        } else if (!encode(lowest->row, squares, merged, width, (row_change *)out)) {
            memset(out, 0, bytes); /* the changes cancel, and each replica must still undo its own */
            ((row_change *)out)->row = lowest->row;
        }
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
