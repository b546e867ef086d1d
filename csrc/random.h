/* Counter-based random numbers: a value depends on a key and a position, never on a thread. */
#ifndef I2V_RANDOM_H
#define I2V_RANDOM_H

#include "common.h"

#define GOLDEN_RATIO UINT64_C(0x9E3779B97F4A7C15)

/* The finaliser of SplitMix64. */
INLINE uint64_t scramble(uint64_t x) {
    x = (x ^ (x >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94D049BB133111EB);
    return x ^ (x >> 31);
}

INLINE uint64_t random_at(uint64_t key, uint64_t position) { return scramble(key + (position + 1) * GOLDEN_RATIO); }

/* As uniform as random_at for a random key, but any run of positions covers the range evenly. Negatives drawn
   this way come in nearly their exact proportions, which matters because a tile gives each so much weight. */
INLINE uint64_t evenly_at(uint64_t key, uint64_t position) { return key + position * GOLDEN_RATIO; }

INLINE uint64_t random_next(uint64_t *state) { return scramble(*state += GOLDEN_RATIO); }

/* A number in [0, bound), from the high bits. */
INLINE uint64_t random_below(uint64_t bits, uint64_t bound) {
    return (uint64_t)((unsigned __int128)bits * bound >> 64);
}

#endif
