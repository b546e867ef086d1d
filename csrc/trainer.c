#include "trainer.h"

#include <time.h>

trainer *trainer_create(const training_job *job) {
    bool ok = true;
    trainer *self = allocate(1, sizeof *self, &ok);
    if (!ok) return NULL;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->progress, NULL);
    self->job = job;
    self->n_replicas = job->round_lanes ? job->round_lanes : job->threads;
    self->lanes = allocate((size_t)job->threads, sizeof(lane *), &ok);
    self->merge_maps = allocate((size_t)job->threads, sizeof(row_map), &ok);
    self->replicas = allocate((size_t)self->n_replicas, sizeof(replica), &ok);
    self->touched = allocate((size_t)self->n_replicas, sizeof(row_set), &ok);
    self->tallies = allocate((size_t)self->n_replicas, sizeof(tally), &ok);
    for (int i = 0; ok && i < job->threads; i++) ok = (self->lanes[i] = lane_create(job));
    if (self->n_replicas > 1) {
        row_set_create(&self->to_copy, job, &ok);
        for (int i = 0; ok && i < MAX(job->round_lanes, 1); i++) row_set_create(&self->touched[i], job, &ok);
    }
    if (ok) return self;
    trainer_free(self);
    return NULL;
}

void trainer_free(trainer *self) {
    if (!self) return;
    for (int i = 0; i < self->job->threads; i++) {
        if (self->lanes) lane_free(self->lanes[i]);
        if (self->merge_maps) row_map_free(&self->merge_maps[i]);
    }
    for (int i = 0; i < self->n_replicas; i++) {
        if (self->replicas) replica_free(&self->replicas[i]);
        if (self->touched) free(self->touched[i].words);
    }
    pthread_mutex_destroy(&self->mutex);
    pthread_cond_destroy(&self->progress);
    void *owned[] = {self->lanes, self->merge_maps, self->replicas, self->touched, self->tallies, self->to_copy.words,
                     self};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(owned[i]);
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

lane *prepare_lane(trainer *self, int thread) {
    lane *lane = self->lanes[thread];
    lane->event_seed = scramble(self->epoch.seed);
    lane->origin = 0;
    lane->rate_at_zero = self->epoch.start_rate;
    lane->rate_per_event = (self->epoch.end_rate - self->epoch.start_rate) / (double)MAX(self->job->n_events, 1);
    lane->touched = NULL, lane->to_copy = NULL;
    return lane;
}

void rehearse(trainer *self, int thread, int64_t begin, int64_t end, row_set *touched) {
    lane *lane = prepare_lane(self, thread);
    memset(touched->words, 0, touched->n_words * sizeof(uint64_t));
    lane->touched = touched;
    lane_run(lane, begin, end);
}

i2v_status lanes_status(const trainer *self) {
    for (int i = 0; i < self->job->threads; i++)
        if (self->lanes[i]->out_of_memory) return I2V_NO_MEMORY;
    return I2V_OK;
}

i2v_status trainer_run(trainer *self, epoch_plan epoch, double seconds, int64_t *position, tally *total) {
    self->epoch = epoch;
    self->deadline = seconds_now() + seconds;
    if (*position < self->job->n_events) (self->job->round_lanes > 1 ? run_rounds : run_hogwild)(self, position, total);
    return lanes_status(self);
}
