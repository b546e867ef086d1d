#include "lane.h"

lane *lane_create(const training_job *job) {
    bool ok = true;
    lane *self = allocate(1, sizeof *self, &ok);
    if (!ok) return NULL;
    const size_t reach = (size_t)job->reach, width = (size_t)input_blocks(job) * (size_t)job->dimension;
    const int sources = job->tile_inputs * max_bag(job);
    self->job = job;
    self->events = allocate((size_t)job->lane_events + 2 * reach + 1, sizeof(event), &ok);
    self->sources = allocate((size_t)max_bag(job) + 1, sizeof(row_key), &ok);
    self->source_weights = allocate((size_t)max_bag(job), sizeof(float), &ok);
    self->targets = allocate(2 * reach + 2 + (size_t)job->tag_run, sizeof(int32_t), &ok);
    self->meetings = allocate(job->met ? 4 * (size_t)job->lane_events : 0, sizeof(int32_t), &ok);
    self->documents = allocate(job->tags.offsets ? (size_t)job->lane_events : 0, sizeof(segment), &ok);
    if (job->kernel) {
        packer *packer = &self->packer;
        packer->open = &packer->tiles[0];
        packer->stamp = STAMP_UNIT;
        packer->source_keys = allocate((size_t)sources + 1, sizeof(row_key), &ok);
        for (int i = 0; i < 2; i++) {
            packer->tiles[i].sources = allocate((size_t)sources, sizeof(tile_row), &ok);
            packer->tiles[i].terms = allocate((size_t)sources, sizeof(bag_term), &ok);
        }
        packer->scratch.wants_loss = job->wants_loss;
        ok &= scratch_create(&packer->scratch, job->dimension, input_blocks(job), sources, job->shared_negatives);
    } else {
        self->hidden = allocate(width, sizeof(float), &ok);
        self->error = allocate(width, sizeof(float), &ok);
    }
    if (ok) return self;
    lane_free(self);
    return NULL;
}

void lane_free(lane *self) {
    if (!self) return;
    tile *tiles = self->packer.tiles;
    void *owned[] = {self->events,        self->sources,    self->targets,
                     self->hidden,        self->error,      self->packer.source_keys,
                     self->meetings,      self->documents,  tiles[0].sources,
                     tiles[0].terms,      tiles[1].sources, tiles[1].terms,
                     self->source_weights};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(owned[i]);
    scratch_free(&self->packer.scratch);
    free(self);
}

static int64_t session_at(const training_job *job, int64_t position) {
    int64_t low = 0, high = job->n_sessions - 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (job->offsets[middle + 1] > position) high = middle;
        else low = middle + 1;
    }
    return low;
}

static void mark_meetings(lane *self) {
    uint8_t *met = self->job->met;
    const int32_t *rows = self->meetings;
    uint8_t elsewhere;
    for (size_t i = 0, n = self->touched ? 0 : self->n_meetings; i < n; i++) {
        __builtin_prefetch(&met[rows[MIN(i + 64, n - 1)]]);
        /* A row that is marked already is not written, so that its line stays shared between cores. */
        __atomic_store_n(__atomic_load_n(&met[rows[i]], __ATOMIC_RELAXED) ? &elsewhere : &met[rows[i]], 1,
                         __ATOMIC_RELAXED);
    }
    self->n_meetings = 0;
}

/* Misses of the page table overlap only when they come together, so rules are asked for in bursts. */
enum { RULES_AT_ONCE = 256 };

static int64_t fetch_rules(const training_job *job, int64_t position, int64_t end) {
    for (end = MIN(end, position + RULES_AT_ONCE); position < end; position++)
        __builtin_prefetch(&job->rules[job->tokens[position]]);
    return end;
}

void lane_run(lane *self, int64_t begin, int64_t end) {
    const training_job *job = self->job;
    self->noise_seed = random_at(~self->event_seed, (uint64_t)(begin - self->origin));
    self->random = scramble(self->noise_seed);
    self->n_draws = 0;
    self->done = (tally){0};
    event *events = self->events;
    int n_documents = 0;
    for (int64_t session = session_at(job, begin), fetched = begin; begin < end; session++) {
        if (fetched < begin + RULES_AT_ONCE / 4) fetched = fetch_rules(job, MAX(fetched, begin), end);
        int64_t stop = MIN(end, job->offsets[session + 1]);
        segment part = select_events(self, session, begin, stop, events);
        plan_segment(self, &part);
        if (job->tags.offsets && part.begin < part.end) self->documents[n_documents++] = part, events += part.count;
        begin = stop;
    }
    if (n_documents) plan_documents(self, self->documents, n_documents);
    if (job->kernel) pack_finish(self);
    mark_meetings(self);
}
