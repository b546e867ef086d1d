/* The probability of each item coming next. docs/recommending.md gives the formulas. */
#ifndef I2V_BLEND_H
#define I2V_BLEND_H

#include "search.h"

typedef enum { BLENDED, BLEND_NO_MEMORY, BLEND_BAD_LIST } blend_status;

/* Only read. Each array has an entry, or a row, for each of `count` items. */
typedef struct {
    const search_kernel *kernel;
    int64_t count, size, width;
    const float *vectors;      /* (count, size) */
    const int32_t *neighbours; /* (count, width): co-visitation lists, each up to its first share of 0 */
    const uint16_t *shares;    /* (count, width) */
    const uint8_t *learned;
    const float *inverse_norms, *trust;
    const float *prior, *trending_prior; /* 0 unless learned, and else the first is at least 1 */
    const float *popularity;             /* sums to 1 over the learned */
    const float *listed_lift;
    const float *log_noise; /* -inf unless trained */
} shop;

typedef struct {
    int32_t row, repeats;
    float weight; /* a session's sum to 1, or to 0 if none of its items has a vector */
} visit;

typedef struct {
    const int32_t *seen; /* the rows of all events */
    visit *visits;       /* the distinct ones that bear on the next event, latest first */
    int64_t n_seen, n_visits;
} session;

/* Fills the visits, for which there is room, from the last `depth` events, and writes the weighted mean of their unit
   vectors. A basket must be sorted, and all of it counts, in that order and with no decay. */
void read_session(const shop *shop, session *session, bool basket, int64_t depth, double decay, float *mean);

/* These turn each item's product with the mean into its probability, in place. */
void by_vectors(const shop *shop, const session *session, bool exclude_seen, float *scores);

/* `odds` are those of a return to each visit, which it overwrites. NULL excludes all that was seen. */
blend_status by_blend(const shop *shop, const session *session, float *odds, float *scores);

/* Likewise, from the products of the context vectors with the input of `row`. */
blend_status complements(const shop *shop, int32_t row, bool blend, float *scores);

#endif
