/* The search kernel, compiled once for each instruction set.

   A unit query u becomes the integers Q = s u + a, and a unit candidate c becomes C = 127 c + b, where a and b
   are the rounding errors. Then Q.C = 127 s (u.c) + s (u.b) + a.C, and by Cauchy-Schwarz

       u.c >= t   implies   Q.C >= 127 s t - s |b| - |a| (127 + |b|).

   With t the query's k-th best score so far, a candidate below that bound cannot enter its list. The scale s keeps
   |Q| |C| below 2^15, so Q.C is exact in 16-bit sums that wrap around on the way. */
#include <math.h>

#include "dots.h"
#include "search.h"

enum { WORD_LANES = 2 * LANES, TILE_VECTORS = 2, TILE_ROWS = TILE_VECTORS * WORD_LANES };
enum { TILE_QUERIES = LANES == 16 ? 8 : 6 }; /* their sums stay in registers */

/* x86 multiplies unsigned by signed bytes and saturates the sum of two products: 2 * 127 * 127 is safe. */
enum { ROW_SCALE = 127, QUERY_LIMIT = 63, QUERY_OFFSET = 64 };

typedef uint16_t words __attribute__((vector_size(4 * (LANES)), aligned(4), may_alias));
typedef int16_t signed_words __attribute__((vector_size(4 * (LANES)), aligned(4), may_alias));

/* A 16-bit word holds DEPTH dimensions. `above` gives a bit for each lane. */
#if LANES == 16
enum { DEPTH = 2 };
INLINE words products(words query, words rows) { return (words)_mm512_maddubs_epi16((__m512i)query, (__m512i)rows); }
INLINE uint64_t above(const words sums[2], int16_t limit) {
    __m512i limits = _mm512_set1_epi16(limit);
    return _mm512_cmpgt_epi16_mask((__m512i)sums[0], limits) |
           (uint64_t)_mm512_cmpgt_epi16_mask((__m512i)sums[1], limits) << 32;
}
#elif LANES == 8
enum { DEPTH = 2 };
INLINE words products(words query, words rows) { return (words)_mm256_maddubs_epi16((__m256i)query, (__m256i)rows); }
INLINE uint64_t above(const words sums[2], int16_t limit) {
    __m256i bytes =
        _mm256_packs_epi16((__m256i)((signed_words)sums[0] > limit), (__m256i)((signed_words)sums[1] > limit));
    return (uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(bytes, 0xD8));
}
#else
enum { DEPTH = 1 };
INLINE words products(words query, words rows) { return query * rows; }
INLINE uint64_t above(const words sums[2], int16_t limit) {
    typedef uint64_t halves __attribute__((vector_size(4 * (LANES)), aligned(4), may_alias));
    const signed_words bits = {1, 2, 4, 8, 16, 32, 64, 128};
    halves set = (halves)((words)(((signed_words)sums[0] > limit) & bits) |
                          (words)(((signed_words)sums[1] > limit) & bits) << 8);
    return (set[0] | set[1]) * UINT64_C(0x0001000100010001) >> 48; /* the sum of the four words */
}
#endif

INLINE size_t steps_of(const batch *batch) { return (batch->size + DEPTH - 1) / DEPTH; }
INLINE const float *vector_of(const batch *batch, int32_t row) { return batch->vectors + (size_t)row * batch->size; }
INLINE float inverse_norm(const batch *batch, int32_t row) { return batch->norms[row] > 0 ? 1 / batch->norms[row] : 0; }

typedef int32_t float_bits __attribute__((may_alias));
typedef int16_t short_vector __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
typedef int8_t byte_vector __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef uint16_t eight_words __attribute__((vector_size(16), aligned(2), may_alias));

