/* What training did to a table, in the form that travels between machines: a record for each row that changed,
   in rising order of rows, with one byte for each value. */
#ifndef I2V_CHANGES_H
#define I2V_CHANGES_H

#include "job.h"

typedef struct __attribute__((packed)) { /* a message may start at any byte */
    int32_t row;
    float squares; /* added to Adagrad's state */
    float scale;   /* value i moved by scale * steps[i] */
    int8_t steps[];
} row_change;

typedef struct {
    const char *next, *end;
} change_list;

INLINE size_t change_bytes(size_t width) { return sizeof(row_change) + width; }

/* These two write records to `out`, and return their number, or -1 if there is no memory. */
int64_t pack_changes(const row_table *start, const row_table *trained, int64_t first, int64_t end, char *out);

/* Merges several replicas' changes to `start`, in the order of the lists, which it uses up. */
int64_t merge_changes(change_list *lists, int n_lists, const row_table *start, char *out);

/* Moves the named rows of `start`, and sets those of `trained` equal to them. */
void apply_changes(change_list list, const row_table *start, const row_table *trained);

#endif
