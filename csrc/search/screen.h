/* The search kernel, compiled once for each instruction set.

   A unit query u becomes the integers Q = s u + a, and a unit candidate c becomes C = 127 c + b, where a and b
   are the rounding errors. Then Q.C = 127 s (u.c) + s (u.b) + a.C, and by Cauchy-Schwarz

       u.c >= t   implies   Q.C >= 127 s t - s |b| - |a| (127 + |b|).

   With t the query's k-th best score so far, a candidate below that bound cannot enter its list. The scale s keeps
   |Q| |C| below 2^15, so Q.C is exact in 16-bit sums that wrap around on the way. */
#include <math.h>

#include "search.h"
#include "vector.h"

enum { WORD_LANES = 2 * LANES, TILE_VECTORS = 2, TILE_ROWS = TILE_VECTORS * WORD_LANES, TILE_QUERIES = 6 };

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

INLINE uint16_t word_of(const int16_t *integers, int offset) {
    if (DEPTH == 1) return (uint16_t)(integers[0] + offset);
    return (uint16_t)((uint8_t)(integers[0] + offset) | (uint8_t)(integers[1] + offset) << 8);
}

INLINE float total(vector parts) {
    quad sum = QUAD_AT(&parts);
    for (int i = 1; i < LANES / 4; i++) sum += ((quad *)&parts)[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

INLINE float dot(const float *a, const float *b, size_t size) {
    vector even = splat(0), odd = splat(0);
    size_t at = 0;
    for (; at + 2 * LANES <= size; at += 2 * LANES) {
        even = multiply_add(AT(a + at), AT(b + at), even);
        odd = multiply_add(AT(a + at + LANES), AT(b + at + LANES), odd);
    }
    float sum = total(even + odd);
    for (; at < size; at++) sum += a[at] * b[at];
    return sum;
}

/* Rounds factor * values, and returns the length of the error. */
INLINE float round_row(const float *values, size_t size, float factor, int16_t *integers) {
    typedef int16_t short_vector __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
    const float rounder = 0x1.8p23f; /* adding it drops the fraction */
    vector squares = splat(0);
    size_t at = 0;
    for (; at + LANES <= size; at += LANES) {
        vector scaled = AT(values + at) * factor, whole = scaled + rounder - rounder;
        squares = multiply_add(scaled - whole, scaled - whole, squares);
        *(short_vector *)(integers + at) =
            __builtin_convertvector(__builtin_convertvector(whole, int_vector), short_vector);
    }
    float sum = total(squares);
    for (; at < size; at++) {
        float scaled = values[at] * factor, whole = scaled + rounder - rounder;
        sum += (scaled - whole) * (scaled - whole);
        integers[at] = (int16_t)whole;
    }
    return sqrtf(sum);
}

static void encode_queries(batch *batch) {
    const size_t size = batch->size, steps = steps_of(batch);
    const float worst_error = sqrtf((float)size) / 2 + 1; /* and 1 for float32's own */
    const float largest_scale = MAX(INT16_MAX / (ROW_SCALE + worst_error) - worst_error, 0);
    for (size_t query = 0; query < batch->count; query++) {
        const float *values = vector_of(batch, batch->rows[query]), inverse = inverse_norm(batch, batch->rows[query]);
        float peak = 0;
        for (size_t at = 0; at < size; at++) peak = MAX(peak, fabsf(values[at]) * inverse);
        float scale = peak * largest_scale > QUERY_LIMIT ? QUERY_LIMIT / peak : largest_scale;
        batch->roundings[query] = (rounding){scale, round_row(values, size, scale * inverse, batch->integers)};
        for (size_t step = 0; step < steps; step++)
            batch->query_codes[query * steps + step] = word_of(batch->integers + step * DEPTH, QUERY_OFFSET) * 0x10001u;
    }
}

/* Fills the block with a row in each lane, and returns the largest rounding error. */
static float encode_rows(batch *batch, const int32_t *rows, int64_t n_rows) {
    const size_t size = batch->size, steps = steps_of(batch);
    int16_t *restrict integers = batch->integers;
    float largest = 0;
    for (int64_t i = 0; i < n_rows; i++) {
        const int32_t upcoming = rows[MIN(i + 4, n_rows - 1)];
        __builtin_prefetch(&batch->norms[upcoming]);
        for (size_t at = 0; at < size; at += CACHE_LINE / sizeof(float))
            __builtin_prefetch(vector_of(batch, upcoming) + at);
        float error = round_row(vector_of(batch, rows[i]), size, ROW_SCALE * inverse_norm(batch, rows[i]), integers);
        largest = MAX(largest, error);
        uint16_t *restrict lane = batch->block + (size_t)(i / TILE_ROWS) * (1 + steps) * TILE_ROWS + i % TILE_ROWS,
                           sum = 0;
        for (size_t at = 0; at < size; at++) sum = (uint16_t)(sum + integers[at]);
        lane[0] = (uint16_t)(-QUERY_OFFSET * sum); /* cancels the offset of every query */
        for (size_t step = 0; step < steps; step++) lane[(1 + step) * TILE_ROWS] = word_of(integers + step * DEPTH, 0);
    }
    return largest;
}

/* The largest Q.C that rules a candidate out. */
INLINE int16_t limit_of(const batch *batch, size_t query, float row_error) {
    const rounding own = batch->roundings[query];
    const float slack = (float)(batch->size + 16) * 0x1p-22f; /* float32's errors in the scores and the norms */
    const float threshold = MIN(MAX(batch->best[query * batch->k].score, -2), 2) - slack;
    const float bound = own.scale * (ROW_SCALE * threshold - row_error) - own.error * (ROW_SCALE + row_error);
    return (int16_t)MIN(MAX(bound - 2, INT16_MIN), INT16_MAX); /* the cast may round up by less than 1 */
}

/* Scores the rows whose bits are set, and returns the query's new limit. */
static __attribute__((noinline)) int16_t rescore(batch *batch, size_t query, const int32_t *rows, uint64_t bits,
                                                 float row_error) {
    const int32_t own_row = batch->rows[query];
    const float *own = vector_of(batch, own_row), inverse = inverse_norm(batch, own_row);
    neighbour *heap = batch->best + query * batch->k;
    for (; bits; bits &= bits - 1) {
        const int32_t row = rows[__builtin_ctzll(bits)];
        neighbour entry = {dot(own, vector_of(batch, row), batch->size) * inverse * inverse_norm(batch, row), row};
        if (is_worse(heap[0], entry) && row != own_row) replace_worst(heap, batch->k, entry);
    }
    return limit_of(batch, query, row_error);
}

/* For each query, a bit for each row of the tile that may enter its list. Returns whether any is set. */
INLINE bool screen(const uint32_t *const codes[], const words *tile, size_t steps, const int16_t limits[],
                   uint64_t bits[]) {
    words sums[TILE_QUERIES][TILE_VECTORS];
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
    uint64_t any = 0;
    for (int i = 0; i < TILE_QUERIES; i++) any |= bits[i] = above(sums[i], limits[i]);
    return any;
}

static void scan_block(batch *batch, const int32_t *queries, int64_t n_queries, const int32_t *rows, int64_t n_rows) {
    const size_t steps = steps_of(batch);
    const float row_error = encode_rows(batch, rows, n_rows);
    for (int64_t first = 0; first < n_queries; first += TILE_QUERIES) {
        const uint32_t *codes[TILE_QUERIES];
        int16_t limits[TILE_QUERIES];
        for (int i = 0; i < TILE_QUERIES; i++) {
            const size_t query = (size_t)queries[MIN(first + i, n_queries - 1)];
            codes[i] = batch->query_codes + query * steps;
            limits[i] = first + i < n_queries ? limit_of(batch, query, row_error) : INT16_MAX;

            const size_t upcoming = (size_t)queries[MIN(first + TILE_QUERIES + i, n_queries - 1)];
            __builtin_prefetch(&batch->best[upcoming * batch->k]);
            for (size_t at = 0; at < steps; at += CACHE_LINE / sizeof(uint32_t))
                __builtin_prefetch(batch->query_codes + upcoming * steps + at);
        }
        for (int64_t at = 0; at < n_rows; at += TILE_ROWS) {
            uint64_t bits[TILE_QUERIES];
            if (!screen(codes, (const words *)(batch->block + (size_t)at * (1 + steps)), steps, limits, bits)) continue;
            const uint64_t filled = UINT64_MAX >> (64 - MIN(n_rows - at, TILE_ROWS));
            for (int i = 0; i < TILE_QUERIES; i++)
                if (bits[i] & filled)
                    limits[i] = rescore(batch, (size_t)queries[first + i], rows + at, bits[i] & filled, row_error);
        }
    }
}

const search_kernel KERNEL_NAME = {encode_queries, scan_block};
