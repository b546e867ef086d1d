/* Threads that live for one call, so that nothing is left running across a fork. */
#ifndef I2V_PARALLEL_H
#define I2V_PARALLEL_H

#include "common.h"

enum { MAX_THREADS = 1024 };

/* Calls work(context, i) for every i below `threads`, each on a thread of its own, and waits.
   A call for which the system has no thread runs afterwards on the caller's. */
void run_parallel(int threads, void (*work)(void *context, int thread), void *context);

/* Where part `part` of `parts` equal parts of `total` things begins. */
INLINE int64_t part_start(int64_t total, int part, int parts) { return (int64_t)((__int128)total * part / parts); }

#endif
