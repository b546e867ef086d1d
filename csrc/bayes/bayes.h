/* Variational updates under the Jaakkola-Jordan bound. docs/bayes.md gives the equations.

   Every row is padded with zeros to `width`, a multiple of ROW_STEP. */
#ifndef I2V_BAYES_H
#define I2V_BAYES_H

#include "alias.h"
#include "sample.h"

enum { ROW_STEP = 8, WIDEST_POSTERIOR = 1024 };

/* Bayesian skip-gram: some rows of one table, given the other table. */
typedef struct {
    float *own; /* (rows, 2, width): each row's means, then its variances */
    const float *other;
    const int64_t *offsets; /* (n + 1) into pairs */
    const pair *pairs;
    double *fit;        /* (n): the bound on the row's pairs, before its update */
    double *divergence; /* (n): of the row from the prior, after its update */
    int64_t first, n;
    size_t size, width;
    float precision;  /* of the prior */
    float relaxation; /* how far to go toward the optimum; any value in (0, 2) raises the bound */
    int steps;        /* of conjugate gradients; 0 only measures the fit */
} half_sweep;

/* Bayesian paragraph vectors: what all documents share. */
typedef struct {
    const float *words, *contexts; /* (rows, width) */
    const float *keep;             /* (rows): the weight of a word, in place of subsampling */
    const alias_cell *noise;
    int64_t n_rows, n_noise;
    size_t size, width;
    uint64_t seed;
    int32_t window, negative, iterations;
    float precision;
} paragraph_model;

/* A word, or a negative in its place, paired with each context in the window around that place. */
typedef struct {
    int32_t feature, place;
    float weight; /* below 0 for a negative */
} group;

typedef struct {
    const int32_t *rows; /* (length): its known words */
    const group *groups;
    const int32_t *features; /* the distinct rows of the groups' words */
    size_t length, n_groups, n_features;
} document;

typedef struct {
    float *mean, *variance; /* (size) */
    double *entropy;
    int64_t *known; /* the number of its words that have a row */
} posterior;

/* One thread's working memory, which only grows. */
typedef struct {
    void *memory;
    size_t bytes;
} workspace;

/* At least this many bytes, aligned and with any content, or NULL. */
void *workspace_of(workspace *space, size_t bytes);

typedef struct {
    bool (*update_row)(const half_sweep *sweep, int64_t index, workspace *space);
    bool (*infer)(const paragraph_model *model, const document *text, posterior result, workspace *space);
} bayes_kernel;

extern const bayes_kernel bayes_avx2, bayes_baseline;

/* AVX-512 runs the AVX2 kernel: rows of 40 or 100 numbers would be largely padding in its registers. */
const bayes_kernel *bayes_kernel_for(const char *instruction_set);

/* These two return false for want of memory. */
bool run_half_sweep(const bayes_kernel *kernel, const half_sweep *sweep, int threads);

/* Document i is the rows[token] of tokens[offsets[i]:offsets[i + 1]], apart from rows below 0. */
bool infer_documents(const bayes_kernel *kernel, const paragraph_model *model, const int32_t *tokens,
                     const int64_t *offsets, const int32_t *rows, int64_t n, posterior results, int threads);

#endif
