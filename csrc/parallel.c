#include "parallel.h"

#include <pthread.h>

typedef struct {
    void (*work)(void *, int);
    void *context;
    pthread_t handle;
    int thread;
    bool started;
} worker;

static void *start_worker(void *argument) {
    worker *self = argument;
    self->work(self->context, self->thread);
    return NULL;
}

void run_parallel(int threads, void (*work)(void *, int), void *context) {
    worker workers[threads];
    for (int i = 1; i < threads; i++) {
        workers[i] = (worker){.work = work, .context = context, .thread = i};
        workers[i].started = pthread_create(&workers[i].handle, NULL, start_worker, &workers[i]) == 0;
    }
    work(context, 0);
    for (int i = 1; i < threads; i++) {
        if (workers[i].started) pthread_join(workers[i].handle, NULL);
        else work(context, i);
    }
}
