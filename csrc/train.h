/* Runs lanes on threads. Each call works for about `seconds` and says where to go on, so that the caller
   can answer signals and show progress; no thread outlives a call. */
#ifndef I2V_TRAIN_H
#define I2V_TRAIN_H

#include "job.h"

typedef struct trainer trainer;

/* The job must outlive the trainer. NULL if there is no memory. */
trainer *trainer_create(const training_job *job);
void trainer_free(trainer *self);

/* Trains from event `*position`, which is 0 or where an earlier call stopped, and moves it on. */
i2v_status trainer_run(trainer *self, epoch_plan epoch, double seconds, int64_t *position, tally *total);

/* Learns the tag of each session from `*session` on, alone and from a start that depends on its content:
   the result for one session is a function of its events, the other tables and the seed.
   Session s must have the one tag s, and the other tables must be frozen. */
i2v_status trainer_infer(trainer *self, epoch_plan plan, int epochs, double seconds, int64_t *session);

/* Fills n floats uniformly within +-scale. Value i depends on the seed and first + i alone. */
void fill_uniform(float *values, int64_t first, int64_t n, float scale, uint64_t seed, int threads);

#endif
