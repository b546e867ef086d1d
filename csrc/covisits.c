#include "covisits.h"

#include "parallel.h"
#include "random.h"

enum {
    REACH = 10,           /* events this close are a pair, of weight 1 / distance */
    UNIT = 2520,          /* a weight of 1: every distance divides it */
    BASKET_PARTNERS = 32, /* in a larger basket, an event meets a random choice of this many */
    BASKET_UNITS = 4,     /* and its partners weigh this much together */
    MOST_SAMPLED = 2048,
    LEAST_SAMPLED = 256,
    MIN_PASS = 1 << 22,
    MAX_PASSES = 64,
    LOOK_AHEAD = 8,
};

/* Of a token with more events than this, only about this many are read: fewer in a huge corpus, which gets few epochs.
 */
INLINE int64_t sample_size(const covisit_corpus *corpus) {
    const int64_t events = MAX(corpus->offsets[corpus->n_sessions], 1);
    return MAX(LEAST_SAMPLED, MIN(MOST_SAMPLED, ((int64_t)MOST_SAMPLED << 26) / events));
}

enum { SPARE_ROOM = 384 }; /* for a sample that turns out larger: over eight standard deviations */

typedef struct {
    int64_t position;
    int32_t before; /* events of the session on either side */
    uint32_t after : 31, in_basket : 1;
} occurrence;

typedef struct {
    const covisit_corpus *corpus;
    covisit_lists lists;
    int64_t first, last; /* the tokens of this pass */
    int64_t *starts;     /* by token - first: where its occurrences begin */
    int32_t *found;
    occurrence *occurrences;
    int64_t next;
    bool failed;
} pass;

static void collect(const pass *self, int64_t position, int64_t session) {
    const covisit_corpus *corpus = self->corpus;
    const int64_t index = corpus->tokens[position] - self->first;
    const int64_t place = self->starts[index] + __atomic_fetch_add(&self->found[index], 1, __ATOMIC_RELAXED);
    if (place >= self->starts[index + 1]) return;
    self->occurrences[place] =
        (occurrence){position, (int32_t)MIN(position - corpus->offsets[session], INT32_MAX / 2),
                     (uint32_t)MIN(corpus->offsets[session + 1] - position - 1, INT32_MAX / 2) & INT32_MAX,
                     corpus->baskets && corpus->baskets[session]};
}

static void find_occurrences(void *context, int thread) {
    const pass *self = context;
    const covisit_corpus *corpus = self->corpus;
    const uint32_t first = (uint32_t)self->first, span = (uint32_t)(self->last - self->first);
    int64_t session = part_start(corpus->n_sessions, thread, corpus->threads);
    const int64_t end = corpus->offsets[part_start(corpus->n_sessions, thread + 1, corpus->threads)];
    const uint64_t sampled = (uint64_t)sample_size(corpus);
    enum { BLOCK = 1024 };
    for (int64_t block = corpus->offsets[session]; block < end; block += BLOCK) {
        const int32_t *tokens = corpus->tokens + block;
        int hits[BLOCK], n = 0;
        for (int i = 0, size = (int)MIN(BLOCK, end - block); i < size; i++) {
            hits[n] = i;
            n += (uint32_t)tokens[i] - first < span;
        }
        int n_sampled = 0;
        for (int i = 0; i < n; i++) { /* every event of a token with few enough passes */
            hits[n_sampled] = hits[i];
            uint64_t bits = random_at(0, (uint64_t)(block + hits[i]));
            n_sampled += random_below(bits, (uint64_t)corpus->counts[tokens[hits[i]]]) < sampled;
        }
        n = n_sampled;
        for (int i = 0; i < n; i++) {
            const int64_t index = tokens[hits[i]] - first;
            __builtin_prefetch(&self->found[index], 1);
            __builtin_prefetch(&self->occurrences[self->starts[index]], 1);
        }
        for (int i = 0; i < n; i++) {
            while (corpus->offsets[session + 1] <= block + hits[i]) session++;
            collect(self, block + hits[i], session);
        }
    }
}

