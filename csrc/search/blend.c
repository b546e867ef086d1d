#include "blend.h"

#include <math.h>

#include "vector.h"

static const float SHARPNESS = 10;       /* log-probability for each unit of cosine */
static const float RETURN_SHARPNESS = 2; /* among a session's own items */
static const double VECTOR_SHARE = 0.3;  /* of what the lists are not trusted with */
static const double POPULAR_SHARE = 0.5; /* likewise */
static const double NOTHING = 1e-30;     /* float32 cannot scale a smaller sum */
enum { EXPANDED = 96 };                  /* listed items whose own lists are read */

/* The factor that takes a sum to `wanted`. Nothing stays nothing. */
INLINE double factor_to(double wanted, double sum) { return sum > NOTHING ? wanted / sum : 1; }

static void scale(float *values, int64_t count, double factor) {
    for (int64_t at = 0; at < count; at++) values[at] *= (float)factor;
}

void read_session(const shop *shop, session *session, bool basket, int64_t depth, double decay, float *mean) {
    visit *visits = session->visits;
    int64_t n = 0;
    double weight = 1, sum = 0;
    for (int64_t i = 0; i < (basket ? session->n_seen : MIN(depth, session->n_seen)); i++) {
        const int32_t row = session->seen[basket ? i : session->n_seen - 1 - i];
        int64_t at = basket ? MAX(n - 1, 0) : 0;
        while (at < n && visits[at].row != row) at++;
        if (at == n) {
            visits[n++] = (visit){row, 0, shop->learned[row] ? (float)weight : 0};
            sum += visits[at].weight;
            if (shop->learned[row] && !basket) weight *= decay;
        }
        visits[at].repeats++;
    }
    session->n_visits = n;
    memset(mean, 0, (size_t)shop->size * sizeof(float));
    for (visit *one = visits; one < visits + n; one++) {
        one->weight *= (float)factor_to(1, sum);
        add_scaled(mean, mean, one->weight * shop->inverse_norms[one->row], shop->vectors + one->row * shop->size,
                   (size_t)shop->size);
    }
}

static void to_cosines(const shop *shop, float *restrict scores) {
    for (int64_t row = 0; row < shop->count; row++) scores[row] *= shop->inverse_norms[row];
}

void by_vectors(const shop *shop, const session *session, bool exclude_seen, float *scores) {
    to_cosines(shop, scores);
    for (int64_t i = 0; exclude_seen && i < session->n_seen; i++) scores[session->seen[i]] = -INFINITY;
    scale(scores, shop->count,
          factor_to(1, shop->kernel->exponentiate(scores, shop->count, SHARPNESS, 1, shop->prior)));
}

/* Rows, which may repeat, and their weights. */
typedef struct {
    int32_t *rows;
    float *weights;
    int64_t count;
} walk;

/* Appends the list of `row`, at this weight in all. False if it names a row that does not exist. */
INLINE bool step_from(const shop *shop, int32_t row, float weight, walk *walk) {
    const int32_t *neighbours = shop->neighbours + row * shop->width;
    const uint16_t *shares = shop->shares + row * shop->width;
    for (int64_t i = 0; i < shop->width && shares[i]; i++) {
        const int32_t next = neighbours[i];
        if (next < 0 || next >= shop->count) return false;
        walk->rows[walk->count] = next, walk->weights[walk->count++] = shares[i] * (weight / UINT16_MAX);
    }
    return true;
}

