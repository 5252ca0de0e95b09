/* Gives each piece of evidence to the stall, spin or jam that it is about, and hands those over in time. */
#include "cli/diagnose/diagnosis.h"

#include "cli/base/clock.h"
#include "cli/diagnose/internal.h"
#include "cli/diagnose/summary.h"
#include "cli/model/observations.h"

enum {
    MOST_SETTLING = 32, /* stalls of one loop that wait for late evidence */
};

static constexpr uint64_t SETTLE_NS = NS_PER_S;
/* Long enough for a timer that Node has set to 1 ms to come due. */
static constexpr uint64_t AFTERMATH_NS = 3 * NS_PER_MS;

void diagnosis_label(struct finding *finding, const struct loop_stats *stats)
{
    finding->pid = stats->pid;
    finding->tid = finding->tid ? finding->tid : stats->tid;
    finding->info = stats->info;
}

static void hand_over(const struct diagnosis *diagnosis, const struct loop *loop, struct finding *finding,
                      bool is_excused)
{
    if (!finding)
        return;
    diagnosis_label(finding, &loop->metered->stats);
    void (*take)(void *, struct finding *) =
        is_excused ? diagnosis->options.excused : diagnosis->options.found;
    if (take)
        take(diagnosis->options.context, finding);
    else
        finding_free(finding);
}

static void update_watch(struct loop *loop)
{
    const struct stall *last = g_queue_peek_tail(&loop->settling);
    loop->metered->is_watched = loop->open || (last && !last->is_aftermath_over);
}

static void settle_oldest(struct diagnosis *diagnosis, struct loop *loop)
{
    struct stall *stall = g_queue_pop_head(&loop->settling);
    bool is_excused;
    struct finding *finding =
        stall_explain(stall, &loop->metered->stats, diagnosis->threshold_ns, &is_excused);
    hand_over(diagnosis, loop, finding, is_excused);
    stall_free(stall);
    update_watch(loop);
}

static void settle_spin(struct diagnosis *diagnosis, struct loop *loop, bool unfinished)
{
    struct finding *finding = spin_explain(&loop->spin, diagnosis->threshold_ns);
    if (finding)
        finding->unfinished = unfinished;
    hand_over(diagnosis, loop, finding, false);
    spin_clear(&loop->spin);
}

static void advance_loop(struct diagnosis *diagnosis, struct loop *loop, uint64_t now_ns)
{
    for (const struct stall *stall;
         (stall = g_queue_peek_head(&loop->settling)) && time_since(stall->end_ns, now_ns) >= SETTLE_NS;)
        settle_oldest(diagnosis, loop);
    if (time_since(loop->spin.end_ns, now_ns) >= SETTLE_NS)
        settle_spin(diagnosis, loop, false);
    const struct model_thread *thread = loop->metered->thread;
    if (loop->process->pool && thread)
        hand_over(diagnosis, loop, pool_history_settle(loop->process->pool, thread->process, now_ns, false),
                  false);
}

void diagnosis_advance(struct diagnosis *diagnosis, uint64_t now_ns)
{
    for (guint i = 0; i < diagnosis->meter->loops->len; i++)
        advance_loop(diagnosis, ((struct metered_loop *)diagnosis->meter->loops->pdata[i])->owner, now_ns);
}

static bool has_served(const struct loop *loop)
{
    static const uint8_t kinds[] = {CALLBACK_TIMER_BATCH, CALLBACK_TCP_READ, CALLBACK_UDP_READ,
                                    CALLBACK_ACCEPT};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (loop->metered->stats.callbacks[kinds[i]])
            return true;
    return !loop->was_seen_starting;
}

static struct stall *open_stall(struct loop *loop, const struct stretch *stretch)
{
    if (!loop->open) {
        loop->open = g_new(struct stall, 1);
        *loop->open = (struct stall){.end_ns = UINT64_MAX, .has_served = has_served(loop)};
        loop->open->has_accepted =
            !loop->was_seen_starting || loop->metered->stats.callbacks[CALLBACK_ACCEPT];
        update_watch(loop);
    }
    loop->open->stretch = *stretch;
    return loop->open;
}