/* The weights of one token's partners, in a hash table that is as small as its occurrences allow. */
typedef struct {
    struct {
        int32_t token;
        uint32_t weight;
    } *slots; /* weight 0 marks an empty one */
    uint32_t *used, n_used, mask;
} partners;

INLINE void add_partner(partners *table, int32_t token, uint32_t weight) {
    uint32_t at = (uint32_t)token * 0x9E3779B1u >> 12 & table->mask;
    while ((table->slots[at].weight != 0) & (table->slots[at].token != token)) at = (at + 1) & table->mask;
    table->used[table->n_used] = at;
    table->n_used += table->slots[at].weight == 0;
    table->slots[at].token = token;
    table->slots[at].weight += weight;
}

INLINE void add_side(const covisit_corpus *corpus, partners *table, int64_t position, int step, int64_t n,
                     const uint32_t *weights) {
    for (int distance = 1; distance <= MIN(n, REACH); distance++) {
        const int64_t other = position + step * distance;
        if (corpus->times) {
            uint64_t gap = (uint64_t)corpus->times[other] - (uint64_t)corpus->times[position];
            if (MIN(gap, -gap) > (uint64_t)corpus->max_span) return;
        }
        add_partner(table, corpus->tokens[other], weights[distance]);
    }
}

static void add_basket(const covisit_corpus *corpus, partners *table, occurrence at) {
    const int64_t others = (int64_t)at.before + at.after, n = MIN(others, BASKET_PARTNERS);
    uint64_t random = scramble((uint64_t)at.position);
    for (int64_t i = 0; i < n; i++) {
        int64_t other = n == others ? i : (int64_t)random_below(random_next(&random), (uint64_t)others);
        add_partner(table, corpus->tokens[at.position - at.before + other + (other >= at.before)],
                    (uint32_t)(BASKET_UNITS * UNIT / n));
    }
}

/* Sorts distinct values downward by counting the larger ones: quadratic, but short lists then need no branch. */
static void sort_down(const uint64_t *values, int n, uint64_t *sorted) {
    for (int i = 0; i < n; i++) {
        int place = 0;
        for (int j = 0; j < n; j++) place += values[j] > values[i];
        sorted[place] = values[i];
    }
}

/* Empties the table into a row's list. `scale` undoes the sampling. */
static void keep_strongest(const pass *self, partners *table, int32_t row, double scale) {
    const int width = (int)self->lists.width;
    /* An entry is the weight, then the row reversed so that lower rows win ties. */
    uint64_t first[MAX_COVISITS], best[MAX_COVISITS + 1], total = 0;
    int n = 0;
    for (uint32_t i = 0; i < table->n_used; i++) {
        const int32_t other = self->corpus->rows[table->slots[table->used[i]].token];
        const uint64_t weight = table->slots[table->used[i]].weight, entry = weight << 32 | ~(uint32_t)other;
        table->slots[table->used[i]].weight = 0;
        const bool counts = (other >= 0) & (other != row);
        total += counts ? weight : 0;
        if (n < width) {
            first[n] = entry;
            if ((n += counts) == width) sort_down(first, n, best);
        } else if (counts) {
            int place = n;
            for (; place > 0 && best[place - 1] < entry; place--) best[place] = best[place - 1];
            best[place] = entry;
        }
    }
    if (0 < n && n < width) sort_down(first, n, best);
    table->n_used = 0;
    const float to_share = (float)UINT16_MAX / (float)MAX(total, 1);
    for (int i = 0; i < n; i++) {
        self->lists.neighbours[row * self->lists.width + i] = (int32_t)~(uint32_t)best[i];
        self->lists.shares[row * self->lists.width + i] = (uint16_t)MAX(1, (float)(best[i] >> 32) * to_share);
    }
    self->lists.totals[row] = (float)((double)total * scale / UNIT);
}