/* Rounds factor * values into words, and returns the square of the error's length. `sum` gets that of the integers. */
INLINE float round_row(const float *values, size_t size, float factor, uint16_t *rounded, int *sum) {
    const float rounder = 0x1.8p23f; /* adding it drops the fraction */
    vector squares = splat(0), wholes = splat(0);
    for (size_t first = 0; first < size; first += LANES) {
        vector scaled = splat(0);
        const size_t at = size < LANES ? 0 : MIN(first, size - LANES); /* the last vector ends with the row */
        if (size < LANES) memcpy(&scaled, values, size * sizeof(float));
        else scaled = AT(values + at);
        scaled *= factor;
        const vector whole = scaled + rounder - rounder, error = from_lane(first - at, scaled - whole);
        squares = multiply_add(error, error, squares), wholes += from_lane(first - at, whole);
        const short_vector shorts = __builtin_convertvector(__builtin_convertvector(whole, int_vector), short_vector);
        if (DEPTH == 1) *(short_vector *)(rounded + at) = shorts;
        else *(byte_vector *)((int8_t *)rounded + at) = __builtin_convertvector(shorts, byte_vector);
    }
    *sum = (int)total(wholes);
    return total(squares);
}

static void encode_queries(batch *batch) {
    const size_t size = batch->size, steps = steps_of(batch);
    const float worst_error = sqrtf((float)size) / 2 + 1; /* and 1 for float32's own */
    const float largest_scale = MAX(INT16_MAX / (ROW_SCALE + worst_error) - worst_error, 0);
    for (size_t query = 0; query < batch->count; query++) {
        const float *values = vector_of(batch, batch->rows[query]), inverse = inverse_norm(batch, batch->rows[query]);
        int32_t largest = 0, sum; /* the bits of positive floats are in order, and integers vectorise */
        for (size_t at = 0; at < size; at++) largest = MAX(largest, ((const float_bits *)values)[at] & INT32_MAX);
        float peak;
        memcpy(&peak, &largest, sizeof peak);
        peak *= inverse;
        float scale = peak * largest_scale > QUERY_LIMIT ? QUERY_LIMIT / peak : largest_scale;
        batch->roundings[query] =
            (rounding){scale, sqrtf(round_row(values, size, scale * inverse, batch->rounded, &sum))};
        for (size_t step = 0; step < steps; step++) {
            const uint16_t word = batch->rounded[step]; /* in seven bits, adding the offset flips the highest */
            const uint16_t shifted =
                DEPTH == 1 ? (uint16_t)(word + QUERY_OFFSET) : (word ^ QUERY_OFFSET * 0x101) & 0x7F7F;
            batch->query_codes[query * steps + step] = shifted * 0x10001u;
        }
    }
}

INLINE void transpose(eight_words rows[8]) {
    FOR_EACH(round, 3) {
        eight_words mixed[8];
        FOR_EACH(i, 4) {
            const eight_words a = rows[i], b = rows[i + 4];
            mixed[2 * i] = (eight_words){a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3]};
            mixed[2 * i + 1] = (eight_words){a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
        }
        FOR_EACH(i, 8) rows[i] = mixed[i];
    }
}

/* Fills the block with a row in each lane, eight at a time, and returns the largest rounding error. */
static float encode_rows(batch *batch, const int32_t *rows, int64_t n_rows) {
    const size_t size = batch->size, steps = steps_of(batch), stride = size + ROUNDED_PADDING;
    float largest = 0;
    for (int64_t first = 0; first < n_rows; first += 8) {
        uint16_t *lanes = batch->block + (size_t)(first / TILE_ROWS) * (1 + steps) * TILE_ROWS + first % TILE_ROWS;
        for (int64_t i = 0; i < MIN(8, n_rows - first); i++) {
            const int32_t row = rows[first + i], upcoming = rows[MIN(first + i + 4, n_rows - 1)];
            __builtin_prefetch(&batch->norms[upcoming]);
            prefetch_row(vector_of(batch, upcoming), size);
            int sum;
            const float error = round_row(vector_of(batch, row), size, ROW_SCALE * inverse_norm(batch, row),
                                          batch->rounded + (size_t)i * stride, &sum);
            largest = MAX(largest, error);
            lanes[i] = (uint16_t)(-QUERY_OFFSET * (unsigned)sum); /* cancels the offset of every query */
        }
        for (size_t step = 0; step < steps; step += 8) {
            eight_words square[8];
            FOR_EACH(i, 8) square[i] = *(eight_words *)(batch->rounded + (size_t)i * stride + step);
            transpose(square);
            FOR_EACH(i, 8) {
                const size_t at = step + (size_t)i;
                if (at < steps) *(eight_words *)(lanes + (1 + at) * TILE_ROWS) = square[i];
            }
        }
    }
    return sqrtf(largest);
}