static void close_stall(struct diagnosis *diagnosis, struct loop *loop, uint64_t end_ns, bool unfinished)
{
    struct stall *stall = g_steal_pointer(&loop->open);
    stall->end_ns = end_ns;
    stall->unfinished = unfinished;
    stall->last_iteration = loop->metered->stats.totals.iterations;
    if (time_since(stall->stretch.start_ns, end_ns) >= diagnosis->threshold_ns)
        g_queue_push_tail(&loop->settling, stall);
    else
        stall_free(stall);
    if (loop->settling.length > MOST_SETTLING)
        settle_oldest(diagnosis, loop);
    update_watch(loop);
}

/* From the latest stall back, for as long as those who waited may still be served. */
#define FOR_AFTERMATHS(loop, stall)                                                                          \
    for (const GList *link = (loop)->settling.tail; link && !((stall) = link->data)->is_aftermath_over;      \
         link = link->prev)

static void on_stretch_ended(void *context, struct metered_loop *metered, uint64_t end_ns, bool unfinished)
{
    struct loop *loop = metered->owner;
    const struct stretch *stretch = &metered->state.stretch;
    struct stall *stall;
    FOR_AFTERMATHS(loop, stall)
    stall->is_aftermath_over =
        metered->stats.totals.iterations >= stall->last_iteration + 2 &&
        (stretch->start_ns ? stretch->start_ns : end_ns) >= stall->end_ns + AFTERMATH_NS;
    /* Where only counters are recorded, no span ends a wait. */
    if (loop->open && loop->open->is_wait)
        close_stall(context, loop, end_ns, unfinished);
    if (loop->open || time_since(stretch->start_ns, end_ns) >= ((struct diagnosis *)context)->threshold_ns) {
        open_stall(loop, stretch);
        close_stall(context, loop, end_ns, unfinished);
    }
    update_watch(loop);
}

static void on_callback_began(void *context, struct metered_loop *metered, const struct span *callback)
{
    const struct diagnosis *diagnosis = context;
    struct loop *loop = metered->owner;
    struct stall *stall;
    FOR_AFTERMATHS(loop, stall)
    {
        struct victim_scene scene = stall_scene(stall, diagnosis->threshold_ns);
        bool was_ready =
            !stall->has_slept_since && metered->stats.totals.iterations <= stall->last_iteration + 1;
        victims_add_callback(&stall->victims, &scene, callback, was_ready);
    }
    if (time_since(metered->state.stretch.start_ns, callback->start_ns) >=
        diagnosis->meter->listener.long_ns) {
        stall = open_stall(loop, &metered->state.stretch);
        struct victim_scene scene = stall_scene(stall, diagnosis->threshold_ns);
        victims_add_callback(&stall->victims, &scene, callback, true);
    }
}

/* A loop that should have woken, or that was seen stopped while it waited. */
static struct stall *open_wait_stall(struct loop *loop, uint64_t start_ns)
{
    if (loop->open)
        start_ns = MIN(start_ns, loop->open->stretch.start_ns);
    struct stall *stall = open_stall(loop, &(struct stretch){.start_ns = start_ns, .phase = PHASE_POLL});
    stall->is_wait = stall->has_served = true;
    return stall;
}

static uint64_t wait_due_ns(const struct span *wait)
{
    return wait->start_ns + (uint64_t)wait->timeout_ms * NS_PER_MS;
}

static void on_wait_ended(void *context, struct metered_loop *metered, const struct span *wait)
{
    struct diagnosis *diagnosis = context;
    struct loop *loop = metered->owner;
    struct stall *stall;
    FOR_AFTERMATHS(loop, stall)
    stall->has_slept_since |= wait->dur_ns > NS_PER_MS;
    if (wait_overrun_ns(wait, wait->dur_ns) >= diagnosis->threshold_ns)
        open_wait_stall(loop, wait_due_ns(wait));
    if (loop->open)
        close_stall(diagnosis, loop, span_end_ns(wait), wait->unfinished);
}

