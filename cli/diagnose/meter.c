#include "cli/diagnose/meter.h"

#include "cli/base/clock.h"
#include "cli/model/observations.h"

#define TELL(meter, function, ...)                                                                           \
    ((meter)->listener.function ? (meter)->listener.function((meter)->listener.context, __VA_ARGS__)         \
                                : (void)0)

static constexpr uint64_t SHORTEST_COUNTED_NS = 20 * NS_PER_MS;

static void free_loop(void *data)
{
    struct metered_loop *loop = data;
    for (int kind = 0; kind < EVENT_KIND_LIMIT; kind++)
        g_free(loop->stats.callbacks[kind]);
    g_free(loop);
}

static G_GNUC_NO_INLINE struct metered_loop *look_up(struct meter *meter, const struct model_thread *thread)
{
    if (meter->is_suspended || !thread_runs_js(thread))
        return NULL;
    struct metered_loop *loop = meter_find(meter, thread->tid);
    if (!loop) {
        loop = g_new0(struct metered_loop, 1);
        loop->stats.pid = thread->process->pid;
        loop->stats.tid = thread->tid;
        loop->stats.role = thread->role;
        loop->stats.info = thread->process->info;
        loop->thread = thread;
        loop->state.stretch.start_ns = loop->state.model_since_ns = thread->busy_since_ns;
        loop->state.stretch.began_earlier = thread->busy_since_ns && thread->open[0].phase == PHASE_UNKNOWN;
        g_ptr_array_add(meter->loops, loop);
        g_hash_table_insert(meter->by_tid, GUINT_TO_POINTER(thread->tid), loop);
        TELL(meter, loop_began, loop);
    }
    meter->latest_thread = thread;
    return meter->latest = loop;
}

/* NULL for a thread that runs no JS. */
static inline struct metered_loop *loop_of(struct meter *meter, const struct model_thread *thread)
{
    return G_LIKELY(thread == meter->latest_thread) ? meter->latest : look_up(meter, thread);
}

struct histogram *meter_callback_times(struct metered_loop *loop, uint8_t kind)
{
    struct histogram **times = &loop->stats.callbacks[kind % EVENT_KIND_LIMIT];
    return G_LIKELY(*times) ? *times : (*times = g_new0(struct histogram, 1));
}

inline void stretch_add(struct stretch *stretch, const struct span *span, uint64_t dur_ns)
{
    switch (span->type) {
    case SPAN_PHASE:
        /* A poll may hold several stretches. */
        dur_ns = MIN(dur_ns, span->start_ns + dur_ns - stretch->start_ns);
        if (dur_ns > stretch->phase_ns) {
            stretch->phase_ns = dur_ns;
            stretch->phase = span->phase;
        }
        break;
    case SPAN_CALLBACK:
        if (span->depth > 1)
            break;
        stretch->callbacks++;
        if (dur_ns > stretch->callback_ns) {
            stretch->callback_ns = dur_ns;
            stretch->callback_start_ns = span->start_ns;
            stretch->callback_kind = span->kind;
            stretch->callback_id = span->id;
            stretch->fd = span->fd;
        }
        break;
    case SPAN_DRAIN:
        stretch->drain_ns[span->kind != DRAIN_TICKS] += dur_ns;
        break;
    case SPAN_GC:
        stretch->gc_ns += dur_ns;
        break;
    case SPAN_NESTED_LOOP:
        stretch->nested_loop_ns += dur_ns;
        break;
    default:
        break;
    }
}

static void next_stretch(struct meter *meter, struct metered_loop *loop, uint64_t end_ns, bool unfinished,
                         uint64_t next_start_ns)
{
    struct stretch *stretch = &loop->state.stretch;
    uint64_t dur_ns = time_since(stretch->start_ns, end_ns);
    /* The step from the start of a poll to its wait holds nothing, and would halve the percentiles. */
    bool is_mere_step = !next_start_ns && !stretch->callbacks && dur_ns < NS_PER_MS;
    if (stretch->start_ns && !is_mere_step && stretch->phase != PHASE_MAIN && stretch->phase != PHASE_EXIT)
        histogram_add(&loop->stats.totals.delay, dur_ns);
    if (G_UNLIKELY(dur_ns >= meter->listener.long_ns || loop->is_watched))
        TELL(meter, stretch_ended, loop, end_ns, unfinished);
    *stretch = (struct stretch){.start_ns = next_start_ns};
}

static inline bool has_model_moved(const struct metered_loop *loop)
{
    return loop->thread->busy_since_ns != loop->state.model_since_ns;
}

static inline void take_stretch_from_model(struct meter *meter, struct metered_loop *loop, uint64_t time_ns)
{
    uint64_t since_ns = loop->state.model_since_ns = loop->thread->busy_since_ns;
    next_stretch(meter, loop, since_ns ? since_ns : time_ns, false, since_ns);
}

static inline void follow_model(struct meter *meter, struct metered_loop *loop, uint64_t time_ns)
{
    if (has_model_moved(loop))
        take_stretch_from_model(meter, loop, time_ns);
}

