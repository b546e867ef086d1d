/* Hogwild: threads take lanes as they come and write the tables without locks.
   With the tile kernel, which is fast enough for it to matter, each trains the hot rows in private copies. */
#include "trainer.h"

/* A row is hot if every one of several samples, each this share of a lane, touches it. */
enum { SAMPLES = 6, SAMPLES_IN_A_LANE = 4 };

static void find_hot_rows(trainer *self) {
    const training_job *job = self->job;
    row_set *hot = &self->to_copy;
    memset(hot->words, 0xFF, hot->n_words * sizeof(uint64_t));
    for (int sample = 0; sample < SAMPLES; sample++) {
        int64_t begin = part_start(job->n_events, sample, SAMPLES);
        rehearse(self, 0, begin, MIN(begin + job->lane_events / SAMPLES_IN_A_LANE, job->n_events), self->touched);
        for (uint64_t i = 0; i < hot->n_words; i++) hot->words[i] &= self->touched->words[i];
    }
    self->knows_hot_rows = true;
}

static void work(void *context, int thread) {
    trainer *self = context;
    const training_job *job = self->job;
    lane *lane = prepare_lane(self, thread);
    replica copies = self->replicas[thread]; /* on this stack, so that threads share no line */
    lane->to_copy = self->knows_hot_rows ? &self->to_copy : NULL;
    lane->copies = &copies;
    do {
        int64_t begin = __atomic_fetch_add(&self->next, job->lane_events, __ATOMIC_RELAXED);
        if (begin >= job->n_events) break;
        lane_run(lane, begin, MIN(begin + job->lane_events, job->n_events));
        merge_with_table(&copies, job, self->row_locks);
        tally_add(&self->tallies[thread], lane->done);
    } while (seconds_now() < self->deadline);
    self->replicas[thread] = copies;
}

void run_hogwild(trainer *self, int64_t *position, tally *total) {
    const training_job *job = self->job;
    const int threads = (int)MIN(self->n_replicas, (job->n_events - *position - 1) / job->lane_events + 1);
    if (threads > 1 && job->kernel && !self->knows_hot_rows) find_hot_rows(self);
    memset(self->tallies, 0, (size_t)threads * sizeof(tally));
    self->tallies[0] = *total; /* one thread then adds the same numbers in the same order, however calls divide them */
    self->next = *position;
    run_parallel(threads, work, self);
    *total = (tally){0};
    for (int i = 0; i < threads; i++) tally_add(total, self->tallies[i]);
    *position = MIN(self->next, job->n_events);
}
