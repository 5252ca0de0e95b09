#include "cli/cmd/watcher.h"

#include "cli/base/clock.h"
#include "cli/diagnose/diagnosis.h"
#include "cli/record/recent_chunks.h"

enum {
    PROCESS_MEMORY = 16 << 20, /* about two seconds of the hottest loop, and a finding may take one to come */
    ALL_MEMORY = 32 << 20,
    RESAVE_FACTOR = 4,
    BYTES_PER_EVENT = 32, /* generous, so that a trace is made of several chunks */
    USUAL_TRACE = 1 << 20,
};

static constexpr uint64_t BEFORE_NS = NS_PER_S;
static constexpr uint64_t AFTER_NS = NS_PER_S;
static constexpr uint64_t KEPT_NS = 5 * NS_PER_S;
static constexpr uint64_t LOOK_PERIOD_NS = 200 * NS_PER_MS;
static constexpr uint64_t FIRST_SAVE_NS = NS_PER_S;

/* Trouble that is still going on is saved now and then, as its end may never come. */
struct draft {
    char *name; /* NULL until it has been saved */
    uint64_t start_ns, next_length_ns, seen_ns;
};

struct watched {
    struct recent_chunks *recent;
    GHashTable *drafts;   /* tid -> struct draft */
    uint64_t last_end_ns; /* of a finding */
    uint64_t ended_ns;
    bool is_exiting;
};

struct watcher {
    struct recorder_part part;
    struct model *model;
    struct diagnosis *diagnosis;
    struct trace_folder *folder;
    uint64_t largest_trace;
    uint32_t threshold_ms;
    GHashTable *processes; /* pid -> struct watched */
    GPtrArray *found;      /* not yet saved: they come while the model is in the middle of an event */
    struct watched *latest;
    uint32_t latest_pid;
    uint64_t now_ns, next_look_ns;
};

static void free_draft(void *draft)
{
    g_free(((struct draft *)draft)->name);
    g_free(draft);
}

static void free_watched(void *data)
{
    struct watched *watched = data;
    recent_chunks_free(watched->recent);
    g_hash_table_unref(watched->drafts);
    g_free(watched);
}

static struct watched *watched_of(struct watcher *watcher, uint32_t pid)
{
    struct watched *watched = g_hash_table_lookup(watcher->processes, GUINT_TO_POINTER(pid));
    if (!watched) {
        uint64_t largest = watcher->largest_trace;
        watched = g_new0(struct watched, 1);
        watched->recent =
            recent_chunks_new(watcher->model, pid, largest < USUAL_TRACE ? largest / BYTES_PER_EVENT + 1 : 0);
        watched->drafts = g_hash_table_new_full(NULL, NULL, NULL, free_draft);
        g_hash_table_insert(watcher->processes, GUINT_TO_POINTER(pid), watched);
    }
    return watched;
}

static void on_event(struct recorder_part *part, const struct event *event)
{
    struct watcher *watcher = (struct watcher *)part;
    if (G_UNLIKELY(!watcher->latest || event->pid != watcher->latest_pid))
        watcher->latest = watched_of(watcher, watcher->latest_pid = event->pid);
    struct watched *watched = watcher->latest;
    recent_chunks_add(watched->recent, event);
    if (G_UNLIKELY(event->type == EVENT_PROCESS_END))
        watched->ended_ns = event->time_ns;
    else if (G_UNLIKELY(event->type == EVENT_PROCESS))
        watched->ended_ns = watched->is_exiting = 0;
    else if (G_UNLIKELY(event->type == EVENT_EXITING))
        watched->is_exiting = true;
}

static char *describe(const struct finding *finding)
{
    g_autofree char *headline = finding_headline(finding);
    g_autofree char *culprit = finding->culprit ? frame_text(finding->culprit) : NULL;
    return g_strdup_printf("pid %u: %s%s%s", finding->pid, headline, culprit ? ", in " : "",
                           culprit ? culprit : "");
}

static void cut(const struct watcher *watcher, const struct watched *watched)
{
    recent_chunks_cut(watched->recent, watched->ended_ns ? watched->ended_ns : watcher->now_ns);
}

/* Takes over `replaced`, and returns the name of the new trace. */
static char *save(struct watcher *watcher, struct watched *watched, const struct finding *finding,
                  char *replaced)
{
    bool was_killed = finding->unfinished && watched->ended_ns && !watched->is_exiting;
    struct trace_window window = {
        .start_ns = finding->start_ns,
        .end_ns = finding->unfinished ? watcher->now_ns : finding->start_ns + finding->dur_ns,
        /* The finding before this one has a trace of its own. */
        .before_ns = MIN(BEFORE_NS, finding->start_ns - MIN(finding->start_ns, watched->last_end_ns)),
        .after_ns = AFTER_NS,
        .most_bytes = watcher->largest_trace,
        .threshold_ms = watcher->threshold_ms,
        .ending = was_killed ? ENDING_TARGET_KILLED : ENDING_COMPLETE};
    int64_t unix_ns = (int64_t)(clock_ns(CLOCK_REALTIME) - monotonic_ns() + finding->start_ns);
    char *name = trace_folder_name(unix_ns, finding->pid, finding->tid, cause_name(finding->cause));
    cut(watcher, watched);
    trace_folder_save(watcher->folder,
                      &(struct trace_to_save){g_strdup(name), replaced, describe(finding),
                                              recent_chunks_trace(watched->recent, &window)});
    return name;
}

static bool is_draft_of(const struct draft *draft, const struct finding *finding)
{
    return draft && draft->start_ns == finding->start_ns;
}

static void on_found(void *watcher, struct finding *finding)
{
    g_ptr_array_add(((struct watcher *)watcher)->found, finding);
}