static void end_window(struct meter *meter, struct metered_loop *loop)
{
    if (loop->state.window.iterations)
        TELL(meter, window_ended, loop, &loop->state.window);
    loop->state.window = (struct window){};
}

static inline void count_iteration(struct meter *meter, struct metered_loop *loop, uint64_t time_ns)
{
    struct window *window = &loop->state.window;
    if (G_UNLIKELY((time_ns ^ window->start_ns) >> WINDOW_SHIFT)) {
        end_window(meter, loop);
        *window = (struct window){.start_ns = time_ns, .length_ns = 1 << WINDOW_SHIFT};
    }
    window->end_ns = time_ns;
    window->iterations++;
    loop->stats.totals.iterations++;
}

static void on_opened(void *context, const struct model_thread *thread, struct span *span)
{
    if (span->type == SPAN_PHASE ? span->phase != PHASE_POLL && span->phase != PHASE_MAIN
                                 : span->type > SPAN_CALLBACK)
        return;
    struct meter *meter = context;
    struct metered_loop *loop = loop_of(meter, thread);
    if (!loop)
        return;
    struct stretch *stretch = &loop->state.stretch;
    if (span->type == SPAN_WAIT)
        stretch_add(stretch, &thread->open[0], span->start_ns - thread->open[0].start_ns);
    follow_model(meter, loop, span->start_ns);
    if (span->type == SPAN_PHASE && span->phase == PHASE_POLL) {
        count_iteration(meter, loop, span->start_ns);
    } else if (span->type == SPAN_CALLBACK && span->depth == 1) {
        /* After an attach or a loss, this is the first sign that the loop is busy. */
        if (G_UNLIKELY(!stretch->start_ns))
            stretch->start_ns = span->start_ns;
        if (G_UNLIKELY(loop->is_watched || span->start_ns - stretch->start_ns >= meter->listener.long_ns))
            TELL(meter, callback_began, loop, span);
    }
}

static void close_outer_phase(struct meter *meter, struct metered_loop *loop, const struct span *phase)
{
    uint64_t end_ns = span_end_ns(phase);
    if (phase->phase == PHASE_EXIT) {
        /* process.exit() passes through the exit phase in no time. */
        loop->has_exited = true;
        loop->has_run_dry = phase->dur_ns > 0;
        struct stretch *stretch = &loop->state.stretch;
        if (stretch->start_ns < phase->start_ns)
            next_stretch(meter, loop, phase->start_ns, false, phase->start_ns);
    }
    stretch_add(&loop->state.stretch, phase, phase->dur_ns);
    next_stretch(meter, loop, end_ns, phase->unfinished,
                 phase->phase == PHASE_MAIN && !phase->unfinished ? end_ns : 0);
    TELL(meter, rare_span, phase);
}

static void close_wait(struct meter *meter, struct metered_loop *loop, const struct span *wait)
{
    loop->stats.totals.idle_ns += wait->dur_ns;
    loop->state.window.idle_ns += wait->dur_ns;
    loop->has_exited = loop->has_run_dry = false;
    if (loop->is_watched || wait_overrun_ns(wait, wait->dur_ns) >= meter->listener.long_ns)
        TELL(meter, wait_ended, loop, wait);
    follow_model(meter, loop, span_end_ns(wait));
}

static G_GNUC_NO_INLINE void close_other(struct meter *meter, const struct model_thread *thread,
                                         struct metered_loop *loop, const struct span *span)
{
    if (meter->is_suspended)
        return;
    if (span->type == SPAN_WORK) {
        if (loop && span->work.queued_ns >= 0)
            histogram_add(&loop->stats.totals.pool_wait, span->work.queued_ns);
        if (span->dur_ns >= meter->listener.long_ns || (span->work.pool_tid && span->work.queued_ns < 0))
            TELL(meter, work_ended, thread->process, span);
    } else if (span->type == SPAN_LOSS || span_is_about_process(span)) {
        if (loop && span->type == SPAN_LOSS)
            loop->stats.totals.lost_events += span->lost_events;
        TELL(meter, rare_span, span);
    } else if (loop && span->type == SPAN_WAIT) {
        close_wait(meter, loop, span);
    } else if (loop) {
        if (span->type == SPAN_GC)
            loop->stats.totals.gc_ns += span->dur_ns;
        stretch_add(&loop->state.stretch, span, span->dur_ns);
    }
}

static void on_closed(void *context, const struct model_thread *thread, const struct span *span)
{
    if (span->type == SPAN_PHASE && !span->dur_ns && span->phase != PHASE_EXIT && !span->unfinished)
        return;
    struct meter *meter = context;
    struct metered_loop *loop = loop_of(meter, thread);
    if (loop && span->type == SPAN_PHASE) {
        loop->stats.totals.phase_ns[span->phase] += span->dur_ns - MIN(span->poll.idle_ns, span->dur_ns);
        if (G_UNLIKELY(span->unfinished || span->phase == PHASE_MAIN || span->phase == PHASE_EXIT))
            close_outer_phase(meter, loop, span);
        else
            stretch_add(&loop->state.stretch, span, span->dur_ns);
    } else if (loop && span->type == SPAN_CALLBACK) {
        stretch_add(&loop->state.stretch, span, span->dur_ns);
        loop->state.window.io_callbacks += span->phase == PHASE_POLL;
        if (!span->is_helper)
            histogram_add(meter_callback_times(loop, span->kind), span->dur_ns);
    } else {
        close_other(meter, thread, loop, span);
    }
}

