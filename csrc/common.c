#include "common.h"

#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

void *allocate(size_t count, size_t size, bool *ok) {
    size_t bytes;
    void *memory = NULL;
    if (!__builtin_mul_overflow(MAX(count, 1), size, &bytes) && bytes < SIZE_MAX / 2) {
        size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : 2 * CACHE_LINE;
        bytes = round_up(bytes, alignment);
        memory = aligned_alloc(alignment, bytes);
    }
    if (!memory) {
        *ok = false;
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memset(memory, 0, bytes);
}

void *reserve(void *array, size_t *capacity, size_t needed, size_t size, bool *ok) {
    if (needed <= *capacity) return array;
    size_t larger = MAX(needed, *capacity + *capacity / 2);
    void *moved = realloc(array, larger * size);
    if (!moved) {
        *ok = false;
        return array;
    }
    *capacity = larger;
    return moved;
}
