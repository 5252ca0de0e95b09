#include "cli/verify/observation.h"

#include "cli/trace/playback.h"
#include "cli/verify/printed.h"

#include <errno.h>

enum {
    SPAN_LIMIT = 1000000
};

static void observed_line_clear(void *line)
{
    g_free(((struct observed_line *)line)->text);
}

static struct observation *observation_new(void)
{
    struct observation *run = g_new0(struct observation, 1);
    run->lines = g_array_new(FALSE, FALSE, sizeof(struct observed_line));
    g_array_set_clear_func(run->lines, observed_line_clear);
    return run;
}

struct observation *observation_of_output(const GPtrArray *lines)
{
    struct observation *run = observation_new();
    for (size_t i = 0; i < lines->len; i++) {
        struct observed_line line = {.text = g_strdup(lines->pdata[i])};
        g_array_append_val(run->lines, line);
    }
    return run;
}

static void note_flaw(struct observation *run, const char *flaw)
{
    if (!run->flaw)
        run->flaw = g_strdup(flaw);
}

struct lane {
    size_t open[UINT8_MAX + 1]; /* the index of its latest span at each depth */
    GHashTable *callbacks;      /* a JS callback's serial to the index of its span */
    uint64_t scheduled_ns;
};

struct reading {
    struct observation *run;
    GHashTable *lanes; /* by thread id */
    char *note;        /* the recorder's first */
};

static size_t innermost(const struct observation *run, const size_t *open, const struct span *inner,
                        enum span_type type)
{
    for (size_t depth = inner->depth; depth--;) {
        const struct span *outer = open[depth] == NO_SPAN ? NULL : observed_span_at(run, open[depth]);
        if (outer && outer->type == type)
            return open[depth];
    }
    return NO_SPAN;
}

static void add_line(struct observation *run, const struct lane *lane, const struct span *span)
{
    const size_t *open = lane->open;
    g_autoptr(GPtrArray) texts = printed_lines(span->text.bytes, span->text.size, true);
    if (!texts->len)
        return;
    struct observed_line line = {.text = g_strdup(texts->pdata[0]),
                                 .span = run->spans->len,
                                 .phase = innermost(run, open, span, SPAN_PHASE),
                                 .callback = innermost(run, open, span, SPAN_CALLBACK),
                                 .js_call = innermost(run, open, span, SPAN_JS_CALL),
                                 .scheduled_ns = lane->scheduled_ns};
    g_array_append_val(run->lines, line);
}

static struct lane *lane_of(struct reading *reading, uint32_t tid)
{
    struct lane *lane = g_hash_table_lookup(reading->lanes, GUINT_TO_POINTER(tid));
    if (!lane) {
        lane = g_new0(struct lane, 1);
        for (size_t depth = 0; depth < G_N_ELEMENTS(lane->open); depth++)
            lane->open[depth] = NO_SPAN;
        lane->callbacks = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(reading->lanes, GUINT_TO_POINTER(tid), lane);
    }
    return lane;
}

static void lane_free(void *lane)
{
    g_hash_table_unref(((struct lane *)lane)->callbacks);
    g_free(lane);
}

static bool opens_file(const struct span *work)
{
    return work->kind == CALLBACK_READ_FILE || work->kind == CALLBACK_WRITE_FILE ||
           g_str_equal(span_kind_name(work), "fs.open");
}

static void add_span(struct observation *run, struct lane *lane, const struct span *span)
{
    if (span->type == SPAN_OUTPUT)
        add_line(run, lane, span);
    else if (span->type == SPAN_WORK)
        run->missed_file |= span->work.error == -ENOENT && opens_file(span);
    else
        lane->open[span->depth] = run->spans->len;
    if (span->type == SPAN_JS_CALL && span->kind == JS_IMMEDIATE) {
        void *scheduler = g_hash_table_lookup(lane->callbacks, GUINT_TO_POINTER(span->js.scheduler_serial));
        lane->scheduled_ns = scheduler ? observed_span_at(run, GPOINTER_TO_SIZE(scheduler))->start_ns : 0;
    }
    if (span->js.serial)
        g_hash_table_insert(lane->callbacks, GUINT_TO_POINTER(span->js.serial),
                            GSIZE_TO_POINTER(run->spans->len));
    g_array_append_val(run->spans, *span);
}

static bool read_span(void *context, const struct span *span)
{
    struct reading *reading = context;
    struct observation *run = reading->run;
    if (span->type == SPAN_PROCESS && !run->pid) {
        run->pid = span->pid;
        run->has_js_detail = process_info_decode(span->text.bytes, span->text.size).has_js_detail;
    } else if (span->type == SPAN_NOTE && !reading->note) {
        reading->note = g_utf8_make_valid(span->text.bytes, span->text.size);
    } else if (span->type == SPAN_LOSS || run->spans->len == SPAN_LIMIT) {
        note_flaw(run,
                  span->type == SPAN_LOSS ? "the recording lost events" : "the run is too long to examine");
    } else if (span->type == SPAN_OUTPUT || (!span->is_helper && !span_has_text(span))) {
        add_span(run, lane_of(reading, span->tid), span);
    }
    return !run->flaw;
}

struct observation *observation_of_trace(const char *path)
{
    struct observation *run = observation_new();
    run->spans = g_array_new(FALSE, FALSE, sizeof(struct span));
    g_autoptr(GHashTable) lanes = g_hash_table_new_full(NULL, NULL, NULL, lane_free);
    struct reading reading = {run, lanes, NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(TraceReader) reader = trace_reader_open(path, NULL);
    if (reader &&
        !trace_play(reader, &(struct playback_options){.consume = read_span, .context = &reading}, &error))
        note_flaw(run, error->message);
    if (!run->spans->len)
        note_flaw(run,
                  reading.note ?: "this Node could not be traced; `uvtrace doctor --node PATH` says why");
    else if (reader && (reader->ending == ENDING_NONE || reader->ending == ENDING_SIZE_LIMIT))
        note_flaw(run, "the recording stopped before the example did");
    g_free(reading.note);
    return run;
}

void observation_free(struct observation *run)
{
    g_array_unref(run->lines);
    if (run->spans)
        g_array_unref(run->spans);
    g_free(run->flaw);
    g_free(run);
}

uint64_t observation_idle_ns(const struct observation *run, size_t first, size_t end)
{
    uint64_t idle_ns = 0;
    for (size_t i = first; i < end; i++)
        if (is_loop_span(run, observed_span_at(run, i), SPAN_WAIT) && observed_span_at(run, i)->depth == 1)
            idle_ns += observed_span_at(run, i)->dur_ns;
    return idle_ns;
}

size_t observation_find_line(const struct observation *run, const char *quoted, size_t from)
{
    g_autoptr(GPatternSpec) pattern = g_pattern_spec_new(quoted);
    while (from < run->lines->len && !g_pattern_spec_match_string(pattern, observed_line_at(run, from)->text))
        from++;
    return from;
}
