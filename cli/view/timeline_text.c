#include <inttypes.h>

#include "cli/base/clock.h"
#include "cli/base/text.h"
#include "cli/view/folding.h"
#include "cli/view/js_label.h"
#include "cli/view/js_outline.h"
#include "cli/view/span_label.h"
#include "cli/view/timeline.h"

enum {
    PLACE_WIDTH = 27,
    LABEL_WIDTH = 56,
    TOOK_WIDTH = 9,
    MOST_LANES = 256
};

/* A phase is worth a row of its own when this much of it is outside the rows that it holds. */
static constexpr uint64_t UNEXPLAINED_NS = 5 * NS_PER_MS;

/* A private loop that ends sooner is no spawnSync: Node is closing handles of its own, as in process.exit().
 */
static constexpr uint64_t CHORE_NS = 300 * NS_PER_US;

/* One thread. */
struct lane {
    uint32_t pid, tid;
    struct folding *folding;
    struct js_outline outline;
    int64_t last_iteration; /* of a row, shown or folded */
    struct span phase;
    uint64_t explained_ns;
};

struct page {
    const struct timeline_options *options;
    FILE *out;
    const struct palette *colors;
    uint64_t start_ns, rows;
    GHashTable *lanes, *processes; /* tid -> struct lane; pid -> struct process_info */
    struct lane *last_lane;
    uint32_t headed_tid;
    GString *line, *label;
    bool has_heading;
    struct span open_row; /* the row whose line is not ended yet, so that its output can go beside it */
    bool has_open_row;
};

static void end_row(struct page *page)
{
    if (page->line->len) {
        fwrite(page->line->str, 1, page->line->len, page->out);
        fputc('\n', page->out);
        page->rows++;
    }
    g_string_truncate(page->line, 0);
    page->has_open_row = false;
}

G_GNUC_PRINTF(4, 5)
static void put_remark(struct page *page, int indent, const char *color, const char *format, ...)
{
    end_row(page);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_printf(page->line, "%*s%s", indent, "", color);
    g_string_append_vprintf(page->line, format, arguments);
    g_string_append(page->line, page->colors->reset);
    va_end(arguments);
    end_row(page);
}

static const struct process_info *info_of(const struct page *page, uint32_t pid)
{
    static const struct process_info unknown;
    const struct process_info *info = g_hash_table_lookup(page->processes, GUINT_TO_POINTER(pid));
    return info ? info : &unknown;
}

/* Says whose rows follow, whenever that changes. */
static void put_heading(struct page *page, uint32_t pid, uint32_t tid)
{
    if (page->headed_tid == tid)
        return;
    page->headed_tid = tid;
    const struct process_info *info = info_of(page, pid);
    g_autofree char *node = version_text(info->node_version), *libuv = version_text(info->uv_version);
    g_autofree char *script = text_safe(info->script);
    g_autofree char *thread = tid == pid ? g_strdup("") : g_strdup_printf(" · thread %u", tid);
    if (page->has_heading) {
        put_remark(page, 0, page->colors->bold, "── pid %u%s%s%s", pid, *script ? " " : "", script, thread);
        return;
    }
    page->has_heading = true;
    put_remark(page, 0, page->colors->bold, "node %s%s · libuv %s · pid %u%s", info->node_version ? "v" : "",
               node, libuv, pid, thread);
    put_remark(page, 0, page->colors->dim, "%10s %6s  %-8s%-*s%*s  output", "ms", "iter", "phase",
               LABEL_WIDTH + 1, " callback", TOOK_WIDTH, "took");
}

static const char *color_of(const struct palette *colors, enum phase phase)
{
    const char *by_phase[PHASE_COUNT] = {[PHASE_MAIN] = colors->bold,     [PHASE_EXIT] = colors->bold,
                                         [PHASE_TIMERS] = colors->yellow, [PHASE_PENDING] = colors->magenta,
                                         [PHASE_POLL] = colors->cyan,     [PHASE_CHECK] = colors->green,
                                         [PHASE_CLOSE] = colors->blue};
    return by_phase[phase] ? by_phase[phase] : colors->dim;
}

