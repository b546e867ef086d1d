#include "content.h"

#include "parallel.h"

/* For each query, at most this many holders are read, and the most promising MAX_CLOSEST are scored in full. */
enum { HOLDERS_READ = 1 << 15 };

typedef struct {
    const content_search *search;
    bool out_of_memory;
} shared_work;

/* One thread's. The first two are all zeros between queries. */
typedef struct {
    float *by_item, *by_feature;
    int32_t *reached;
} workspace;

static int64_t length_of(sparse_rows rows, int64_t row) { return rows.offsets[row + 1] - rows.offsets[row]; }

/* How many holders of each feature to read: rare features leave their share to the common ones. */
static int64_t holders_each(const content_search *search, int64_t first, int64_t end) {
    int64_t share = 0;
    for (int round = 0; round < 4; round++) {
        int64_t left = HOLDERS_READ, longer = 0;
        for (int64_t i = first; i < end; i++) {
            const int64_t length = length_of(search->holders, search->queries.columns[i]);
            if (length > share) longer++;
            else left -= length;
        }
        if (longer) share = left / longer;
    }
    return share;
}

INLINE void offer(neighbour *heap, int size, neighbour entry) {
    if (is_worse(heap[0], entry)) replace_worst(heap, (size_t)size, entry);
}

static void answer(const content_search *search, int64_t query, workspace space) {
    const sparse_rows queries = search->queries, items = search->items, holders = search->holders;
    const int64_t first = queries.offsets[query], end = queries.offsets[query + 1];
    const int64_t share = holders_each(search, first, end);
    int n_reached = 0;
    for (int64_t i = first; i < end; i++) {
        const int32_t feature = queries.columns[i];
        const int64_t length = length_of(holders, feature), start = holders.offsets[feature];
        const int64_t stop = start + MIN(share, length);
        /* A list that is cut short counts for less, or its first items would crowd out better ones. */
        const float value = queries.values[i] * (float)(stop - start) / (float)MAX(length, 1);
        space.by_feature[feature] = queries.values[i];
        for (int64_t at = start; at < stop; at++) {
            const int32_t item = space.reached[n_reached] = holders.columns[at];
            __builtin_prefetch(&space.by_item[holders.columns[MIN(at + 16, stop - 1)]], 1);
            n_reached += space.by_item[item] == 0;
            space.by_item[item] += value * holders.values[at];
        }
    }
    neighbour promising[MAX_CLOSEST] = {0}, closest[MAX_CLOSEST] = {0};
    for (const int32_t *item = space.reached; item < space.reached + n_reached; space.by_item[*item++] = 0)
        offer(promising, MAX_CLOSEST, (neighbour){space.by_item[*item], *item});
    for (const neighbour *next = promising; next < promising + MAX_CLOSEST; next++)
        for (int64_t at = items.offsets[next->row]; at < items.offsets[next->row + 1]; at += CACHE_LINE / sizeof(float))
            __builtin_prefetch(items.columns + at), __builtin_prefetch(items.values + at);
    for (neighbour *next = promising; next < promising + MAX_CLOSEST; next++) {
        if (!(next->score > 0)) continue;
        next->score = 0;
        for (int64_t at = items.offsets[next->row]; at < items.offsets[next->row + 1]; at++)
            next->score += items.values[at] * space.by_feature[items.columns[at]];
        offer(closest, search->k, *next);
    }
    for (int64_t i = first; i < end; i++) space.by_feature[queries.columns[i]] = 0;
    for (int left = search->k; left--;) {
        search->best[query * search->k + left] = closest[0];
        replace_worst(closest, (size_t)left, closest[left]);
    }
}

static void work(void *context, int thread) {
    shared_work *shared = context;
    const content_search *search = shared->search;
    bool ok = true;
    const workspace space = {allocate((size_t)search->items.count, sizeof(float), &ok),
                             allocate((size_t)search->holders.count, sizeof(float), &ok),
                             allocate(HOLDERS_READ + 1, sizeof(int32_t), &ok)};
    for (int64_t query = thread; ok && query < search->queries.count; query += search->threads)
        answer(search, query, space);
    if (!ok) __atomic_store_n(&shared->out_of_memory, true, __ATOMIC_RELAXED);
    free(space.by_item), free(space.by_feature), free(space.reached);
}

i2v_status closest_by_content(const content_search *search) {
    shared_work shared = {search, false};
    run_parallel(search->threads, work, &shared);
    return shared.out_of_memory ? I2V_NO_MEMORY : I2V_OK;
}
