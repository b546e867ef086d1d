/* Vector primitives of LANES floats: 16 (AVX-512), 8 (AVX2) or 4 (SSE2, NEON, anything else).
   Sums run in the same order with 8 and 16 lanes, so those two give the same bits. */
#ifndef I2V_VECTOR_H
#define I2V_VECTOR_H

#include "common.h"

#ifndef LANES
#define LANES 4
#endif

typedef float vector __attribute__((vector_size(4 * LANES)));
typedef int32_t int_vector __attribute__((vector_size(4 * LANES)));
typedef float quad __attribute__((vector_size(16)));

/* Floats in memory, at any alignment. */
typedef vector loose_vector __attribute__((aligned(4)));
typedef quad loose_quad __attribute__((aligned(4)));
#define AT(pointer) (*(loose_vector *)(pointer))
#define QUAD_AT(pointer) (*(loose_quad *)(pointer))

/* A loop of constant length over vectors. Unless it is unrolled early, they stay in memory instead of registers. */
#define FOR_EACH(i, n) _Pragma("GCC unroll 16") for (int i = 0; i < (n); i++)

/* A dot product keeps SUM_PARTS vectors of partial sums. MAX_SUMS vectors fit in registers beside a few more. */
enum { SUM_PARTS = LANES == 16 ? 1 : 2, MAX_SUMS = 14 };