static double ms_into_trace(const struct page *page, const struct span *span)
{
    return (double)(int64_t)(span->start_ns - page->start_ns) / NS_PER_MS;
}

static void start_row(struct page *page, const struct span *span)
{
    put_heading(page, span->pid, span->tid);
    end_row(page);
    const struct palette *colors = page->colors;
    char iteration[24] = "-";
    if (span->iteration >= 0)
        snprintf(iteration, sizeof iteration, "%" PRId64, span->iteration);
    const char *phase = phase_name(span->phase);
    g_string_printf(page->line, "%s%10.3f %6s%s  %s%-8s%s ", colors->dim, ms_into_trace(page, span),
                    iteration, colors->reset, color_of(colors, span->phase),
                    phase                     ? phase
                    : span->type == SPAN_WORK ? "pool"
                                              : "?",
                    colors->reset);
}

static void pad(GString *line, size_t used, size_t width)
{
    g_string_append_printf(line, "%*s", (int)(used < width ? width - used : 1), "");
}

static size_t indent_of(const struct page *page, const struct span *span)
{
    bool is_outer = page->options->shows_all || span->phase == PHASE_MAIN || span->phase == PHASE_EXIT;
    return span->depth ? 2 * (span->depth - !is_outer) : 0;
}

static void begin_label(struct page *page, const struct span *span)
{
    g_string_printf(page->label, "%*s", (int)indent_of(page, span), "");
}

static void make_label(struct page *page, const struct span *span)
{
    begin_label(page, span);
    if (span->type == SPAN_PHASE && span->phase == PHASE_MAIN && !span->js.site) {
        const char *script = span->tid == span->pid ? info_of(page, span->pid)->script : "worker start-up";
        text_append_safe(page->label, script, strlen(script));
    } else if (span_is_internal_js(span) && !page->options->filter.shows_internal) {
        g_string_append_printf(page->label, "%s  (internal)", span_short_label(span));
    } else {
        span_label(page->label, span);
    }
}

static void put_labelled(struct page *page, const struct span *span)
{
    const struct palette *colors = page->colors;
    start_row(page, span);
    bool is_quiet = span->type == SPAN_WAIT || span->type == SPAN_GC || span->type == SPAN_DRAIN ||
                    span_is_internal_js(span);
    g_string_append_printf(page->line, "%s%s%s",
                           span->type == SPAN_LOSS ? colors->red
                           : is_quiet              ? colors->dim
                                                   : "",
                           page->label->str, colors->reset);
    if (span->type == SPAN_WAIT && !span->unfinished)
        return;

    g_autofree char *took = g_strconcat(span->unfinished ? "≥" : "", text_duration(span->dur_ns).text, NULL);
    pad(page->line, text_width(page->label->str, page->label->len) + text_width(took, strlen(took)),
        LABEL_WIDTH + TOOK_WIDTH);
    bool is_slow = span->dur_ns >= 100 * NS_PER_MS && span->type != SPAN_WAIT && span->depth;
    g_string_append_printf(page->line, "%s%s%s", is_slow ? colors->red : "", took, colors->reset);
    page->open_row = *span;
    page->has_open_row = true;
}

static void put_span(struct page *page, const struct span *span)
{
    make_label(page, span);
    /* The function gets a row of its own where it would push the other columns aside. */
    if (span->type == SPAN_CALLBACK && span->js.site &&
        text_width(page->label->str, page->label->len) > LABEL_WIDTH) {
        struct span nameless = *span;
        nameless.js.site = NULL;
        make_label(page, &nameless);
        start_row(page, span);
        g_string_append(page->line, page->label->str);
        begin_label(page, span);
        g_string_append(page->label, "  ");
        js_label_site(page->label, span->js.site);
        js_label_scheduler(page->label, span);
    }
    put_labelled(page, span);
}

static void put_output(struct page *page, const struct span *span)
{
    const struct span *row = &page->open_row;
    if (!page->has_open_row || row->tid != span->tid || row->depth + 1 != span->depth ||
        row->iteration != span->iteration || row->phase != span->phase || span_end_ns(row) < span->start_ns) {
        start_row(page, span);
        pad(page->line, 0, LABEL_WIDTH + TOOK_WIDTH);
    }
    g_string_append_printf(page->line, "  %s", span->fd == 2 ? page->colors->red : page->colors->bold);
    text_append_safe(page->line, span->text.bytes, span->text.size);
    g_string_append(page->line, page->colors->reset);
    end_row(page);
}

