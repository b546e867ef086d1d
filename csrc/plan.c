/* The objectives: what each event's input is, and what it should predict. */
#include "lane.h"

/* Events of one category share a category negative for this long, and each is set against the latest few. */
enum { EVENTS_PER_RIVAL = 5, RIVALS = 2 };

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
        uint64_t gap =
            (uint64_t)job->times[events[reached + step].position] - (uint64_t)job->times[events[centre].position];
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

/* Makes the input the item's own row, its features, or both. Each must then be able to stand alone. */
INLINE void add_content(lane *lane, int32_t row, example *example) {
    const training_job *job = lane->job;
    const float draw = (float)(random_next(&lane->random) >> 40) * 0x1p-24f;
    int n = 0;
    if (draw < job->content_chance) {
        for (int64_t i = job->features.offsets[row]; i < job->features.offsets[row + 1]; i++) {
            lane->sources[n] = key_of(TABLE_TAG, job->features.values[i]);
            n += (lane->source_weights[n] = job->feature_weights[i]) != 0;
        }
    }
    if (!n || 2 * draw >= job->content_chance) lane->sources[n] = example->sources[0], lane->source_weights[n++] = 1;
    example->sources = lane->sources, example->weights = lane->source_weights, example->n_sources = n;
}

INLINE bool is_target(const event_window *window, int32_t other) {
    return (window->part->events[other].row != window->skipped) & (other != window->centre);
}

INLINE int list_window(const event_window *window, int32_t *rows) {
    int n = 0;
    for (int32_t other = window->first; other <= window->last; other++)
        rows[n] = window->part->events[other].row, n += is_target(window, other);
    return n;
}

/* The event predicts each event in its window, and one of its session's purchases. */
INLINE void plan_skip_gram(lane *lane, const segment *part, int32_t centre, rival_pool *pool) {
    const training_job *job = lane->job;
    const event *events = part->events;
    const int32_t row = events[centre].row, radius = events[centre].radius;
    int32_t first = job->forward_only && !part->is_basket ? centre : MAX(0, centre - radius);
    int32_t last = MIN(part->count - 1, centre + radius);
    if (job->times && !part->is_basket)
        first = within_span(job, events, centre, first), last = within_span(job, events, centre, last);
    const event_window window = {part, first, centre, last, job->skip_repeats ? row : -1};
    /* The list is made only if it must be, or if the number of targets matters or may be zero. */
    const bool listed = !packs_window(job, &window) || part->is_basket || job->categories ||
                        !(is_target(&window, first) | is_target(&window, last));
    int32_t *targets = lane->targets;
    int n = listed ? list_window(&window, targets) : 0;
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
    if (listed && !n) return;
    if (!listed && !n_purchases && !job->features.offsets) {
        pack_window(lane, &window);
        return;
    }
    row_key source = key_of(TABLE_INPUT, row);
    example example = {
        .sources = &source, .n_sources = 1, .targets = {targets, n, weight}, .forward = 1, .backward = 1};
    if (!listed) example.window = &window;
    if (job->features.offsets) add_content(lane, row, &example);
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

INLINE void set_rate(lane *lane, const segment *part, int32_t centre) {
    int64_t position = part->is_basket ? lane->job->offsets[part->session] : part->events[centre].position;
    lane->rate = (float)(lane->rate_at_zero + lane->rate_per_event * (double)position);
}

void plan_segment(lane *lane, const segment *part) {
    const training_job *job = lane->job;
    rival_pool pool = {.category = -1};
    const bool alone = job->model == WINDOW_SKIP_GRAM || (job->model >= WINDOW_MEAN && !job->tags.offsets);
    for (int32_t centre = part->begin; job->features.offsets && centre < part->end; centre++) {
        const int64_t first = job->features.offsets[part->events[centre].row];
        __builtin_prefetch(&job->features.values[first]);
        __builtin_prefetch(&job->feature_weights[first]);
    }
    for (int32_t centre = part->begin; alone && centre < part->end; centre++) {
        set_rate(lane, part, centre);
        if (job->model == WINDOW_SKIP_GRAM) plan_skip_gram(lane, part, centre, &pool);
        else plan_bag(lane, part, centre, NULL, 0);
    }
    lane->done.events += part->end - part->begin;
}

/* The events [first, last) of a document. In PV-DBOW each tag predicts them; in PV-DM the tags join their windows. */
INLINE void plan_tagged_run(lane *lane, const segment *part, int32_t first, int32_t last) {
    const training_job *job = lane->job;
    const int n_tags = list_length(job->tags, part->session);
    const int32_t *tags = job->tags.values + job->tags.offsets[part->session];
    set_rate(lane, part, first);
    for (int32_t centre = first; centre < last; centre++) {
        if (uses_bags(job)) plan_bag(lane, part, centre, tags, n_tags);
        else lane->targets[centre - first] = part->events[centre].row;
    }
    for (int i = 0; job->tags_predict && i < n_tags; i++) {
        row_key source = key_of(TABLE_TAG, tags[i]);
        emit(lane, &(example){.sources = &source,
                              .n_sources = 1,
                              .targets = {lane->targets, last - first, 1},
                              .forward = 1,
                              .backward = 1});
    }
}

/* A tag is in every example of its document. Were they all in one tile, its gradient would rest on that tile's few
   negatives. So the lane is read as several streams, `tag_run` events from each in turn. */
void plan_documents(lane *lane, const segment *parts, int n_parts) {
    struct {
        const segment *part;
        int32_t next, left;
    } streams[TILE_INPUTS];
    const int32_t run = lane->job->tag_run,
                  length = (int32_t)round_up((size_t)(lane->done.events + TILE_INPUTS - 1) / TILE_INPUTS, (size_t)run);
    int n_streams = 0;
    int32_t skipped = 0; /* events of `part` that earlier streams take */
    for (const segment *part = parts; part < parts + n_parts; skipped -= part->end - part->begin, part++) {
        for (; skipped < part->end - part->begin; skipped += length, n_streams++) {
            streams[n_streams].part = part, streams[n_streams].next = part->begin + skipped;
            streams[n_streams].left = (int32_t)MIN(length, lane->done.events - n_streams * length);
        }
    }
    while (n_streams && streams[0].left) { /* no stream is longer than the first */
        for (int s = 0; s < n_streams; s++) {
            for (int32_t wanted = MIN(run, streams[s].left), n; wanted; wanted -= n) {
                if (streams[s].next == streams[s].part->end) streams[s].next = (++streams[s].part)->begin;
                n = MIN(wanted, streams[s].part->end - streams[s].next);
                plan_tagged_run(lane, streams[s].part, streams[s].next, streams[s].next + n);
                streams[s].next += n, streams[s].left -= n;
            }
        }
    }
}