/* float32's errors in the scores and the norms. */
INLINE float slack_of(const batch *batch) { return (float)(batch->size + 16) * 0x1p-22f; }

/* How far Q.C can be from 127 s (u.c). */
INLINE float spread_of(rounding own, float row_error) {
    return own.scale * row_error + own.error * (ROW_SCALE + row_error);
}

/* The largest Q.C that shows a candidate to score below the threshold. */
INLINE int16_t limit_at(const batch *batch, size_t query, float threshold, float row_error) {
    const rounding own = batch->roundings[query];
    const float bound =
        own.scale * ROW_SCALE * (MIN(MAX(threshold, -2), 2) - slack_of(batch)) - spread_of(own, row_error);
    return (int16_t)MIN(MAX(bound - 2, INT16_MIN), INT16_MAX); /* the cast may round up by less than 1 */
}

INLINE int16_t limit_of(const batch *batch, size_t query, float row_error) {
    return limit_at(batch, query, batch->best[query * batch->k].score, row_error);
}

/* Scores the rows whose bits are set, and returns the query's new limit. */
static __attribute__((noinline)) int16_t rescore(batch *batch, size_t query, const int32_t *rows, uint64_t bits,
                                                 float row_error) {
    const int32_t own_row = batch->rows[query];
    const float *own = vector_of(batch, own_row), inverse = inverse_norm(batch, own_row);
    neighbour *heap = batch->best + query * batch->k;
    while (bits) {
        int32_t some[4];
        const float *others[4];
        int n = 0;
        FOR_EACH(i, 4) {
            some[i] = rows[__builtin_ctzll(bits ? bits : 1)], others[i] = vector_of(batch, some[i]);
            n += bits != 0, bits &= bits - 1;
        }
        const quad dots = dots_with_four(own, others, batch->size) * inverse;
        for (int i = 0; i < n; i++) {
            const neighbour entry = {dots[i] * inverse_norm(batch, some[i]), some[i]};
            if (is_worse(heap[0], entry) && some[i] != own_row) replace_worst(heap, batch->k, entry);
        }
    }
    return limit_of(batch, query, row_error);
}

/* Q.C for each query and each row of the tile. */
INLINE void multiply(const uint32_t *const codes[], const words *tile, size_t steps, words sums[][TILE_VECTORS]) {
    for (int i = 0; i < TILE_QUERIES; i++)
        for (int j = 0; j < TILE_VECTORS; j++) sums[i][j] = tile[j];
#pragma GCC unroll 2
    for (size_t step = 0; step < steps; step++) {
        tile += TILE_VECTORS;
        for (int i = 0; i < TILE_QUERIES; i++) {
            words query = (words)((int_vector){0} + (int32_t)codes[i][step]);
            for (int j = 0; j < TILE_VECTORS; j++) {
                sums[i][j] += products(query, tile[j]);
#ifdef __x86_64__
                __asm__("" : "+v"(sums[i][j])); /* or the compiler regroups the sums and runs out of registers */
#endif
            }
        }
    }
}

INLINE const words *tile_at(const batch *batch, int64_t row) {
    return (const words *)(batch->block + (size_t)row * (1 + steps_of(batch)));
}

/* A query with an empty list would score row after row while its threshold climbs. But if k + 1 lanes of the block
   each hold a row with Q.C above m, then k rows other than the query score at least (m - spread) / (127 s). */
