/* The objectives: what each event's input is, and what it should predict. */
#include "lane.h"

/* Events of one category share a category negative for this long, and each is set against the latest few. */
enum { EVENTS_PER_RIVAL = 4, RIVALS = 3 };

#define BASKET_WEIGHT 4.0f /* about that of an event with a full window of five */

typedef struct {
    int32_t category, count, age;
    int32_t rows[RIVALS];
} rival_pool;

INLINE void emit(lane *lane, const example *example) {
    if (lane->job->kernel) pack_example(lane, example);
    else classic_example(lane, example);
}

/* The furthest event from `centre` toward `limit` that is close enough in time to pair with it. */
static int32_t within_span(const training_job *job, const event *events, int32_t centre, int32_t limit) {
    const int step = limit < centre ? -1 : 1;
    for (int32_t reached = centre; reached != limit; reached += step) {
        uint64_t gap = (uint64_t)job->times[events[reached + step].position] - (uint64_t)job->times[events[centre].position];
        if (MIN(gap, -gap) > (uint64_t)job->max_span) return reached;
    }
    return limit;
}

INLINE int list_length(ragged lists, int64_t index) {
    return lists.offsets ? (int)MIN(lists.offsets[index + 1] - lists.offsets[index], INT32_MAX) : 0;
}

/* Only listed for now: marking each row as it comes would wait on memory. */
INLINE void note_meeting(lane *lane, int32_t a, int32_t b) {
    lane->meetings[lane->n_meetings] = a, lane->meetings[lane->n_meetings + 1] = b;
    lane->n_meetings += 2 * (a != b);
}

/* Negatives from the category of the input's item, which together weigh category_negative times its targets. */
static weighted_items draw_rivals(lane *lane, rival_pool *pool, int32_t row, weighted_items targets) {
    const training_job *job = lane->job;
    const int32_t category = job->categories[row];
    if (category < 0) return (weighted_items){0};
    if (category != pool->category) *pool = (rival_pool){.category = category};
    if (pool->age % EVENTS_PER_RIVAL == 0) {
        int64_t first = job->category_offsets[category], size = job->category_offsets[category + 1] - first;
        pool->rows[pool->age / EVENTS_PER_RIVAL % RIVALS] =
            alias_draw(job->category_noise + first, size, random_next(&lane->random));
        pool->count = MIN(pool->count + 1, RIVALS);
    }
    pool->age++;
    const float total = job->category_negative * targets.weight * (float)targets.count;
    return (weighted_items){pool->rows, pool->count, total / (float)pool->count};
}

/* The event predicts each event in its window, and one of its session's purchases. */
INLINE void plan_skip_gram(lane *lane, const segment *part, int32_t centre, rival_pool *pool) {
    const training_job *job = lane->job;
    event *events = part->events;
    const int32_t row = events[centre].row, radius = events[centre].radius;
    int32_t first = job->forward_only && !part->is_basket ? centre : MAX(0, centre - radius);
    int32_t last = MIN(part->count - 1, centre + radius);
    if (job->times && !part->is_basket)
        first = within_span(job, events, centre, first), last = within_span(job, events, centre, last);
    const int32_t skipped = events[centre].row = job->skip_repeats ? row : -1; /* one loop then skips the centre too */
    int32_t *targets = lane->targets;
    int n = 0;
    for (const event *other = events + first; other <= events + last; other++) {
        const int32_t other_row = targets[n] = other->row;
        n += other_row != skipped;
    }
    events[centre].row = row;
    if (job->met && centre < last) note_meeting(lane, row, events[centre + 1].row);

    /* In a basket an event weighs the same however many partners it has. */
    float weight = part->is_basket ? BASKET_WEIGHT / (float)MAX(n, 1) : 1;
    const int n_purchases = list_length(job->purchases, part->session);
    if (n_purchases) {
        int64_t chosen = (int64_t)random_below(random_next(&lane->random), (uint64_t)n_purchases);
        int32_t bought = targets[n] = job->purchases.values[job->purchases.offsets[part->session] + chosen];
        n += bought != row;
        weight *= job->purchase_weight;
        if (job->met) note_meeting(lane, row, bought);
    }
    if (!n) return;
    row_key source = key_of(TABLE_INPUT, row);
    example example = {.sources = &source, .n_sources = 1, .targets = {targets, n, weight}};
    if (job->categories) example.rivals = draw_rivals(lane, pool, row, example.targets);
    emit(lane, &example);
}

