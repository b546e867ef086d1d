/* Hands rows and documents to threads, and turns a document into groups of pairs. */
#include "bayes.h"

#include "tasks.h"

const bayes_kernel *bayes_kernel_for(const char *instruction_set) {
#ifdef __x86_64__
    if (strcmp(instruction_set, "baseline")) return &bayes_avx2;
#endif
    (void)instruction_set;
    return &bayes_baseline;
}

void *workspace_of(workspace *space, size_t bytes) {
    if (bytes > space->bytes || !space->memory) {
        bool ok = true;
        free(space->memory);
        space->bytes = bytes + bytes / 4;
        space->memory = allocate(space->bytes, 1, &ok);
    }
    return space->memory;
}

typedef struct {
    task_queue queue;
    const bayes_kernel *kernel;
    const half_sweep *sweep;
} sweeping;

static void update_rows(void *context, int thread) {
    (void)thread;
    sweeping *task = context;
    workspace space = {0};
    task_run run = {0};
    for (int64_t index; (index = next_task(&task->queue, &run)) >= 0;)
        if (!task->kernel->update_row(task->sweep, index, &space)) task->queue.failed = true;
    free(space.memory);
}

bool run_half_sweep(const bayes_kernel *kernel, const half_sweep *sweep, int threads) {
    sweeping task = {.kernel = kernel, .sweep = sweep};
    run_tasks(&task.queue, 0, sweep->n, threads, update_rows, &task);
    return !task.queue.failed;
}

typedef struct {
    task_queue queue;
    const bayes_kernel *kernel;
    const paragraph_model *model;
    const int32_t *tokens, *rows;
    const int64_t *offsets;
    posterior results;
} inferring;

/* A word of weight w gets w * negative negatives, with the fractions carried on to the next word.

   Every document takes its negatives from the start of one sequence. So its posterior depends on nothing but its
   words, and the noise of the draws, being shared, hardly enters the differences between documents. */
static bool read_document(const inferring *task, int64_t index, workspace *space, numbering *seen, document *text) {
    const paragraph_model *model = task->model;
    const size_t events = (size_t)(task->offsets[index + 1] - task->offsets[index]);
    const size_t most = events * (1 + (size_t)model->negative), distinct = MIN(most, (size_t)model->n_rows);
    group *groups = workspace_of(space, most * sizeof(group) + (events + distinct) * sizeof(int32_t));
    if (!groups || events > INT32_MAX || !numbering_reset(seen, distinct)) return false;
    int32_t *rows = (int32_t *)(groups + most), *features = rows + events;
    size_t length = 0, n = 0;
    uint64_t drawn = 0;
    double owed = 0.5;
    for (size_t at = 0; at < events; at++) {
        int32_t row = task->rows[task->tokens[task->offsets[index] + (int64_t)at]];
        if (row < 0) continue;
        rows[length] = row;
        float weight = model->keep[row];
        for (owed += (double)weight * model->negative;; owed--, weight = -1) {
            groups[n] = (group){number_of(seen, row), (int32_t)length, weight};
            features[groups[n++].feature] = row;
            if (owed < 1) break;
            row = alias_draw(model->noise, model->n_noise, evenly_at(model->seed, drawn++));
        }
        length++;
    }
    *text = (document){rows, groups, features, length, n, (size_t)seen->count};
    return true;
}

static void infer_some(void *context, int thread) {
    (void)thread;
    inferring *task = context;
    workspace groups = {0}, space = {0};
    numbering seen = {0};
    task_run run = {0};
    for (int64_t index; (index = next_task(&task->queue, &run)) >= 0;) {
        const size_t at = (size_t)index * task->model->size;
        const posterior result = {task->results.mean + at, task->results.variance + at, task->results.entropy + index,
                                  task->results.known + index};
        document text;
        if (!read_document(task, index, &groups, &seen, &text) ||
            !task->kernel->infer(task->model, &text, result, &space))
            task->queue.failed = true;
    }
    free(groups.memory), free(space.memory), free(seen.cells);
}

bool infer_documents(const bayes_kernel *kernel, const paragraph_model *model, const int32_t *tokens,
                     const int64_t *offsets, const int32_t *rows, int64_t n, posterior results, int threads) {
    inferring task = {
        .kernel = kernel, .model = model, .tokens = tokens, .rows = rows, .offsets = offsets, .results = results};
    run_tasks(&task.queue, 0, n, threads, infer_some, &task);
    return !task.queue.failed;
}