static void save_finished(struct watcher *watcher, const struct finding *finding)
{
    struct watched *watched = watched_of(watcher, finding->pid);
    struct draft *draft = g_hash_table_lookup(watched->drafts, GUINT_TO_POINTER(finding->tid));
    g_free(
        save(watcher, watched, finding, is_draft_of(draft, finding) ? g_steal_pointer(&draft->name) : NULL));
    watched->last_end_ns = MAX(watched->last_end_ns, finding->start_ns + finding->dur_ns);
}

static void save_all_found(struct watcher *watcher)
{
    for (guint i = 0; i < watcher->found->len; i++)
        save_finished(watcher, watcher->found->pdata[i]);
    g_ptr_array_set_size(watcher->found, 0);
}

static void look_at_loop(struct watcher *watcher, const struct loop_stats *loop)
{
    g_autoptr(Finding) finding = diagnosis_ongoing(watcher->diagnosis, loop, watcher->now_ns);
    if (!finding)
        return;
    struct watched *watched = watched_of(watcher, loop->pid);
    struct draft *draft = g_hash_table_lookup(watched->drafts, GUINT_TO_POINTER(loop->tid));
    if (!is_draft_of(draft, finding)) {
        draft = g_memdup2(&(struct draft){.start_ns = finding->start_ns, .next_length_ns = FIRST_SAVE_NS},
                          sizeof *draft);
        g_hash_table_insert(watched->drafts, GUINT_TO_POINTER(loop->tid), draft);
    }
    draft->seen_ns = watcher->now_ns;
    if (finding->dur_ns < draft->next_length_ns)
        return;
    draft->next_length_ns = finding->dur_ns * RESAVE_FACTOR;
    draft->name = save(watcher, watched, finding, draft->name);
}

/* From when the chunks of a process are still wanted. */
static uint64_t wanted_since(struct watched *watched, uint64_t now_ns)
{
    uint64_t recent_ns = now_ns - MIN(now_ns, KEPT_NS), since_ns = recent_ns;
    GHashTableIter drafts;
    g_hash_table_iter_init(&drafts, watched->drafts);
    for (const struct draft *draft; g_hash_table_iter_next(&drafts, NULL, (void **)&draft);) {
        if (draft->seen_ns < recent_ns)
            g_hash_table_iter_remove(&drafts);
        else
            since_ns = MIN(since_ns, draft->start_ns - MIN(draft->start_ns, BEFORE_NS));
    }
    return since_ns;
}

static void trim(struct watcher *watcher)
{
    size_t total = 0, most_bytes = PROCESS_MEMORY;
    /* The busiest give way first. */
    for (bool fits = false; !fits; fits = total <= ALL_MEMORY, most_bytes = most_bytes / 4 * 3) {
        total = 0;
        GHashTableIter processes;
        g_hash_table_iter_init(&processes, watcher->processes);
        for (struct watched *watched; g_hash_table_iter_next(&processes, NULL, (void **)&watched);) {
            recent_chunks_trim(watched->recent, watcher->now_ns, wanted_since(watched, watcher->now_ns),
                               most_bytes);
            total += recent_chunks_size(watched->recent);
            if (watched->ended_ns && watched->ended_ns + KEPT_NS < watcher->now_ns)
                g_hash_table_iter_remove(&processes);
        }
    }
    watcher->latest = NULL;
}

static void on_cycle(struct recorder_part *part, uint64_t horizon_ns)
{
    struct watcher *watcher = (struct watcher *)part;
    watcher->now_ns = horizon_ns;
    diagnosis_advance(watcher->diagnosis, horizon_ns);
    save_all_found(watcher);
    if (horizon_ns < watcher->next_look_ns)
        return;
    watcher->next_look_ns = horizon_ns + LOOK_PERIOD_NS;
    const GPtrArray *loops = diagnosis_loops(watcher->diagnosis);
    for (guint i = 0; i < loops->len; i++)
        look_at_loop(watcher, loops->pdata[i]);
    trim(watcher);
}

static void on_stopped(struct recorder_part *part, enum trace_ending, uint64_t end_ns)
{
    struct watcher *watcher = (struct watcher *)part;
    watcher->now_ns = end_ns;
    /* While the model still knows what is open. */
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, watcher->processes);
    for (const struct watched *watched; g_hash_table_iter_next(&processes, NULL, (void **)&watched);)
        cut(watcher, watched);
    model_finish(watcher->model, end_ns);
    save_all_found(watcher);
    /* Now, while a second Ctrl-C cannot cut the writing short. */
    trace_folder_flush(watcher->folder);
}

static void free_watcher(struct recorder_part *part)
{
    struct watcher *watcher = (struct watcher *)part;
    diagnosis_free(watcher->diagnosis);
    g_ptr_array_unref(watcher->found);
    g_hash_table_unref(watcher->processes);
    g_free(watcher);
}

void watcher_add(struct session *session, struct trace_folder *folder, uint64_t largest_trace)
{
    struct watcher *watcher = g_new(struct watcher, 1);
    *watcher = (struct watcher){
        .part = {.event = on_event, .cycle = on_cycle, .stopped = on_stopped, .free = free_watcher},
        .model = recorder_model(session->recorder),
        .found = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free),
        .folder = folder,
        .largest_trace = largest_trace,
        .threshold_ms = session->options.threshold_ms,
        .processes = g_hash_table_new_full(NULL, NULL, NULL, free_watched)};
    watcher->diagnosis =
        diagnosis_new(watcher->model, &(struct diagnosis_options){.threshold_ms = watcher->threshold_ms,
                                                                  .source_maps = session->options.source_maps,
                                                                  .context = watcher,
                                                                  .found = on_found});
    recorder_add(session->recorder, &watcher->part);
}
