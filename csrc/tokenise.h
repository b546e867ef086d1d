/* Turns blocks of UTF-8 text into key ids and line ends, on many threads. */
#ifndef I2V_TOKENISE_H
#define I2V_TOKENISE_H

#include "keys.h"

typedef struct {
    int32_t *ids;       /* (n_ids) */
    int64_t *line_ends; /* (n_lines): the number of ids before each line break */
    int64_t n_ids, n_lines;
    int64_t consumed; /* bytes; the rest is an unfinished key, for the next block */
} tokenised;

/* Keys are separated by `separator` and trimmed, or by white space (that of Python's str.split) if it is ' '.
   LF, CRLF and CR end a line. New keys are numbered in the order of the text, on any number of threads.
   `ids` must hold size / 2 + threads + 1 entries and `line_ends` size + 1. */
i2v_status tokenise(key_table *table, const char *text, int64_t size, char separator, bool last_block, int threads,
                    tokenised *result);

#endif