/* Keeps the EXPANDED rows whose `onward` weights sum highest, in no order, and returns how many; -1 without memory. */
static int64_t strongest(const walk *walk, const float *onward, neighbour best[EXPANDED]) {
    const int bits = 65 - __builtin_clzll((uint64_t)walk->count | 1);
    const size_t slots = (size_t)1 << bits;
    neighbour *sums = calloc(1, (size_t)walk->count * sizeof(neighbour) + slots * sizeof(uint32_t));
    if (!sums) return -1;
    uint32_t *places = (uint32_t *)(sums + walk->count), n = 0; /* a hash table of places in `sums`, from 1 */
    for (int64_t i = 0; i < walk->count; i++) {
        size_t slot = (uint64_t)walk->rows[i] * UINT64_C(0x9E3779B97F4A7C15) >> (64 - bits);
        while (places[slot] && sums[places[slot] - 1].row != walk->rows[i]) slot = (slot + 1) & (slots - 1);
        if (!places[slot]) sums[n].row = walk->rows[i], places[slot] = ++n;
        sums[places[slot] - 1].score += onward[i];
    }
    const size_t kept = MIN(n, EXPANDED);
    for (size_t i = 0; i < kept; i++) best[i] = (neighbour){-INFINITY, 0};
    for (size_t i = 0; i < n; i++)
        if (is_worse(best[0], sums[i])) replace_worst(best, kept, sums[i]);
    free(sums);
    return (int64_t)kept;
}

/* One step along the lists, or two from a thin list. `spare` has as much room as the walk. */
static blend_status take_walk(const shop *shop, const session *session, walk *walk, float *spare) {
    for (const visit *one = session->visits; one < session->visits + session->n_visits; one++) {
        const int64_t first = walk->count;
        const float trust = shop->trust[one->row];
        if (!step_from(shop, one->row, one->weight, walk)) return BLEND_BAD_LIST;
        for (int64_t i = first; i < walk->count; i++)
            spare[i] = walk->weights[i] * (1 - trust), walk->weights[i] *= trust;
    }
    neighbour vias[EXPANDED];
    const int64_t n_vias = strongest(walk, spare, vias), first = walk->count;
    if (n_vias < 0) return BLEND_NO_MEMORY;
    for (int64_t i = 0; i < n_vias; i++)
        if (!step_from(shop, vias[i].row, vias[i].score, walk)) return BLEND_BAD_LIST;
    double before = 0, after = 0;
    for (int64_t i = first; i < walk->count; i++) {
        before += walk->weights[i];
        after += walk->weights[i] /= MAX(shop->prior[walk->rows[i]], 1); /* all paths meet the hubs */
    }
    scale(walk->weights + first, walk->count - first, factor_to(before, after));
    return BLENDED;
}

/* Shares the odds out by cosine, and returns their sum. `spare` has room for each visit. */
static double weigh_returns(const shop *shop, const session *session, const float *cosines, float *odds, float *spare) {
    double sum = 0;
    for (int64_t i = 0; i < session->n_visits; i++) sum += odds[i], spare[i] = cosines[session->visits[i].row];
    const double factor =
        factor_to(sum, shop->kernel->exponentiate(spare, session->n_visits, RETURN_SHARPNESS, 1, odds));
    for (int64_t i = 0; i < session->n_visits; i++) odds[i] = spare[i] * (float)factor;
    return sum;
}

static void mix(const shop *shop, const session *session, const walk *walk, float *odds, float *restrict listed,
                float *restrict scores) {
    double doubt = 1, unseen_popularity = 1;
    for (int64_t i = 0; i < session->n_visits; i++)
        doubt -= session->visits[i].weight * shop->trust[session->visits[i].row];
    doubt = MAX(doubt, 0);
    to_cosines(shop, scores);
    const double returning = odds ? weigh_returns(shop, session, scores, odds, listed) : 0;
    for (int64_t i = 0; i < (odds ? session->n_visits : session->n_seen); i++) {
        const int32_t row = odds ? session->visits[i].row : session->seen[i];
        if (scores[row] != -INFINITY) unseen_popularity -= shop->popularity[row];
        scores[row] = -INFINITY;
    }
    for (int64_t i = 0; i < walk->count; i++) {
        const int32_t row = walk->rows[i];
        listed[i] = MAX(-1, scores[row]);
        walk->weights[i] *= shop->listed_lift[row] * (float)((shop->learned[row] != 0) & (scores[row] != -INFINITY));
    }
    const double list_sum = shop->kernel->exponentiate(listed, walk->count, SHARPNESS * (float)doubt, 1, walk->weights);
    const double vector_sum = shop->kernel->exponentiate(scores, shop->count, SHARPNESS, 1, shop->trending_prior);

    /* New items sum to 1 beside the odds of returns, unless the session holds every item. */
    const double list_share = list_sum > NOTHING ? 1 - (VECTOR_SHARE + POPULAR_SHARE) * doubt : 0;
    const double new_sum =
        vector_sum > NOTHING ? list_share + (VECTOR_SHARE + POPULAR_SHARE * unseen_popularity) * doubt : 0;
    const double of_all = factor_to(1, (new_sum > NOTHING) + returning), of_new = factor_to(1, new_sum) * of_all;
    const float of_vectors = (float)(factor_to(VECTOR_SHARE * doubt, vector_sum) * of_new);
    const float of_popularity = (float)(POPULAR_SHARE * doubt * of_new);
    const float of_lists = (float)(factor_to(list_share, list_sum) * of_new);
    for (int64_t row = 0; row < shop->count; row++)
        scores[row] = scores[row] * of_vectors + shop->popularity[row] * of_popularity;
    for (int64_t i = 0; i < walk->count; i++) scores[walk->rows[i]] += listed[i] * of_lists;
    for (int64_t i = 0; !odds && i < session->n_seen; i++) scores[session->seen[i]] = 0;
    for (int64_t i = 0; odds && i < session->n_visits; i++) scores[session->visits[i].row] = odds[i] * (float)of_all;
}

