/* Independent tasks on all cores, and the table that merges repeated rows within one. */
#ifndef I2V_BAYES_TASKS_H
#define I2V_BAYES_TASKS_H

#include <stdatomic.h>

#include "parallel.h"
#include "random.h"

/* Threads take runs of the tasks [next, end) as they come free. No result depends on who ran it. */
typedef struct {
    _Atomic int64_t next;
    int64_t end, run;
    _Atomic bool failed; /* for want of memory */
} task_queue;

typedef struct {
    int64_t next, end;
} task_run;

enum { RUNS_PER_THREAD = 256 };

INLINE void run_tasks(task_queue *queue, int64_t first, int64_t end, int threads, void (*work)(void *, int),
                      void *context) {
    atomic_init(&queue->next, first);
    atomic_init(&queue->failed, false);
    queue->end = end;
    queue->run = 1 + (end - first) / ((int64_t)threads * RUNS_PER_THREAD);
    if (first < end) run_parallel((int)MIN(threads, end - first), work, context);
}

/* The thread's next task, or -1. `run` starts as zeros. */
INLINE int64_t next_task(task_queue *queue, task_run *run) {
    if (run->next >= run->end) {
        run->next = atomic_fetch_add(&queue->next, queue->run);
        run->end = MIN(run->next + queue->run, queue->end);
    }
    return run->next < run->end ? run->next++ : -1;
}

/* Numbers rows in their order of arrival. It is only as large as its task, and so mostly stays in the cache. */
typedef struct {
    struct numbered_row {
        int32_t row, number;
    } *cells;
    size_t capacity, size;
    int32_t count;
} numbering;

/* Empties it, for at most `most` distinct rows. */
INLINE bool numbering_reset(numbering *table, size_t most) {
    bool ok = true;
    table->size = 3 * most + 1, table->count = 0;
    table->cells = reserve(table->cells, &table->capacity, table->size, sizeof *table->cells, &ok);
    if (ok) memset(table->cells, -1, table->size * sizeof *table->cells);
    return ok;
}

INLINE int32_t number_of(numbering *table, int32_t row) {
    size_t at = random_below((uint64_t)row * GOLDEN_RATIO, table->size);
    while (table->cells[at].row != row) {
        if (table->cells[at].row < 0) table->cells[at] = (struct numbered_row){row, table->count++};
        else at = at + 1 < table->size ? at + 1 : 0;
    }
    return table->cells[at].number;
}

/* The chance that word2vec's shrinking window reaches this far. */
INLINE float weight_at(int distance, int window) { return (float)(window + 1 - distance) / (float)window; }

#endif
