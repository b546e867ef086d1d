/* What the three schedules share: hogwild.c, rounds.c (deterministic) and infer.c. */
#ifndef I2V_TRAINER_H
#define I2V_TRAINER_H

#include <pthread.h>

#include "lane.h"
#include "parallel.h"
#include "train.h"

struct trainer {
    row_lock row_locks[N_ROW_LOCKS];
    const training_job *job;
    lane **lanes;        /* by thread */
    row_map *merge_maps; /* by thread */
    /* By thread under Hogwild, and by lane of the round in deterministic training. */
    int n_replicas;
    replica *replicas;
    row_set *touched;
    tally *tallies;
    row_set to_copy;
    bool knows_hot_rows;

    /* The call in progress. */
    epoch_plan epoch;
    double deadline;
    int64_t next;
    pthread_mutex_t mutex;
    pthread_cond_t progress;
};

double seconds_now(void);

/* A thread's lane, set up for the epoch in progress with neither a rehearsal nor copies. */
lane *prepare_lane(trainer *self, int thread);

/* Notes in `touched`, after clearing it, every row that training on [begin, end) would write. */
void rehearse(trainer *self, int thread, int64_t begin, int64_t end, row_set *touched);

void run_hogwild(trainer *self, int64_t *position, tally *total);
void run_rounds(trainer *self, int64_t *position, tally *total);

/* I2V_NO_MEMORY if any lane went short. */
i2v_status lanes_status(const trainer *self);

#endif