#if LANES == 16
INLINE vector splat(float x) { return _mm512_set1_ps(x); }
INLINE vector multiply_add(vector a, vector b, vector c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vector square_root(vector x) { return _mm512_sqrt_ps(x); }
INLINE vector maximum(vector a, vector b) { return _mm512_max_ps(a, b); }
INLINE __m256 fold(const vector *parts) {
    __m256d high = _mm512_extractf64x4_pd(_mm512_castps_pd(parts[0]), 1);
    return _mm512_castps512_ps256(parts[0]) + _mm256_castpd_ps(high);
}
#elif LANES == 8
INLINE vector splat(float x) { return _mm256_set1_ps(x); }
INLINE vector multiply_add(vector a, vector b, vector c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vector square_root(vector x) { return _mm256_sqrt_ps(x); }
INLINE vector maximum(vector a, vector b) { return _mm256_max_ps(a, b); }
INLINE __m256 fold(const vector *parts) { return parts[0] + parts[1]; }
#else
INLINE vector splat(float x) { return (vector){x, x, x, x}; }
#ifdef __aarch64__
#include <arm_neon.h>
INLINE vector multiply_add(vector a, vector b, vector c) { return vfmaq_f32(c, a, b); }
#else
INLINE vector multiply_add(vector a, vector b, vector c) { return a * b + c; }
#endif
INLINE vector square_root(vector x) {
    for (int i = 0; i < LANES; i++) x[i] = __builtin_sqrtf(x[i]);
    return x;
}
INLINE vector maximum(vector a, vector b) {
    for (int i = 0; i < LANES; i++) a[i] = MAX(a[i], b[i]);
    return a;
}
#endif

/* Stops an x86 compiler from loading the value again for each use. */
INLINE vector in_register(vector x) {
#if defined(__x86_64__) && (LANES < 16 || !defined(SIMDE_VERSION))
    __asm__("" : "+v"(x));
#endif
    return x;
}

/* The totals of four sets of partial sums. */
INLINE quad four_totals(vector sums[4][SUM_PARTS]) {
#if LANES > 4
    __m256 a = fold(sums[0]), b = fold(sums[1]), c = fold(sums[2]), d = fold(sums[3]);
    __m256 ab = _mm256_blend_ps(a, b, 0xCC) + _mm256_shuffle_ps(a, b, 0x4E);
    __m256 cd = _mm256_blend_ps(c, d, 0xCC) + _mm256_shuffle_ps(c, d, 0x4E);
    __m256 all = _mm256_shuffle_ps(ab, cd, 0x88) + _mm256_shuffle_ps(ab, cd, 0xDD);
    return _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1);
#else
    quad a = sums[0][0] + sums[0][1], b = sums[1][0] + sums[1][1];
    quad c = sums[2][0] + sums[2][1], d = sums[3][0] + sums[3][1];
    quad ab = (quad){a[0], a[1], b[0], b[1]} + (quad){a[2], a[3], b[2], b[3]};
    quad cd = (quad){c[0], c[1], d[0], d[1]} + (quad){c[2], c[3], d[2], d[3]};
    return (quad){ab[0], ab[2], cd[0], cd[2]} + (quad){ab[1], ab[3], cd[1], cd[3]};
#endif
}

INLINE float total_of(const vector sums[SUM_PARTS]) {
#if LANES > 4
    const __m256 folded = fold(sums);
    const quad parts = _mm256_castps256_ps128(folded) + _mm256_extractf128_ps(folded, 1);
#else
    const quad parts = sums[0] + sums[1];
#endif
    return (parts[0] + parts[2]) + (parts[1] + parts[3]);
}

/* The partial sums of a[i] . b[i] for four pairs of rows, whose width is a multiple of 16. */
INLINE void four_partial_dots(const float *const a[4], const float *const b[4], size_t width,
                              vector partial[4][SUM_PARTS]) {
    vector sums[4][SUM_PARTS];
    FOR_EACH(i, 4)
    FOR_EACH(part, SUM_PARTS) sums[i][part] = AT(a[i] + part * LANES) * AT(b[i] + part * LANES);
#pragma GCC unroll 8
    for (size_t at = SUM_PARTS * LANES; at < width; at += SUM_PARTS * LANES) FOR_EACH(part, SUM_PARTS)
    FOR_EACH(i, 4)
    sums[i][part] = multiply_add(AT(a[i] + at + part * LANES), AT(b[i] + at + part * LANES), sums[i][part]);
    FOR_EACH(i, 4)
    FOR_EACH(part, SUM_PARTS) partial[i][part] = sums[i][part];
}

INLINE quad four_dots(const float *const a[4], const float *const b[4], size_t width) {
    vector partial[4][SUM_PARTS];
    four_partial_dots(a, b, width, partial);
    return four_totals(partial);
}

/* The dots of each of n_rows rows with four others, in the same order of additions. Each load serves several. */
enum { DOT_ROWS = LANES == 16 ? 4 : LANES == 8 ? 3 : 2 };

INLINE void dot_block(const float *const *rows, const int n_rows, const float *const others[4], size_t width,
                      quad *dots) {
    vector sums[DOT_ROWS][4][SUM_PARTS];
    FOR_EACH(part, SUM_PARTS) {
        vector held[DOT_ROWS][4];
        FOR_EACH(j, 4)
        FOR_EACH(i, n_rows) held[i][j] = AT(rows[i] + part * LANES) * AT(others[j] + part * LANES);
#pragma GCC unroll 8
        for (size_t at = (size_t)(SUM_PARTS + part) * LANES; at < width; at += SUM_PARTS * LANES) {
            vector own[DOT_ROWS];
            FOR_EACH(i, n_rows) own[i] = in_register(AT(rows[i] + at));
            FOR_EACH(j, 4) {
                const vector other = in_register(AT(others[j] + at));
                FOR_EACH(i, n_rows) held[i][j] = multiply_add(own[i], other, held[i][j]);
            }
        }
        FOR_EACH(i, n_rows)
        FOR_EACH(j, 4) sums[i][j][part] = held[i][j];
    }
    FOR_EACH(i, n_rows) dots[i] = four_totals(sums[i]);
}

INLINE vector choose(int_vector mask, vector yes, vector no) {
    return (vector)(((int_vector)yes & mask) | ((int_vector)no & ~mask));
}

INLINE vector polynomial(vector x, const float *coefficients, int n) {
    vector value = splat(coefficients[n - 1]);
    for (int i = n - 2; i >= 0; i--) value = multiply_add(value, x, splat(coefficients[i]));
    return value;
}

/* exp(-|x|), to 3e-7 of itself. It stops at 2^-40, so that no gradient or its square is a slow subnormal. */
INLINE vector exp_of_minus_abs(vector x) {
    static const float power_of_two[] = {1.0000001f,   0.69314719f,   0.24022107f,
                                         0.055503571f, 0.0096760319f, 0.0013390863f};
    const float rounder = 0x1.8p23f; /* adding it leaves the nearest integer in the low bits */
    vector exponent = maximum((vector)((int_vector)x | INT32_MIN) * 1.44269504f, splat(-40));
    vector whole = exponent + rounder;
    vector fraction = polynomial(exponent - (whole - rounder), power_of_two, 6);
    return (vector)((int_vector)fraction + ((int_vector)whole - (int_vector)splat(rounder)) * (1 << 23));
}

/* log(1 + x) for x in [0, 1], to 2e-6 of itself. */
INLINE vector log_one_plus(vector x) {
    static const float quotient[] = {0.99999857f, -0.49985899f,  0.33097526f, -0.2345452f,
                                     0.14829413f, -0.065590306f, 0.013874485f};
    return x * polynomial(x, quotient, 7);
}

/* These two take rows of any width and touch nothing past their end. */
INLINE void copy_row(float *to, const float *from, size_t width) {
    size_t at = 0;
#pragma GCC unroll 4
    for (; at + LANES <= width; at += LANES) {
        vector values = AT(from + at);
        __asm__("" : : : "memory"); /* or the loop becomes a call to memcpy, which is slower on short rows */
        AT(to + at) = values;
    }
    for (; at + 4 <= width; at += 4) QUAD_AT(to + at) = QUAD_AT(from + at);
    for (size_t i = 0; i < 3 && at + i < width; i++) to[at + i] = from[at + i];
}

INLINE void add_scaled(float *to, const float *start, float scale, const float *step, size_t width) {
    size_t at = 0;
#pragma GCC unroll 16
    for (; at + LANES <= width; at += LANES) AT(to + at) = AT(start + at) + scale * AT(step + at);
    for (; at + 4 <= width; at += 4) QUAD_AT(to + at) = QUAD_AT(start + at) + scale * QUAD_AT(step + at);
    for (size_t i = 0; i < 3 && at + i < width; i++) to[at + i] = start[at + i] + scale * step[at + i];
}

#endif
