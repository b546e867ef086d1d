/* Vectors for unseen documents. Each is learned alone, so threads and neighbours cannot change it. */
#include "trainer.h"

typedef struct {
    trainer *trainer;
    int epochs;
} inference;

static uint64_t content_seed(const training_job *job, int64_t session, uint64_t seed) {
    for (int64_t i = job->offsets[session]; i < job->offsets[session + 1]; i++)
        seed = random_at(scramble(seed), (uint64_t)job->rules[job->tokens[i]].row);
    return seed;
}

static void infer_one(lane *lane, int64_t session, epoch_plan plan, int epochs) {
    const training_job *job = lane->job;
    const int64_t start = job->offsets[session], stop = job->offsets[session + 1];
    const uint64_t seed = content_seed(job, session, plan.seed);
    float *vector = job->tables[TABLE_TAG].values + session * job->dimension;
    fill_uniform(vector, 0, job->dimension, 0.5f / (float)job->dimension, ~seed, 1);
    lane->origin = start;
    lane->rate_per_event = 0;
    for (int epoch = 0; epoch < epochs; epoch++) { /* the last epoch runs at exactly the end rate, as in gensim */
        lane->event_seed = random_at(seed, (uint64_t)epoch);
        lane->rate_at_zero = plan.start_rate + (plan.end_rate - plan.start_rate) * epoch / MAX(epochs - 1, 1);
        for (int64_t begin = start; begin < stop; begin += job->lane_events)
            lane_run(lane, begin, MIN(begin + job->lane_events, stop));
    }
}

static void work(void *context, int thread) {
    const inference *task = context;
    trainer *self = task->trainer;
    lane *lane = prepare_lane(self, thread);
    enum { RUN = 8 }; /* neighbouring rows share cache lines, so one thread takes several */
    do {
        int64_t first = __atomic_fetch_add(&self->next, RUN, __ATOMIC_RELAXED);
        for (int64_t session = first; session < MIN(first + RUN, self->job->n_sessions); session++)
            infer_one(lane, session, self->epoch, task->epochs);
        if (first + RUN >= self->job->n_sessions) break;
    } while (seconds_now() < self->deadline);
}

i2v_status trainer_infer(trainer *self, epoch_plan plan, int epochs, double seconds, int64_t *session) {
    self->epoch = plan;
    self->deadline = seconds_now() + seconds;
    self->next = *session;
    run_parallel(self->job->threads, work, &(inference){self, epochs});
    *session = MIN(self->next, self->job->n_sessions);
    return lanes_status(self);
}
