/* Deterministic training. The corpus is cut into rounds of lanes, and a round has four phases:

       rehearse  each lane notes the rows that it will write
       compare   the rows that two or more lanes write are found
       train     each lane trains those in private copies, and its other rows in place
       merge     the copies are merged in lane order

   Within a phase no task reads what another writes, so it cannot matter which thread runs which. */
#include <sched.h>

#include "trainer.h"

typedef enum { REHEARSE, COMPARE, TRAIN, MERGE, N_PHASES } phase;

enum { YIELDS_BEFORE_SLEEP = 2000 };

typedef struct {
    trainer *trainer;
    tally *total;
    int threads;
    /* Under the trainer's mutex. */
    int64_t position;
    int n_lanes, claimed, finished;
    bool stopped;
    int64_t phases_done; /* also read without the mutex, by threads that wait */
} schedule;

static void start_round(schedule *self) {
    const training_job *job = self->trainer->job;
    self->n_lanes = (int)MIN(job->round_lanes, (job->n_events - self->position - 1) / job->lane_events + 1);
}

static int tasks_in(const schedule *self, phase phase) {
    return phase == REHEARSE || phase == TRAIN ? self->n_lanes : self->threads;
}

static void find_shared_rows(const schedule *self, int part) {
    const trainer *trainer = self->trainer;
    const int64_t n_words = (int64_t)trainer->to_copy.n_words, end = part_start(n_words, part + 1, self->threads);
    enum { BLOCK = 256 };
    for (int64_t first = part_start(n_words, part, self->threads); first < end; first += BLOCK) {
        const int64_t n = MIN(BLOCK, end - first);
        uint64_t once[BLOCK] = {0}, twice[BLOCK] = {0};
        for (int lane = 0; lane < self->n_lanes; lane++) {
            const uint64_t *words = trainer->touched[lane].words + first;
            for (int64_t i = 0; i < n; i++) twice[i] |= once[i] & words[i], once[i] |= words[i];
        }
        memcpy(trainer->to_copy.words + first, twice, (size_t)n * sizeof *twice);
    }
}

static void train_lane(trainer *trainer, int thread, int index, int64_t begin, int64_t end) {
    lane *lane = prepare_lane(trainer, thread);
    replica copies = trainer->replicas[index]; /* on this stack, so that threads share no line */
    replica_clear(&copies);
    lane->to_copy = &trainer->to_copy, lane->copies = &copies;
    lane_run(lane, begin, end);
    trainer->replicas[index] = copies;
    trainer->tallies[index] = lane->done;
}

static void run_task(const schedule *self, phase phase, int task, int thread) {
    trainer *trainer = self->trainer;
    const training_job *job = trainer->job;
    const int64_t begin = self->position + (int64_t)task * job->lane_events;
    const int64_t end = MIN(begin + job->lane_events, job->n_events);
    if (phase == REHEARSE) {
        rehearse(trainer, thread, begin, end, &trainer->touched[task]);
    } else if (phase == COMPARE) {
        find_shared_rows(self, task);
    } else if (phase == TRAIN) {
        train_lane(trainer, thread, task, begin, end);
    } else {
        row_map workspace = trainer->merge_maps[thread];
        if (!merge_lanes(trainer->replicas, self->n_lanes, job, task, self->threads, &workspace))
            trainer->lanes[thread]->out_of_memory = true;
        trainer->merge_maps[thread] = workspace;
    }
}

static void finish_phase(schedule *self, phase phase) {
    trainer *trainer = self->trainer;
    const training_job *job = trainer->job;
    if (phase == MERGE) {
        for (int lane = 0; lane < self->n_lanes; lane++) tally_add(self->total, trainer->tallies[lane]);
        self->position = MIN(self->position + (int64_t)self->n_lanes * job->lane_events, job->n_events);
        self->stopped = self->position == job->n_events || seconds_now() >= trainer->deadline;
        start_round(self);
    }
    self->claimed = self->finished = 0;
    __atomic_fetch_add(&self->phases_done, 1, __ATOMIC_RELAXED);
    pthread_cond_broadcast(&trainer->progress);
}

/* Phases are short beside the time that waking takes, so yield first; that also lets a descheduled thread finish. */
static void wait_for_next_phase(schedule *self) {
    trainer *trainer = self->trainer;
    const int64_t seen = self->phases_done;
    pthread_mutex_unlock(&trainer->mutex);
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && __atomic_load_n(&self->phases_done, __ATOMIC_RELAXED) == seen; i++)
        sched_yield();
    pthread_mutex_lock(&trainer->mutex);
    while (self->phases_done == seen) pthread_cond_wait(&trainer->progress, &trainer->mutex);
}

static void work(void *context, int thread) {
    schedule *self = context;
    pthread_mutex_t *mutex = &self->trainer->mutex;
    pthread_mutex_lock(mutex);
    while (!self->stopped) {
        const phase phase = self->phases_done % N_PHASES;
        if (self->claimed == tasks_in(self, phase)) {
            wait_for_next_phase(self);
            continue;
        }
        const int task = self->claimed++;
        pthread_mutex_unlock(mutex);
        run_task(self, phase, task, thread);
        pthread_mutex_lock(mutex);
        if (++self->finished == tasks_in(self, phase)) finish_phase(self, phase);
    }
    pthread_mutex_unlock(mutex);
}

void run_rounds(trainer *trainer, int64_t *position, tally *total) {
    schedule self = {.trainer = trainer, .total = total, .position = *position};
    start_round(&self);
    self.threads = MIN(trainer->job->threads, self.n_lanes);
    run_parallel(self.threads, work, &self);
    *position = self.position;
}
