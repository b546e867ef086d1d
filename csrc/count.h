/* Statistics of an encoded corpus. */
#ifndef I2V_COUNT_H
#define I2V_COUNT_H

#include "common.h"

/* Adds each event to counts[token]. */
void count_tokens(const int32_t *tokens, int64_t n_events, int64_t *counts);

/* Adds one to support[token] for each session in which the token occurs beside a different one.
   Tokens with a negative rows[token] are not in the vocabulary, and count as absent. */
i2v_status count_support(const int32_t *tokens, const int64_t *offsets, int64_t n_sessions, const int32_t *rows,
                         int64_t n_tokens, int64_t *support);

#endif