/* Room for the lists of so many rows, and after the weights for as many spare floats. */
static walk new_walk(const shop *shop, int64_t lists, float **spare) {
    const size_t room = (size_t)(lists * MAX(shop->width, 1));
    int32_t *rows = malloc(room * (sizeof(int32_t) + 2 * sizeof(float)));
    if (!rows) return (walk){0};
    *spare = (float *)(rows + 2 * room);
    return (walk){rows, (float *)(rows + room), 0};
}

blend_status by_blend(const shop *shop, const session *session, float *odds, float *scores) {
    float *spare = NULL;
    walk walk = new_walk(shop, session->n_visits + EXPANDED, &spare);
    const blend_status status = walk.rows ? take_walk(shop, session, &walk, spare) : BLEND_NO_MEMORY;
    if (status == BLENDED) mix(shop, session, &walk, odds, spare, scores);
    free(walk.rows);
    return status;
}

/* Adds the log-noise, and returns the highest score. */
static float add_noise(const shop *shop, float *restrict scores) {
    enum { PARTS = 4 };
    vector tops[PARTS];
    FOR_EACH(i, PARTS) tops[i] = splat(-INFINITY);
    int64_t row = 0;
    for (; row + PARTS * LANES <= shop->count; row += PARTS * LANES) FOR_EACH(i, PARTS) {
            const vector sums = AT(scores + row + i * LANES) += AT(shop->log_noise + row + i * LANES);
            tops[i] = choose(sums > tops[i], sums, tops[i]);
        }
    float top = -INFINITY;
    for (; row < shop->count; row++) scores[row] += shop->log_noise[row], top = MAX(scores[row], top);
    FOR_EACH(i, PARTS * LANES) top = MAX(tops[i / LANES][i % LANES], top);
    return top;
}

blend_status complements(const shop *shop, int32_t row, bool blend, float *scores) {
    float *spare = NULL;
    walk walk = new_walk(shop, 1, &spare);
    if (!walk.rows) return BLEND_NO_MEMORY;
    const double share = blend ? VECTOR_SHARE * (1 - shop->trust[row]) : 1;
    const bool valid = !blend || step_from(shop, row, (float)(1 - share), &walk);
    scores[row] = -INFINITY;
    const float top = add_noise(shop, scores);
    const double vector_sum = shop->kernel->exponentiate(scores, shop->count, 1, isfinite(top) ? top : 0, NULL);
    double sum = vector_sum > NOTHING ? share : 0;
    for (int64_t i = 0; i < walk.count; i++) sum += walk.weights[i] *= shop->learned[walk.rows[i]] != 0;
    scale(scores, shop->count, factor_to(share, vector_sum) * factor_to(1, sum));
    for (int64_t i = 0; i < walk.count; i++) scores[walk.rows[i]] += walk.weights[i] * (float)factor_to(1, sum);
    free(walk.rows);
    return valid ? BLENDED : BLEND_BAD_LIST;
}