struct pool_history *diagnosis_pool(const struct diagnosis *diagnosis, struct process *process)
{
    return process->pool ? process->pool : (process->pool = pool_history_new(diagnosis->threshold_ns));
}

static void on_work_ended(void *context, const struct model_process *process, const struct span *request)
{
    struct diagnosis *diagnosis = context;
    struct metered_loop *metered = meter_find(diagnosis->meter, request->tid);
    if (!metered && !(metered = meter_find(diagnosis->meter, process->pid)))
        return;
    struct loop *loop = metered->owner;
    hand_over(diagnosis, loop, pool_history_add(diagnosis_pool(diagnosis, loop->process), request), false);
    struct stall *last = g_queue_peek_tail(&loop->settling);
    if (request->unfinished && last && !last->is_aftermath_over) {
        struct victim_scene scene = stall_scene(last, diagnosis->threshold_ns);
        victims_add_abandoned(&last->victims, &scene, request);
    }
}

static void add_window(struct diagnosis *diagnosis, struct loop *loop, const struct window *window)
{
    if (window_is_spinning(window) && spin_is_over(&loop->spin, window->start_ns))
        settle_spin(diagnosis, loop, false);
    spin_add(&loop->spin, window);
}

static void on_window_ended(void *context, struct metered_loop *metered, const struct window *window)
{
    struct loop *loop = metered->owner;
    loop->lacks_iterations = window->iterations == UNKNOWN;
    add_window(context, loop, window);
}

struct stall *diagnosis_open_stall(const struct diagnosis *diagnosis, struct loop *loop, uint64_t time_ns)
{
    const struct stretch *stretch = &loop->metered->state.stretch;
    if (loop->open && loop->open->is_wait)
        return time_ns >= loop->open->stretch.start_ns ? loop->open : NULL;
    bool is_suspect =
        loop->metered->thread && time_since(stretch->start_ns, time_ns) >= diagnosis->meter->listener.long_ns;
    return is_suspect ? open_stall(loop, stretch) : NULL;
}

static struct stall *stall_at(const struct diagnosis *diagnosis, struct loop *loop, uint64_t time_ns)
{
    for (const GList *link = loop->settling.tail; link; link = link->prev) {
        struct stall *stall = link->data;
        if (time_ns >= stall->stretch.start_ns && time_ns < stall->end_ns)
            return stall;
    }
    return diagnosis_open_stall(diagnosis, loop, time_ns);
}

static struct stack_sample *decode_sample(const struct diagnosis *diagnosis, const struct event *event)
{
    struct stack_sample *sample = stack_sample_decode(event->data, event->size);
    if (sample)
        source_map_folder_apply(diagnosis->maps, sample);
    return sample;
}

static void add_sample(struct diagnosis *diagnosis, struct loop *loop, const struct event *event)
{
    struct stall *stall = stall_at(diagnosis, loop, event->id);
    bool is_of_spin =
        loop->spin.start_ns && event->id >= loop->spin.start_ns && !spin_is_over(&loop->spin, event->id);
    struct stack_sample *sample =
        stall || is_of_spin || loop->lacks_iterations ? decode_sample(diagnosis, event) : NULL;
    if (!sample)
        return;
    if (loop->lacks_iterations) {
        struct window window = turn_counter_step(&loop->turns, sample);
        add_window(diagnosis, loop, &window);
    }
    /* Whatever stall is suspected: a summary does not tell of one that stayed below the threshold. */
    if (is_of_spin && sample->reason == SAMPLE_SATURATED && activity_of(sample) <= ACTIVITY_JS)
        profile_add(&loop->spin.profile, sample_copy(sample), UINT64_MAX);
    if (stall)
        profile_add(&stall->profile, sample, diagnosis->threshold_ns / 2);
    else
        stack_sample_free(sample);
}