/* CBOW and PV-DM: the session's tags and the window together predict the event. */
INLINE void plan_bag(lane *lane, const segment *part, int32_t centre, const int32_t *tags, int n_tags) {
    const training_job *job = lane->job;
    const event *events = part->events;
    row_key *sources = lane->sources;
    int n = 0;
    for (; n < n_tags; n++) sources[n] = key_of(TABLE_TAG, tags[n]);
    example example = {.sources = sources, .targets = {&events[centre].row, 1, 1}, .forward = 1, .backward = 1};
    if (job->model == WINDOW_CONCAT) {
        if (n_tags != job->max_tags) return;
        for (int32_t other = centre - job->window; other <= centre + job->window; other++) {
            sources[n] = key_of(TABLE_INPUT, other >= 0 && other < part->count ? events[other].row : job->padding_row);
            n += other != centre;
        }
    } else {
        const int32_t radius = events[centre].radius, last = MIN(part->count - 1, centre + radius);
        for (int32_t other = MAX(0, centre - radius); other <= last; other++) {
            sources[n] = key_of(TABLE_INPUT, events[other].row);
            n += other != centre;
        }
        if (!n) return;
        /* gensim's rule, to which users' rates are tuned: a mean passes the error on whole, a sum divides it. */
        *(job->model == WINDOW_MEAN ? &example.forward : &example.backward) = 1.0f / (float)n;
    }
    example.n_sources = n;
    emit(lane, &example);
}

void plan_segment(lane *lane, const segment *part) {
    const training_job *job = lane->job;
    const int n_tags = list_length(job->tags, part->session);
    const int32_t *tags = n_tags ? job->tags.values + job->tags.offsets[part->session] : NULL;
    rival_pool pool = {.category = -1};
    for (int32_t centre = part->begin; centre < part->end; centre++) {
        int64_t position = part->is_basket ? job->offsets[part->session] : part->events[centre].position;
        lane->rate = (float)(lane->rate_at_zero + lane->rate_per_event * (double)position);
        if (job->model == WINDOW_SKIP_GRAM) plan_skip_gram(lane, part, centre, &pool);
        else if (uses_bags(job)) plan_bag(lane, part, centre, tags, n_tags);
        if (job->tags_predict) lane->tagged_rows[lane->n_tagged] = part->events[centre].row, lane->tagged_sessions[lane->n_tagged++] = part->session;
    }
    lane->done.events += part->end - part->begin;
}

/* PV-DBOW: each tag predicts each event of its session. A tile of one document would have no other input to share
   its negatives with, so the lane is read as several streams, a few events from each in turn. */
void plan_tags(lane *lane) {
    enum { STREAMS = TILE_INPUTS, RUN = 4 };
    const training_job *job = lane->job;
    const int n = lane->n_tagged, stream_length = (int)round_up((size_t)(n + STREAMS - 1) / STREAMS, RUN);
    for (int offset = 0; offset < stream_length; offset += RUN) {
        for (int start = offset; start < n; start += stream_length) {
            for (int first = start, last; first < MIN(start + RUN, n); first = last) {
                const int64_t session = lane->tagged_sessions[first];
                for (last = first + 1; last < MIN(start + RUN, n) && lane->tagged_sessions[last] == session;) last++;
                for (int i = 0; i < list_length(job->tags, session); i++) {
                    row_key source = key_of(TABLE_TAG, job->tags.values[job->tags.offsets[session] + i]);
                    emit(lane, &(example){.sources = &source, .n_sources = 1, .targets = {lane->tagged_rows + first, last - first, 1}});
                }
            }
        }
    }
    lane->n_tagged = 0;
}
