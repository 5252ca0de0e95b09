#include "cli/diagnose/finding.h"

#include <inttypes.h>

#include "cli/base/text.h"

struct finding *finding_new(void)
{
    struct finding *finding = g_new0(struct finding, 1);
    finding->victims = g_array_new(FALSE, FALSE, sizeof(struct victim));
    finding->times = g_array_new(FALSE, FALSE, sizeof(struct occurrence));
    finding->count = 1;
    return finding;
}

void finding_free(struct finding *finding)
{
    if (!finding)
        return;
    g_free(finding->what);
    g_free(finding->evidence);
    g_free(finding->no_culprit);
    stack_sample_free(finding->stack);
    g_array_unref(finding->victims);
    g_array_unref(finding->times);
    g_free(finding);
}

void finding_set_time(struct finding *finding, uint64_t start_ns, uint64_t end_ns)
{
    finding->start_ns = start_ns;
    finding->total_ns = finding->dur_ns = end_ns > start_ns ? end_ns - start_ns : 0;
    g_array_append_vals(finding->times, &(struct occurrence){start_ns, finding->dur_ns}, 1);
}

/* What was measured comes before what is only known not to have waited longer. */
static int by_wait(const void *left_victim, const void *right_victim)
{
    const struct victim *left = left_victim, *right = right_victim;
    if ((left->bound == BOUND_AT_MOST) != (right->bound == BOUND_AT_MOST))
        return left->bound == BOUND_AT_MOST ? 1 : -1;
    return (left->waited_ns < right->waited_ns) - (left->waited_ns > right->waited_ns);
}

void finding_add_victim(struct finding *finding, const struct victim *victim)
{
    g_array_append_vals(finding->victims, victim, 1);
    g_array_sort(finding->victims, by_wait);
    if (finding->victims->len <= FINDING_MOST_VICTIMS)
        return;
    /* Sockets come in thousands, and must not push out the one timer. */
    guint last = FINDING_MOST_VICTIMS;
    while (last && g_array_index(finding->victims, struct victim, last).kind != VICTIM_SOCKET)
        last--;
    last = last ? last : FINDING_MOST_VICTIMS;
    finding->more_victims += g_array_index(finding->victims, struct victim, last).count;
    g_array_remove_index(finding->victims, last);
}

bool frames_share_function(const struct stack_frame *left, const struct stack_frame *right)
{
    return left->name_line == right->name_line && left->name_column == right->name_column &&
           g_strcmp0(left->at.function, right->at.function) == 0 &&
           g_strcmp0(left->at.file, right->at.file) == 0;
}

bool findings_share_fault(const struct finding *left, const struct finding *right)
{
    return left->cause == right->cause && strcmp(left->what, right->what) == 0 &&
           strcmp(left->advice, right->advice) == 0 &&
           (left->culprit && right->culprit ? frames_share_function(left->culprit, right->culprit)
                                            : left->culprit == right->culprit);
}

GPtrArray *finding_frames(const struct finding *finding)
{
    GPtrArray *frames = g_ptr_array_new();
    guint count = finding->stack ? finding->stack->frames->len : 0;
    guint outermost = count;
    for (guint i = 0; i < count; i++)
        outermost = stack_sample_frame(finding->stack, i)->kind == FRAME_JS ? i : outermost;
    /* Further out, there is only V8's way into the JS. */
    for (guint i = 0; i < count && i <= outermost; i++) {
        struct stack_frame *frame = stack_sample_frame(finding->stack, i);
        if (frame->kind != FRAME_NATIVE || frame == finding->under || outermost == count)
            g_ptr_array_add(frames, frame);
    }
    return frames;
}

