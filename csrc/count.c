#include "count.h"

enum { LOOK_AHEAD = 32 };

void count_tokens(const int32_t *tokens, int64_t n_events, int64_t *counts) {
    for (int64_t i = 0; i < n_events; i++) {
        __builtin_prefetch(&counts[tokens[MIN(i + LOOK_AHEAD, n_events - 1)]], 1);
        counts[tokens[i]]++;
    }
}

i2v_status count_support(const int32_t *tokens, const int64_t *offsets, int64_t n_sessions, const int32_t *rows,
                         int64_t n_tokens, int64_t *support) {
    bool ok = true;
    /* next_session is the first that may add to the count; a token outside the vocabulary waits for ever. */
    struct {
        int64_t next_session, count;
    } *tally = allocate((size_t)n_tokens, sizeof *tally, &ok);
    if (!ok) return I2V_NO_MEMORY;
    for (int64_t token = 0; token < n_tokens; token++) tally[token].next_session = rows[token] < 0 ? INT64_MAX : 0;
    for (int64_t session = 0; session < n_sessions; session++) {
        int64_t distinct = 0;
        int32_t latest = 0;
        for (int64_t i = offsets[session]; i < offsets[session + 1]; i++) {
            __builtin_prefetch(&tally[tokens[MIN(i + LOOK_AHEAD, offsets[n_sessions] - 1)]], 1);
            int32_t token = tokens[i];
            bool is_new = tally[token].next_session <= session;
            tally[token].next_session = MAX(tally[token].next_session, session + 1);
            tally[token].count += is_new;
            distinct += is_new;
            latest = is_new ? token : latest;
        }
        if (distinct == 1) tally[latest].count--;
    }
    for (int64_t token = 0; token < n_tokens; token++) support[token] += tally[token].count;
    free(tally);
    return I2V_OK;
}
