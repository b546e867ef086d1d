/* Small things that every file needs. */
#ifndef I2V_COMMON_H
#define I2V_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { CACHE_LINE = 64 };

typedef enum { I2V_OK, I2V_NO_MEMORY, I2V_TOO_MANY_KEYS, I2V_DUPLICATE_KEY } i2v_status;

INLINE size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

/* Zeroed memory that shares no cache line with another allocation. A failure clears `ok`, so that a
   run of allocations needs one check. */
void *allocate(size_t count, size_t size, bool *ok);

/* Returns `array` grown to hold `needed` elements. A failure clears `ok` and keeps the old array. */
void *reserve(void *array, size_t *capacity, size_t needed, size_t size, bool *ok);

#endif