const char *cause_name(enum cause cause)
{
    static const char *const names[CAUSE_COUNT] = {
        [CAUSE_UNKNOWN] = "unknown",
        [CAUSE_BLOCKING_JS] = "blocking-js",
        [CAUSE_REGEXP] = "regexp",
        [CAUSE_SYNC_CALL] = "sync-call",
        [CAUSE_BLOCKING_WRITE] = "blocking-write",
        [CAUSE_GC] = "gc",
        [CAUSE_NEXTTICK_STARVATION] = "nexttick-starvation",
        [CAUSE_MICROTASK_STARVATION] = "microtask-starvation",
        [CAUSE_CALLBACK_FLOOD] = "callback-flood",
        [CAUSE_THREADPOOL_SATURATION] = "threadpool-saturation",
        [CAUSE_BUSY_LOOP] = "busy-loop",
        [CAUSE_OFF_CPU] = "off-cpu",
    };
    return names[cause];
}

const char *victim_kind_name(enum victim_kind kind)
{
    return (const char *[]){"socket", "timer", "work", "message"}[kind];
}

char *finding_headline(const struct finding *finding)
{
    const char *harm = finding->cause == CAUSE_THREADPOOL_SATURATION ? "Thread pool held"
                       : finding->cause == CAUSE_BUSY_LOOP           ? "A core wasted"
                                                                     : "I/O starved";
    return g_strdup_printf("%s for %s%s by %s", harm,
                           finding->unfinished || finding->began_earlier ? "at least " : "",
                           text_duration(finding->dur_ns).text, finding->what);
}

/* A package's file keeps its path inside node_modules, since its own name is so often index.js. */
static const char *short_path(const char *file)
{
    const char *package = g_strrstr(file, "node_modules/"), *slash = strrchr(file, '/');
    return package                                     ? package + strlen("node_modules/")
           : slash && !g_str_has_prefix(file, "node:") ? slash + 1
                                                       : file;
}

char *builtin_js_name(const char *name)
{
    static const char *const objects[] = {"Json",   "Atomics", "RegExp", "String", "Array", "TypedArray",
                                          "Object", "BigInt",  "Date",   "Map",    "Set"};
    for (size_t i = 0; name && i < G_N_ELEMENTS(objects); i++) {
        if (!g_str_has_prefix(name, objects[i]))
            continue;
        const char *member = name + strlen(objects[i]);
        bool is_method = g_str_has_prefix(member, "Prototype");
        member += is_method ? strlen("Prototype") : 0;
        /* V8 has many helpers with names like these; only the first two objects have none. */
        if (g_ascii_isupper(*member) && (is_method || i < 2))
            return g_strdup_printf("%s.%s%c%s", i ? objects[i] : "JSON", is_method ? "prototype." : "",
                                   g_ascii_tolower(*member), member + 1);
    }
    return NULL;
}

char *frame_text(const struct stack_frame *frame)
{
    const struct source_location *at = &frame->at;
    g_autofree char *builtin = frame->kind == FRAME_BUILTIN ? builtin_js_name(at->function) : NULL;
    GString *text = g_string_new(builtin                       ? builtin
                                 : at->function                ? at->function
                                 : frame->kind == FRAME_REGEXP ? "(regular expression)"
                                 : frame->kind == FRAME_JS     ? "(anonymous)"
                                                               : "(no name)");
    if (at->file)
        g_string_append_printf(text, "  %s", short_path(at->file));
    if (at->file && at->line)
        g_string_append_printf(text, ":%" PRIu64, at->line);
    return g_string_free(text, FALSE);
}

char *victim_text(const struct victim *victim)
{
    g_autofree char *wait = g_strconcat((const char *[]){"", "at least ", "at most "}[victim->bound],
                                        text_duration(victim->waited_ns).text, NULL);
    g_autofree char *others = victim->count > 1
                                  ? g_strdup_printf(" (the longest of %s)", text_count(victim->count).text)
                                  : g_strdup("");
    return g_strdup_printf(victim->kind == VICTIM_TIMER ? "%s, %s late%s" : "%s, for %s%s", victim->detail,
                           wait, others);
}