static void end_fold(struct page *page, struct lane *lane, const struct span *next)
{
    struct span shown[MODEL_MAX_DEPTH];
    g_autoptr(GString) summary = g_string_new(NULL);
    size_t count = folding_end(lane->folding, next, summary, shown);
    if (summary->len) {
        put_heading(page, lane->pid, lane->tid);
        put_remark(page, PLACE_WIDTH + 1, page->colors->dim, "… %s", summary->str);
    }
    for (size_t i = 0; i < count; i++)
        put_span(page, &shown[i]);
}

static int by_tid(const void *left, const void *right)
{
    return (int)(((const struct lane *)left)->tid - ((const struct lane *)right)->tid);
}

static void review_phase(struct page *page, struct lane *lane)
{
    const struct span *phase = &lane->phase;
    if (phase->dur_ns < lane->explained_ns + UNEXPLAINED_NS || phase->iteration < 0)
        return;
    struct span rest = *phase;
    rest.dur_ns -= lane->explained_ns;
    end_fold(page, lane, NULL);
    g_string_assign(page->label, "outside any callback");
    put_labelled(page, &rest);
}

static void review_internal_js(struct page *page, struct lane *lane)
{
    struct js_outline *outline = &lane->outline;
    if (outline->internal_ns >= UNEXPLAINED_NS) {
        end_fold(page, lane, NULL);
        put_heading(page, lane->pid, lane->tid);
        put_remark(page, PLACE_WIDTH + 1, page->colors->dim,
                   "… %s in Node's own ticks and promises (%s; --internal shows them)",
                   text_duration(outline->internal_ns).text, text_count(outline->internal_count).text);
    }
    outline->internal_ns = outline->internal_count = 0;
}

static void end_lanes(struct page *page)
{
    g_autoptr(GList) lanes = g_list_sort(g_hash_table_get_values(page->lanes), by_tid);
    for (const GList *lane = lanes; lane; lane = lane->next) {
        review_internal_js(page, lane->data);
        review_phase(page, lane->data);
        end_fold(page, lane->data, NULL);
    }
    g_hash_table_remove_all(page->lanes);
    page->last_lane = NULL;
}

static void free_lane(void *lane)
{
    folding_free(((struct lane *)lane)->folding);
    g_free(lane);
}

static struct lane *lane_of(struct page *page, const struct span *span)
{
    if (page->last_lane && page->last_lane->tid == span->tid)
        return page->last_lane;
    struct lane *lane = g_hash_table_lookup(page->lanes, GUINT_TO_POINTER(span->tid));
    if (!lane) {
        if (g_hash_table_size(page->lanes) == MOST_LANES)
            end_lanes(page);
        lane = g_new(struct lane, 1);
        *lane = (struct lane){
            .pid = span->pid, .tid = span->tid, .folding = folding_new(), .last_iteration = UNKNOWN};
        g_hash_table_insert(page->lanes, GUINT_TO_POINTER(span->tid), lane);
    }
    return page->last_lane = lane;
}

static bool is_filtered(const struct page *page)
{
    return page->options->filter.min_ns || page->options->filter.phases;
}

static bool is_outlined(const struct page *page)
{
    return !page->options->shows_all && !page->options->filter.min_ns;
}

static bool gets_a_row(const struct page *page, const struct span *span)
{
    if (page->options->shows_all)
        return true;
    if (span->type == SPAN_WORK)
        return span->unfinished || page->options->filter.min_ns;
    if (span->type == SPAN_NESTED_LOOP)
        return span->dur_ns >= CHORE_NS || span->unfinished || !(span->kind & RUN_HELPER_LOOP) ||
               page->options->filter.shows_internal;
    if (span->type == SPAN_PHASE)
        return span->phase == PHASE_MAIN || span->phase == PHASE_EXIT || page->options->filter.phases;
    return true;
}