static void add_counters(struct meter *meter, struct metered_loop *loop, const struct event *event)
{
    /* Counters are read every few milliseconds, so only a longer stretch between them is a real one. */
    struct stretch *stretch = &loop->state.stretch;
    /* A probed callback may have begun one between two waits, which the model sees as no change. */
    if (has_model_moved(loop) || (event->kind & COUNTERS_WAITING && stretch->start_ns)) {
        if (time_since(stretch->start_ns, event->time_ns) < SHORTEST_COUNTED_NS)
            stretch->start_ns = 0;
        take_stretch_from_model(meter, loop, event->time_ns);
    }
    struct loop_counters counters;
    if (!event_item(event, 0, &counters, sizeof counters) || counters.elapsed_ns <= 0 ||
        (uint64_t)counters.elapsed_ns >= event->time_ns || counters.idle_ns < 0)
        return;
    struct window window = {.start_ns = event->time_ns - counters.elapsed_ns,
                            .end_ns = event->time_ns,
                            .length_ns = counters.elapsed_ns,
                            .iterations = counters.iterations,
                            .io_callbacks = counters.io_events,
                            .idle_ns = MIN(counters.idle_ns, counters.elapsed_ns)};
    loop->counted_ns = event->time_ns;
    loop->stats.totals.iterations += MAX(window.iterations, 0);
    loop->stats.totals.idle_ns += window.idle_ns;
    loop->stats.totals.phase_ns[PHASE_UNKNOWN] += counters.elapsed_ns - window.idle_ns;
    end_window(meter, loop);
    TELL(meter, window_ended, loop, &window);
}

/* Short spans of an old stall, of which only the sum was kept. */
static void add_thinned_spans(struct metered_loop *loop, const struct event *sum)
{
    if (sum->kind == EVENT_CALLBACK)
        loop->state.stretch.callbacks += (uint32_t)sum->value;
    if (sum->kind == EVENT_GC) {
        loop->state.stretch.gc_ns += sum->count;
        loop->stats.totals.gc_ns += sum->count;
    }
}

static void on_event(void *context, const struct model_thread *thread, const struct event *event)
{
    if (event->type < EVENT_SAMPLE)
        return;
    struct meter *meter = context;
    struct metered_loop *loop = loop_of(meter, thread);
    if (!loop)
        return;
    if (event->type == EVENT_LOOP_COUNTERS)
        add_counters(meter, loop, event);
    else if (event->type == EVENT_TOTALS)
        add_thinned_spans(loop, event);
    else
        TELL(meter, event, loop, event);
}

static void on_thread_ended(void *context, const struct model_thread *thread, uint64_t time_ns)
{
    struct meter *meter = context;
    struct metered_loop *loop = loop_of(meter, thread);
    if (!loop)
        return;
    next_stretch(meter, loop, time_ns, true, 0);
    end_window(meter, loop);
    TELL(meter, loop_ended, loop, time_ns);
    meter->latest_thread = NULL;
    g_hash_table_remove(meter->by_tid, GUINT_TO_POINTER(thread->tid));
    g_ptr_array_remove(meter->loops, loop);
}

struct meter *meter_new(struct model *model, const struct meter_listener *listener)
{
    struct meter *meter = g_new(struct meter, 1);
    *meter = (struct meter){.listener = *listener,
                            .model = model,
                            .loops = g_ptr_array_new_with_free_func(free_loop),
                            .by_tid = g_hash_table_new(NULL, NULL)};
    model_add_sink(model, &(struct model_sink){.context = meter,
                                               .opened = on_opened,
                                               .closed = on_closed,
                                               .event = on_event,
                                               .thread_ended = on_thread_ended,
                                               .ignores_empty_phases = true});
    return meter;
}

void meter_free(struct meter *meter)
{
    g_hash_table_unref(meter->by_tid);
    g_ptr_array_unref(meter->loops);
    g_free(meter);
}

void meter_suspend(struct meter *meter)
{
    meter->is_suspended = true;
    meter->latest_thread = NULL;
    for (guint i = 0; i < meter->loops->len; i++)
        ((struct metered_loop *)meter->loops->pdata[i])->thread = NULL;
}

void meter_resume(struct meter *meter)
{
    meter->is_suspended = false;
    /* A damaged carry may lack a loop's thread. */
    for (guint i = meter->loops->len; i-- > 0;) {
        struct metered_loop *loop = meter->loops->pdata[i];
        loop->thread = g_hash_table_lookup(model_threads(meter->model), GUINT_TO_POINTER(loop->stats.tid));
        if (!loop->thread || !thread_runs_js(loop->thread)) {
            loop->thread = NULL;
            TELL(meter, loop_ended, loop, 0);
            g_hash_table_remove(meter->by_tid, GUINT_TO_POINTER(loop->stats.tid));
            g_ptr_array_remove_index(meter->loops, i);
        }
    }
}
