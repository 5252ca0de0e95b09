#include "cli/view/folding.h"

#include "cli/base/clock.h"
#include "cli/base/text.h"
#include "cli/view/js_label.h"
#include "cli/view/span_label.h"

enum {
    STREAK_ROWS = 10, /* over at least STREAK_ITERATIONS; LONG_STREAK_ROWS will do in any number */
    STREAK_ITERATIONS = 3,
    LONG_STREAK_ROWS = 40,
    FEW_ROWS = 4, /* are shown after all, since a summary would say less */
    OUTLIER_FACTOR = 3,
    MOST_LABELS = 32,
    LABELS_SHOWN = 5,
    MOST_SHAPES = 4096,
};

static constexpr uint64_t NOTABLE_NS = 2 * NS_PER_MS;
static constexpr uint64_t ALWAYS_SHOWN_NS = 50 * NS_PER_MS;

struct tally {
    const char *label;
    const struct js_site *site;
    uint64_t count;
};

struct folding {
    GHashTable *longest; /* a row's shape -> the longest that one was shown to take, plus 1 */
    uint64_t streak;
    int64_t streak_iteration;

    uint64_t rows, start_ns, end_ns;
    int64_t first_iteration, last_iteration;
    struct tally tallies[MOST_LABELS];
    struct span first[FEW_ROWS];
    struct span latest[MODEL_MAX_DEPTH + 1]; /* the last folded span at each depth */
    uint32_t folded_depths;
};

struct folding *folding_new(void)
{
    struct folding *folding = g_new0(struct folding, 1);
    folding->longest = g_hash_table_new(NULL, NULL);
    return folding;
}

void folding_free(struct folding *folding)
{
    g_hash_table_unref(folding->longest);
    g_free(folding);
}

static void *shape_of(const struct span *span)
{
    /* A collection falls wherever it likes, and is the same thing everywhere. */
    uint64_t phase = span->type == SPAN_GC ? 0 : span->phase;
    uint64_t kind = span->type == SPAN_PHASE ? 0 : span->kind;
    uint64_t site = js_site_is_own(span->js.site) ? span->js.site->event.value : 0;
    return GSIZE_TO_POINTER(span->type | phase << 8 | kind << 16 | site << 24);
}

static struct tally *tally_for(struct folding *folding, const struct span *span)
{
    const char *label = span_short_label(span);
    const struct js_site *site = js_site_is_own(span->js.site) ? span->js.site : NULL;
    struct tally *tally = folding->tallies, *rest = tally + MOST_LABELS - 1;
    while (tally < rest && tally->label && (tally->label != label || tally->site != site))
        tally++;
    tally->label = tally == rest ? "other" : label;
    tally->site = tally == rest ? NULL : site;
    return tally;
}

static void absorb(struct folding *folding, const struct span *span)
{
    if (folding->rows < FEW_ROWS)
        folding->first[folding->rows] = *span;
    if (!folding->rows++) {
        folding->start_ns = folding->end_ns = span->start_ns;
        folding->first_iteration = span->iteration;
    }
    folding->end_ns = MAX(folding->end_ns, span_end_ns(span));
    folding->last_iteration = span->iteration;
    tally_for(folding, span)->count++;
    folding->latest[span->depth] = *span;
    folding->folded_depths = (folding->folded_depths & ((1U << span->depth) - 1)) | 1U << span->depth;
}

bool folding_absorbs(struct folding *folding, const struct span *span)
{
    uint64_t longest = GPOINTER_TO_SIZE(g_hash_table_lookup(folding->longest, shape_of(span)));
    bool is_notable = span->unfinished ||
                      (span->dur_ns > NOTABLE_NS && span->dur_ns > OUTLIER_FACTOR * longest) ||
                      (span->dur_ns > ALWAYS_SHOWN_NS && span->type != SPAN_WAIT);
    bool is_on_streak =
        folding->streak >= LONG_STREAK_ROWS ||
        (folding->streak >= STREAK_ROWS && span->iteration - folding->streak_iteration >= STREAK_ITERATIONS);
    if (longest && !is_notable && is_on_streak) {
        absorb(folding, span);
        return true;
    }
    if (!longest && !is_on_streak)
        folding->streak = 0;
    else if (!folding->streak++)
        folding->streak_iteration = span->iteration;
    if (span->dur_ns >= longest && g_hash_table_size(folding->longest) < MOST_SHAPES)
        g_hash_table_insert(folding->longest, shape_of(span), GSIZE_TO_POINTER(span->dur_ns + 1));
    return false;
}

static int most_first(const void *left_tally, const void *right_tally)
{
    const struct tally *left = left_tally, *right = right_tally;
    return (left->count < right->count) - (left->count > right->count);
}

static void summarize(struct folding *folding, GString *summary)
{
    int64_t iterations =
        folding->first_iteration < 0 ? 0 : folding->last_iteration - folding->first_iteration + 1;
    if (iterations > 1)
        g_string_printf(summary, "%s like iterations", text_count(iterations).text);
    else
        g_string_assign(summary, "more of the same");
    g_string_append_printf(summary, " in %s:", text_duration(folding->end_ns - folding->start_ns).text);
    qsort(folding->tallies, MOST_LABELS, sizeof *folding->tallies, most_first);
    uint64_t rest = folding->rows;
    for (size_t i = 0; i < LABELS_SHOWN && folding->tallies[i].count; rest -= folding->tallies[i++].count) {
        g_string_append_printf(summary, "%s %s %s", i ? "," : "", text_count(folding->tallies[i].count).text,
                               folding->tallies[i].label);
        if (folding->tallies[i].site) {
            g_string_append_c(summary, ' ');
            js_label_name(summary, folding->tallies[i].site);
        }
    }
    if (rest)
        g_string_append_printf(summary, ", %s others", text_count(rest).text);
}

static size_t unfold_first(struct folding *folding, struct span *shown)
{
    size_t count = folding->rows;
    memcpy(shown, folding->first, count * sizeof *shown);
    folding->rows = 0;
    return count;
}

static size_t unfold_around(struct folding *folding, const struct span *next, struct span *shown)
{
    size_t count = 0;
    for (uint32_t depth = 0; next && depth < next->depth; depth++) {
        const struct span *span = &folding->latest[depth];
        if (folding->folded_depths >> depth & 1 && span_end_ns(span) >= next->start_ns &&
            span->iteration == next->iteration && span->phase == next->phase) {
            shown[count++] = *span;
            tally_for(folding, span)->count--;
            folding->rows--;
        }
    }
    return count;
}

size_t folding_end(struct folding *folding, const struct span *next, GString *summary,
                   struct span shown[MODEL_MAX_DEPTH])
{
    size_t count =
        folding->rows <= FEW_ROWS ? unfold_first(folding, shown) : unfold_around(folding, next, shown);
    g_string_truncate(summary, 0);
    if (folding->rows)
        summarize(folding, summary);
    folding->rows = 0;
    folding->folded_depths = 0;
    memset(folding->tallies, 0, sizeof folding->tallies);
    /* Rows that print are the ones that people read; what lies between them stays too. */
    if (next && next->type == SPAN_OUTPUT)
        folding->streak = 0;
    return count;
}