static __attribute__((noinline)) void raise_limits(const batch *batch, const uint32_t *const codes[],
                                                   const size_t queries[], int64_t n_rows, float row_error,
                                                   int16_t limits[]) {
    words sums[TILE_QUERIES][TILE_VECTORS], peaks[TILE_QUERIES][TILE_VECTORS];
    FOR_EACH(i, TILE_QUERIES) FOR_EACH(j, TILE_VECTORS) peaks[i][j] = (words){0} + (uint16_t)INT16_MIN;
    for (int64_t at = 0; at + TILE_ROWS <= n_rows; at += TILE_ROWS) {
        multiply(codes, tile_at(batch, at), steps_of(batch), sums);
        FOR_EACH(i, TILE_QUERIES) FOR_EACH(j, TILE_VECTORS) {
            const words keep = (words)((signed_words)peaks[i][j] > (signed_words)sums[i][j]);
            peaks[i][j] = (peaks[i][j] & keep) | (sums[i][j] & ~keep);
        }
    }
    int exceeded[TILE_QUERIES];
    FOR_EACH(i, TILE_QUERIES) exceeded[i] = INT16_MIN;
    for (int step = 1 << 15; step >= 16; step /= 2) FOR_EACH(i, TILE_QUERIES)
    exceeded[i] += step * ((size_t)__builtin_popcountll(above(peaks[i], (int16_t)(exceeded[i] + step))) > batch->k);
    for (int i = 0; i < TILE_QUERIES; i++) {
        const rounding own = batch->roundings[queries[i]];
        const float reached = ((float)exceeded[i] - spread_of(own, row_error)) / (ROW_SCALE * own.scale);
        if (own.scale > 0)
            limits[i] = MAX(limits[i], limit_at(batch, queries[i], reached - slack_of(batch), row_error));
    }
}

static void scan_block(batch *batch, const int32_t *queries, int64_t n_queries, const int32_t *rows, int64_t n_rows) {
    const size_t steps = steps_of(batch);
    const float row_error = encode_rows(batch, rows, n_rows);
    for (int64_t first = 0; first < n_queries; first += TILE_QUERIES) {
        const uint32_t *codes[TILE_QUERIES];
        size_t places[TILE_QUERIES];
        int16_t limits[TILE_QUERIES];
        for (int i = 0; i < TILE_QUERIES; i++) {
            const size_t query = places[i] = (size_t)queries[MIN(first + i, n_queries - 1)];
            codes[i] = batch->query_codes + query * steps;
            limits[i] = first + i < n_queries ? limit_of(batch, query, row_error) : INT16_MAX;

            const size_t upcoming = (size_t)queries[MIN(first + TILE_QUERIES + i, n_queries - 1)];
            __builtin_prefetch(&batch->best[upcoming * batch->k]);
            for (size_t at = 0; at < steps; at += CACHE_LINE / sizeof(uint32_t))
                __builtin_prefetch(batch->query_codes + upcoming * steps + at);
        }
        if (batch->best[places[0] * batch->k].score == -INFINITY && batch->k < TILE_ROWS && n_rows >= TILE_ROWS)
            raise_limits(batch, codes, places, n_rows, row_error, limits);
        for (int64_t at = 0; at < n_rows; at += TILE_ROWS) {
            words sums[TILE_QUERIES][TILE_VECTORS];
            uint64_t bits[TILE_QUERIES], any = 0; /* the rows of the tile that may enter each list */
            multiply(codes, tile_at(batch, at), steps, sums);
            for (int i = 0; i < TILE_QUERIES; i++) any |= bits[i] = above(sums[i], limits[i]);
            if (!any) continue;
            const uint64_t filled = UINT64_MAX >> (64 - MIN(n_rows - at, TILE_ROWS));
            for (int i = 0; i < TILE_QUERIES; i++) {
                if (!(bits[i] & filled)) continue;
                const int16_t limit = rescore(batch, places[i], rows + at, bits[i] & filled, row_error);
                limits[i] = MAX(limits[i], limit);
            }
        }
    }
}