static void add_cpu(struct diagnosis *diagnosis, struct loop *loop, const struct event *event)
{
    struct cpu_interval interval;
    if (!event_item(event, 0, &interval, sizeof interval))
        return;
    const struct model_thread *thread = loop->metered->thread;
    if (event->kind & CPU_IS_STOPPED) {
        pool_history_distrust(diagnosis_pool(diagnosis, loop->process), interval.to_ns);
        uint64_t waiting_since_ns = thread && thread_is_waiting(thread) ? thread->open[1].start_ns : 1;
        if (thread && !loop->metered->state.stretch.start_ns && waiting_since_ns < interval.to_ns)
            open_wait_stall(loop, MAX(time_since(interval.stopped_ns, interval.to_ns), waiting_since_ns));
    } else if (thread && thread_is_waiting(thread) &&
               wait_overrun_ns(&thread->open[1], time_since(thread->open[1].start_ns, interval.to_ns))) {
        open_wait_stall(loop, wait_due_ns(&thread->open[1]));
    } else if (loop->open && loop->open->is_wait && interval.stopped_ns) {
        close_stall(diagnosis, loop, interval.from_ns + interval.stopped_ns, false);
    }
    for (const GList *link = loop->settling.head; link; link = link->next)
        stall_add_cpu(link->data, event);
    struct stall *open = diagnosis_open_stall(diagnosis, loop, interval.to_ns);
    if (open)
        stall_add_cpu(open, event);
}

static void add_look(struct diagnosis *diagnosis, struct loop *loop, const struct event *event)
{
    struct stall *stall = stall_at(diagnosis, loop, event->id);
    if (stall) {
        struct victim_scene scene = stall_scene(stall, diagnosis->threshold_ns);
        victims_add_look(&stall->victims, &scene, event);
    }
}

static void on_event(void *context, struct metered_loop *metered, const struct event *event)
{
    struct diagnosis *diagnosis = context;
    struct loop *loop = metered->owner;
    advance_loop(diagnosis, loop, event->time_ns);
    if (event->type == EVENT_SAMPLE) {
        add_sample(diagnosis, loop, event);
    } else if (event->type == EVENT_CPU) {
        add_cpu(diagnosis, loop, event);
    } else if (event->type == EVENT_SOCKETS) {
        add_look(diagnosis, loop, event);
    } else if (event->type == EVENT_HANDLES) {
        g_bytes_unref(loop->handles);
        loop->handles = g_bytes_new(event->data, event->size);
    } else if (event->type == EVENT_SUBMIT_STACK) {
        struct stack_sample *sample = decode_sample(diagnosis, event);
        if (sample)
            pool_history_add_submit(diagnosis_pool(diagnosis, loop->process), event->kind, sample);
    }
}

static void on_rare_span(void *context, const struct span *span)
{
    struct diagnosis *diagnosis = context;
    struct process *process = g_hash_table_lookup(diagnosis->processes, GUINT_TO_POINTER(span->pid));
    if (process && (span->type == SPAN_LOSS || span->type == SPAN_LEVEL))
        pool_history_distrust(diagnosis_pool(diagnosis, process), span_end_ns(span));
    if (diagnosis->options.noted && span->type != SPAN_PHASE && span->type != SPAN_PROCESS)
        diagnosis->options.noted(diagnosis->options.context, span);
}

static void on_loop_began(void *context, struct metered_loop *metered)
{
    struct diagnosis *diagnosis = context;
    struct process *process = g_hash_table_lookup(diagnosis->processes, GUINT_TO_POINTER(metered->stats.pid));
    if (!process)
        g_hash_table_insert(diagnosis->processes, GUINT_TO_POINTER(metered->stats.pid),
                            process = g_new0(struct process, 1));
    process->loop_count++;
    struct loop *loop = metered->owner = g_new0(struct loop, 1);
    loop->metered = metered;
    loop->process = process;
    loop->was_seen_starting = metered->thread->open[0].phase == PHASE_MAIN;
}

