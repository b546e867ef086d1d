#include "tokenise.h"

#include "parallel.h"

enum { BYTES_PER_THREAD = 1 << 16 };

/* Threads only read the key table. What they miss is added afterwards, in order. */
typedef struct {
    const char *begin, *end;
    int32_t *ids;
    int64_t *line_ends;
    int64_t n_ids, n_lines;
    key_span *missed;
    size_t n_missed, missed_capacity;
    bool ok;
} text_part;

typedef struct {
    key_table *table;
    const char *end;
    char separator;
    text_part *parts;
} text_block;

/* The length in bytes of the white space character at `text`, or 0. */
INLINE int space_length(const char *text, const char *end) {
    const unsigned char *c = (const unsigned char *)text;
    if (c[0] < 0xC2) return (c[0] >= 0x1C && c[0] <= ' ') || (c[0] >= '\t' && c[0] <= '\r');
    if (c[0] == 0xC2) return end - text >= 2 && (c[1] == 0x85 || c[1] == 0xA0) ? 2 : 0;
    if (end - text < 3) return 0;
    uint32_t code = (uint32_t)c[0] << 16 | (uint32_t)c[1] << 8 | c[2];
    bool space = code == 0xE19A80 || (code >= 0xE28080 && code <= 0xE2808A) || code == 0xE280A8 || code == 0xE280A9 ||
                 code == 0xE280AF || code == 0xE2819F || code == 0xE38080;
    return space ? 3 : 0;
}

INLINE bool breaks_line(char c) { return c == '\n' || c == '\r'; }

INLINE const char *end_of_word(const char *text, const char *end) {
    const uint64_t ones = UINT64_MAX / 0xFF;
    while (end - text >= 8) { /* eight bytes at a time, to the first that is not visible ASCII */
        uint64_t word;
        memcpy(&word, text, 8);
        uint64_t unusual = ((word - ones * '!') | word) & ones * 0x80;
        text += unusual ? __builtin_ctzll(unusual) / 8 : 8;
        if (unusual) break;
    }
    while (text < end && *text != ' ' && !space_length(text, end)) text++;
    return text;
}

INLINE const char *end_of_field(const char *text, const char *end, char separator) {
    const char *after_visible = text;
    while (text < end && *text != separator && !breaks_line(*text)) {
        int space = space_length(text, end);
        text += space ? space : 1;
        if (!space) after_visible = text;
    }
    return after_visible;
}

static void look_up(const text_block *block, text_part *part, const key_span *keys, int n) {
    int32_t *ids = part->ids + part->n_ids;
    keys_find(block->table, keys, n, block->end, ids);
    part->n_ids += n;
    part->missed = reserve(part->missed, &part->missed_capacity, part->n_missed + KEY_BATCH, sizeof *keys, &part->ok);
    for (int i = 0; part->ok && i < n; i++)
        if (ids[i] < 0) part->missed[part->n_missed++] = keys[i];
}

static void scan_part(void *context, int thread) {
    const text_block *block = context;
    text_part part = block->parts[thread];
    const char separator = block->separator, *end = part.end;
    key_span keys[KEY_BATCH];
    int n = 0;
    for (const char *text = part.begin; text < end;) {
        int space = *text == separator ? 1 : space_length(text, end);
        if (space) {
            bool before_lf = *text == '\r' && text + 1 < block->end && text[1] == '\n';
            if (breaks_line(*text) && !before_lf) part.line_ends[part.n_lines++] = part.n_ids + n;
            text += space;
            continue;
        }
        const char *after = separator == ' ' ? end_of_word(text, end) : end_of_field(text, end, separator);
        keys[n++] = (key_span){text, (size_t)(after - text)};
        text = after + (after < end && *after == separator);
        if (n == KEY_BATCH) look_up(block, &part, keys, n), n = 0;
    }
    look_up(block, &part, keys, n);
    block->parts[thread] = part;
}

static i2v_status add_missed(const text_block *block, text_part *part) {
    int32_t *unknown = part->ids;
    for (size_t first = 0; first < part->n_missed; first += KEY_BATCH) {
        int32_t ids[KEY_BATCH];
        int n = (int)MIN(part->n_missed - first, KEY_BATCH);
        i2v_status status = keys_intern(block->table, part->missed + first, n, block->end, ids);
        if (status) return status;
        for (int i = 0; i < n; i++) {
            while (*unknown >= 0) unknown++;
            *unknown = ids[i];
        }
    }
    return I2V_OK;
}

/* The last place in (floor, at] that follows a separator or a line break, or else `floor`. */
static int64_t cut_before(const char *text, int64_t floor, int64_t at, char separator) {
    for (; at > floor; at--) {
        char c = text[at - 1];
        if (c == separator || breaks_line(c) || (separator == ' ' && c == '\t')) break;
    }
    return at;
}

i2v_status tokenise(key_table *table, const char *text, int64_t size, char separator, bool last_block, int threads,
                    tokenised *result) {
    i2v_status status = keys_index(table);
    if (status) return status;
    text_block block = {table, text + size, separator, NULL};
    /* The last byte waits too: if it is a CR, the next block may start with its LF. */
    if (!last_block) size = cut_before(text, 0, MAX(size - 1, 0), separator);
    threads = (int)MIN(threads, 1 + size / BYTES_PER_THREAD);
    text_part parts[threads];
    block.parts = parts;
    for (int64_t i = 0, begin = 0, end; i < threads; i++, begin = end) {
        end = i + 1 == threads ? size : cut_before(text, begin, part_start(size, (int)i + 1, threads), separator);
        parts[i] = (text_part){.begin = text + begin,
                               .end = text + end,
                               .ok = true,
                               .ids = result->ids + begin / 2 + i,
                               .line_ends = result->line_ends + begin};
    }
    run_parallel(threads, scan_part, &block);

    result->n_ids = result->n_lines = 0;
    result->consumed = size;
    for (text_part *part = parts; part < parts + threads; part++) {
        if (!status) status = part->ok ? add_missed(&block, part) : I2V_NO_MEMORY;
        free(part->missed);
        for (int64_t i = 0; i < part->n_lines; i++)
            result->line_ends[result->n_lines++] = part->line_ends[i] + result->n_ids;
        memmove(result->ids + result->n_ids, part->ids, (size_t)part->n_ids * sizeof(int32_t));
        result->n_ids += part->n_ids;
    }
    return status;
}