static void list_partners(void *context, int thread) {
    (void)thread;
    pass *self = context;
    const covisit_corpus *corpus = self->corpus;
    enum { MAX_PARTNERS = (MOST_SAMPLED + SPARE_ROOM) * BASKET_PARTNERS, MAX_SLOTS = 1 << 18, RUN = 256 };
    uint32_t later[REACH + 1], earlier[REACH + 1];
    for (int d = 1; d <= REACH; d++)
        later[d] = UNIT / d, earlier[d] = (uint32_t)MAX(1, corpus->backward * UNIT / (float)d);
    bool ok = true;
    partners table = {allocate(MAX_SLOTS, sizeof *table.slots, &ok), allocate(MAX_PARTNERS + 1, sizeof(uint32_t), &ok),
                      0, 0};
    if (!ok) __atomic_store_n(&self->failed, true, __ATOMIC_RELAXED);
    const int64_t n_tokens = self->last - self->first, end = self->starts[n_tokens];
    for (int64_t first; ok && (first = __atomic_fetch_add(&self->next, RUN, __ATOMIC_RELAXED)) < n_tokens;) {
        for (int64_t index = first; index < MIN(first + RUN, n_tokens); index++) {
            const int64_t start = self->starts[index], n = MIN(self->found[index], self->starts[index + 1] - start);
            const int32_t row = corpus->rows[self->first + index];
            if (!n || row < 0) continue;
            __builtin_prefetch(&self->lists.neighbours[row * self->lists.width], 1);
            __builtin_prefetch(&self->lists.shares[row * self->lists.width], 1);
            for (table.mask = 255; table.mask < MIN(MAX_SLOTS - 1, 2 * n * BASKET_PARTNERS);)
                table.mask += table.mask + 1;
            for (int64_t i = start; i < start + n; i++) {
                const occurrence at = self->occurrences[i], ahead = self->occurrences[MIN(i + LOOK_AHEAD, end - 1)];
                __builtin_prefetch(&corpus->tokens[ahead.position - MIN(ahead.before, REACH)]);
                __builtin_prefetch(&corpus->tokens[ahead.position + MIN(ahead.after, REACH)]);
                if (at.in_basket) {
                    add_basket(corpus, &table, at);
                } else {
                    add_side(corpus, &table, at.position, -1, at.before, earlier);
                    add_side(corpus, &table, at.position, 1, at.after, later);
                }
            }
            for (uint32_t i = 0; i < table.n_used; i++)
                __builtin_prefetch(&corpus->rows[table.slots[table.used[i]].token]);
            keep_strongest(self, &table, row, (double)corpus->counts[self->first + index] / (double)n);
        }
    }
    free(table.slots);
    free(table.used);
}

INLINE int64_t room_for(const covisit_corpus *corpus, int64_t token) {
    return corpus->rows[token] < 0 ? 0 : MAX(0, MIN(corpus->counts[token], sample_size(corpus) + SPARE_ROOM));
}

i2v_status count_covisits(const covisit_corpus *corpus, covisit_lists lists, int64_t *token) {
    const int64_t budget = MAX(MIN_PASS, corpus->offsets[corpus->n_sessions] / MAX_PASSES);
    pass self = {.corpus = corpus, .lists = lists, .first = *token, .last = *token};
    int64_t total = 0;
    while (self.last < corpus->n_tokens && total < budget) total += room_for(corpus, self.last++);
    const size_t n = (size_t)(self.last - self.first);
    bool ok = true;
    self.starts = allocate(n + 1, sizeof *self.starts, &ok);
    self.found = allocate(n, sizeof *self.found, &ok);
    self.occurrences = allocate((size_t)total, sizeof *self.occurrences, &ok);
    if (ok) {
        for (size_t i = 0; i < n; i++) self.starts[i + 1] = self.starts[i] + room_for(corpus, self.first + (int64_t)i);
        run_parallel(corpus->threads, find_occurrences, &self);
        run_parallel(corpus->threads, list_partners, &self);
    }
    free(self.starts);
    free(self.found);
    free(self.occurrences);
    *token = self.last;
    return ok && !self.failed ? I2V_OK : I2V_NO_MEMORY;
}