static void free_loop(struct diagnosis *diagnosis, struct loop *loop)
{
    if (--loop->process->loop_count == 0) {
        if (loop->process->pool)
            pool_history_free(loop->process->pool);
        g_hash_table_remove(diagnosis->processes, GUINT_TO_POINTER(loop->metered->stats.pid));
    }
    stall_free(loop->open);
    while (loop->settling.length)
        stall_free(g_queue_pop_head(&loop->settling));
    spin_clear(&loop->spin);
    g_bytes_unref(loop->handles);
    g_free(loop);
}

static void on_loop_ended(void *context, struct metered_loop *metered, uint64_t time_ns)
{
    struct diagnosis *diagnosis = context;
    struct loop *loop = metered->owner;
    while (loop->settling.length)
        settle_oldest(diagnosis, loop);
    settle_spin(diagnosis, loop, !metered->has_exited && !spin_is_over(&loop->spin, time_ns));
    const struct model_process *process = metered->thread ? metered->thread->process : NULL;
    if (loop->process->pool && (metered->stats.role == THREAD_MAIN || loop->process->loop_count == 1))
        hand_over(diagnosis, loop, pool_history_settle(loop->process->pool, process, time_ns, true), false);
    if (metered->has_run_dry) {
        g_bytes_unref(loop->handles);
        loop->handles = g_bytes_new(NULL, 0);
    }
    if (diagnosis->options.loop_ended)
        diagnosis->options.loop_ended(diagnosis->options.context, &metered->stats, loop->handles);
    free_loop(diagnosis, loop);
}

struct diagnosis *diagnosis_new(struct model *model, const struct diagnosis_options *options)
{
    struct diagnosis *diagnosis = g_new0(struct diagnosis, 1);
    diagnosis->options = *options;
    diagnosis->threshold_ns = MAX(options->threshold_ms, 1) * NS_PER_MS;
    diagnosis->processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GError) error = NULL;
    if (options->source_maps && !(diagnosis->maps = source_map_folder_open(options->source_maps, &error)))
        notice("%s", error->message);
    diagnosis->meter =
        meter_new(model, &(struct meter_listener){.context = diagnosis,
                                                  .long_ns = diagnosis->threshold_ns / SUSPECT_SHARE,
                                                  .loop_began = on_loop_began,
                                                  .stretch_ended = on_stretch_ended,
                                                  .callback_began = on_callback_began,
                                                  .wait_ended = on_wait_ended,
                                                  .work_ended = on_work_ended,
                                                  .window_ended = on_window_ended,
                                                  .event = on_event,
                                                  .rare_span = on_rare_span,
                                                  .loop_ended = on_loop_ended});
    return diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    for (guint i = 0; i < diagnosis->meter->loops->len; i++)
        free_loop(diagnosis, ((struct metered_loop *)diagnosis->meter->loops->pdata[i])->owner);
    meter_free(diagnosis->meter);
    g_hash_table_unref(diagnosis->processes);
    source_map_folder_close(diagnosis->maps);
    g_free(diagnosis);
}

const GPtrArray *diagnosis_loops(const struct diagnosis *diagnosis)
{
    return diagnosis->meter->loops;
}

bool diagnosis_skip(struct diagnosis *diagnosis, GBytes *summary)
{
    for (guint i = 0; i < diagnosis->meter->loops->len; i++) {
        const struct metered_loop *metered = diagnosis->meter->loops->pdata[i];
        const struct pool_history *pool = ((const struct loop *)metered->owner)->process->pool;
        if (metered->is_watched || (pool && pool_history_has_jam(pool)))
            return false;
    }
    return summary_apply(diagnosis->meter, summary, diagnosis->threshold_ns);
}

void diagnosis_suspend(struct diagnosis *diagnosis)
{
    meter_suspend(diagnosis->meter);
}

void diagnosis_resume(struct diagnosis *diagnosis)
{
    meter_resume(diagnosis->meter);
}