static void track_phase(struct page *page, struct lane *lane, const struct span *span)
{
    if (page->options->shows_all || page->options->filter.phases || page->options->filter.from_ns ||
        page->options->filter.to_ns || page->options->filter.min_ns)
        return;
    if (span->type == SPAN_PHASE) {
        review_phase(page, lane);
        lane->phase = *span;
        lane->explained_ns = 0;
    } else if (span->depth == 1) {
        lane->explained_ns += span->dur_ns;
    }
}

static void put_in_lane(struct page *page, const struct span *played)
{
    struct lane *lane = lane_of(page, played);
    track_phase(page, lane, played);
    struct span row = *played, *span = &row;
    if ((is_outlined(page) &&
         !js_outline_place(&lane->outline, span, page->options->filter.shows_internal)) ||
        !gets_a_row(page, span))
        return;
    review_internal_js(page, lane);
    int64_t empty =
        lane->last_iteration < 0 || is_filtered(page) ? 0 : span->iteration - lane->last_iteration - 1;
    if (span->iteration >= 0 || span->type == SPAN_LOSS)
        lane->last_iteration = span->type == SPAN_LOSS ? UNKNOWN : span->iteration;
    bool may_fold = is_outlined(page) && span->type != SPAN_OUTPUT && span->type != SPAN_LOSS;
    if (may_fold && folding_absorbs(lane->folding, span))
        return;
    end_fold(page, lane, span);
    if (empty > 1) {
        put_heading(page, span->pid, span->tid);
        put_remark(page, PLACE_WIDTH + 1, page->colors->dim, "… %s empty iterations", text_count(empty).text);
    }
    if (span->type == SPAN_OUTPUT)
        put_output(page, span);
    else
        put_span(page, span);
}

static bool is_full(const struct page *page)
{
    return page->options->most_rows && page->rows >= page->options->most_rows;
}

static bool on_span(void *context, const struct span *span)
{
    struct page *page = context;
    if (span->type == SPAN_PROCESS) {
        struct process_info info = process_info_decode(span->text.bytes, span->text.size);
        g_hash_table_insert(page->processes, GUINT_TO_POINTER(span->pid), g_memdup2(&info, sizeof info));
    } else if (span_is_about_process(span)) {
        g_autofree char *raw = g_strndup(span->text.bytes, span->text.size), *text = text_safe(raw);
        put_remark(page, 0, page->colors->yellow, "%10.3f  %s: pid %u: %s", ms_into_trace(page, span),
                   span_type_name(span->type), span->pid, text);
    } else {
        put_in_lane(page, span);
    }
    return !ferror(page->out) && !is_full(page);
}

static void put_footer(struct page *page, const struct trace_reader *reader)
{
    if (is_full(page))
        put_remark(page, PLACE_WIDTH + 1, page->colors->dim, "… and more");
    else
        end_lanes(page);
    if (!page->has_heading)
        put_remark(page, 0, "", "Nothing to show: the trace lasts %s, and nothing in it passes the filters.",
                   text_duration(reader->end_ns - reader->header.start_ns).text);
    if (reader->lost_events)
        put_remark(page, 0, page->colors->red, "%s events were lost.", text_count(reader->lost_events).text);
    const char *cut_short = trace_cut_short_reason(reader->ending);
    if (cut_short)
        put_remark(page, 0, page->colors->yellow, "The trace is cut short: %s.", cut_short);
    end_row(page);
}

bool timeline_write_text(struct trace_reader *reader, const struct timeline_options *options, FILE *out,
                         GError **error)
{
    g_autoptr(GHashTable) lanes = g_hash_table_new_full(NULL, NULL, NULL, free_lane);
    g_autoptr(GHashTable) processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) label = g_string_new(NULL);
    struct page page = {.options = options,
                        .out = out,
                        .colors = palette_for(out),
                        .start_ns = reader->header.start_ns,
                        .lanes = lanes,
                        .processes = processes,
                        .line = line,
                        .label = label};
    struct span_filter filter = options->filter;
    filter.passes_internal_js = is_outlined(&page);
    bool is_sound = play_filtered(reader, &filter, on_span, &page, out, error);
    if (is_sound)
        put_footer(&page, reader);
    end_row(&page);
    return is_sound;
}
