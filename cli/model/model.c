/* Keeps the processes and threads, and hands each event to the part that understands it. */
#include "cli/model/internal.h"

enum {
    MOST_THREADS = 16384
}; /* alive at once; events of any more are ignored */

static const uint8_t SPAN_OPENED_BY[] = {
    [EVENT_WAIT] = SPAN_WAIT, [EVENT_CALLBACK] = SPAN_CALLBACK, [EVENT_DRAIN] = SPAN_DRAIN,
    [EVENT_GC] = SPAN_GC,     [EVENT_JS_CALL] = SPAN_JS_CALL,   [EVENT_RUN] = SPAN_NESTED_LOOP,
};

static void free_thread(void *data)
{
    struct model_thread *thread = data;
    if (thread->line)
        g_string_free(thread->line, TRUE);
    js_sites_free(thread->js_sites);
    g_free(thread);
}

static void free_process(void *data)
{
    struct model_process *process = data;
    g_ptr_array_unref(process->threads);
    g_hash_table_unref(process->works);
    g_free((void *)process->level.data);
    g_free(process);
}

struct model *model_new(void)
{
    struct model *model = g_new0(struct model, 1);
    model->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    model->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    return model;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    g_hash_table_unref(model->threads);
    g_hash_table_unref(model->processes);
    g_free(model);
}

void model_forget(struct model *model)
{
    memset((void *)model->recent, 0, sizeof model->recent);
    g_hash_table_remove_all(model->threads);
    g_hash_table_remove_all(model->processes);
}

void model_add_sink(struct model *model, const struct model_sink *sink)
{
    g_assert(model->sink_count < MODEL_MAX_SINKS);
    bool takes_spans = sink->opened || sink->closed;
    size_t place = takes_spans ? model->span_sink_count++ : model->sink_count;
    memmove(model->sinks + place + 1, model->sinks + place, (model->sink_count++ - place) * sizeof *sink);
    model->sinks[place] = *sink;
    model->tells_empty_phases |= takes_spans && !sink->ignores_empty_phases;
}

GHashTable *model_processes(const struct model *model)
{
    return model->processes;
}

GHashTable *model_threads(const struct model *model)
{
    return model->threads;
}

static void end_thread(struct model *model, struct model_thread *thread, uint64_t time_ns, bool unfinished)
{
    if (thread->has_loose_end)
        loose_end_close(model, thread, time_ns);
    phases_abandon(model, thread, time_ns, unfinished);
    pool_abandon(model, thread, time_ns);
    for (const struct model_sink *sink = model->sinks; sink < model->sinks + model->sink_count; sink++)
        if (sink->thread_ended)
            sink->thread_ended(sink->context, thread, time_ns);
    model->recent[thread->tid % RECENT_THREADS] = NULL;
    g_ptr_array_remove(thread->process->threads, thread);
    g_hash_table_remove(model->threads, GUINT_TO_POINTER(thread->tid));
}

static void end_process(struct model *model, uint32_t pid, uint64_t time_ns)
{
    struct model_process *process = g_hash_table_lookup(model->processes, GUINT_TO_POINTER(pid));
    while (process && process->threads->len)
        end_thread(model, process->threads->pdata[0], time_ns, true);
    g_hash_table_remove(model->processes, GUINT_TO_POINTER(pid));
}

void model_finish(struct model *model, uint64_t time_ns)
{
    g_autoptr(GList) pids = g_hash_table_get_keys(model->processes);
    for (const GList *pid = pids; pid; pid = pid->next)
        end_process(model, GPOINTER_TO_UINT(pid->data), time_ns);
}

static struct model_process *process_of(struct model *model, const struct event *event)
{
    struct model_process *process = g_hash_table_lookup(model->processes, GUINT_TO_POINTER(event->pid));
    if (!process) {
        process = g_new(struct model_process, 1);
        *process = (struct model_process){.pid = event->pid,
                                          .start_ns = event->time_ns,
                                          .threads = g_ptr_array_new(),
                                          .works = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
        g_hash_table_insert(model->processes, GUINT_TO_POINTER(event->pid), process);
    }
    return process;
}

static struct model_thread *thread_of(struct model *model, const struct event *event)
{
    struct model_thread *thread = g_hash_table_lookup(model->threads, GUINT_TO_POINTER(event->tid));
    if (thread && thread->process->pid == event->pid)
        return thread;
    if (thread)
        end_thread(model, thread, event->time_ns, true);
    if (g_hash_table_size(model->threads) >= MOST_THREADS)
        return NULL;
    thread = g_new0(struct model_thread, 1);
    thread->process = process_of(model, event);
    thread->tid = event->tid;
    thread->epoll_fd = UNKNOWN;
    thread->depth = 1;
    phases_abandon(model, thread, event->time_ns, true);
    g_ptr_array_add(thread->process->threads, thread);
    g_hash_table_insert(model->threads, GUINT_TO_POINTER(event->tid), thread);
    return thread;
}

static void pass_text(struct model *model, struct model_thread *thread, enum span_type type,
                      const struct event *event)
{
    struct span span = span_from(thread, type, event);
    span.is_helper = false;
    span.text.bytes = event->size ? event->data : "";
    span.text.size = event->size;
    tell_opened(model, thread, &span);
    close_span(model, thread, &span, event->time_ns, false);
}

static void begin_callback(struct model *model, struct model_thread *thread, const struct event *event)
{
    phases_before_callback(model, thread, event);
    struct span span = span_from(thread, SPAN_CALLBACK, event);
    const struct span *parent = &thread->open[thread->depth - 1];
    span.is_helper |= parent->type == SPAN_NESTED_LOOP && parent->kind & RUN_HELPER_LOOP;
    if (is_pool_kind(event->kind))
        span.work = pool_deliver(model, thread, event);
    push_span(model, thread, &span);
}

static void feed_end(struct model *model, struct model_thread *thread, const struct event *event)
{
    if (event->kind >= G_N_ELEMENTS(SPAN_OPENED_BY) || !SPAN_OPENED_BY[event->kind])
        return;
    if (!end_span(model, thread, SPAN_OPENED_BY[event->kind], event) && event->kind == EVENT_RUN)
        phases_end_run(model, thread, event->time_ns);
}

static void begin_plain_span(struct model *model, struct model_thread *thread, const struct event *event)
{
    struct span span = span_from(thread, SPAN_OPENED_BY[event->type], event);
    push_span(model, thread, &span);
}

static void feed_note(struct model *model, struct model_thread *thread, const struct event *event)
{
    pass_text(model, thread, SPAN_NOTE, event);
}

static void feed_process(struct model *model, struct model_thread *thread, const struct event *event)
{
    thread->process->info = process_info_decode(event->data, event->size);
    pass_text(model, thread, SPAN_PROCESS, event);
}

static void feed_level(struct model *model, struct model_thread *thread, const struct event *event)
{
    g_free((void *)thread->process->level.data);
    thread->process->level = *event;
    thread->process->level.tid = event->pid;
    thread->process->level.data = g_memdup2(event->data, event->size);
    pass_text(model, thread, SPAN_LEVEL, event);
}

static void feed_thread_end(struct model *model, struct model_thread *thread, const struct event *event)
{
    end_thread(model, thread, event->time_ns, false);
}

static void pass_event(struct model *model, struct model_thread *thread, const struct event *event)
{
    for (const struct model_sink *sink = model->sinks; sink < model->sinks + model->sink_count; sink++)
        if (sink->event)
            sink->event(sink->context, thread, event);
}

static void feed_counters(struct model *model, struct model_thread *thread, const struct event *event)
{
    phases_follow_counters(thread, event);
    pass_event(model, thread, event);
}

/* With a switch, the commonest event would save the registers that the rarest needs. */
static thread_feeder *const FEEDERS[UINT8_MAX + 1] = {
    [EVENT_PHASE] = phases_feed_phase,
    [EVENT_POLL] = phases_feed_poll,
    [EVENT_WAIT] = phases_feed_wait,
    [EVENT_RUN] = phases_feed_run,
    [EVENT_LOOP] = phases_feed_loop,
    [EVENT_EXITING] = phases_feed_exiting,
    [EVENT_RESUME] = phases_feed_resume,
    [EVENT_CALLBACK] = begin_callback,
    [EVENT_DRAIN] = begin_plain_span,
    [EVENT_GC] = begin_plain_span,
    [EVENT_JS_CALL] = js_feed,
    [EVENT_JS_SITE] = js_feed,
    [EVENT_JS_RUNS] = js_feed,
    [EVENT_END] = feed_end,
    [EVENT_WORK_SUBMIT] = pool_feed,
    [EVENT_WORK_START] = pool_feed,
    [EVENT_WORK_FINISH] = pool_feed,
    [EVENT_OUTPUT] = output_feed,
    [EVENT_LOSS] = loss_feed,
    [EVENT_NOTE] = feed_note,
    [EVENT_PROCESS] = feed_process,
    [EVENT_LEVEL] = feed_level,
    [EVENT_THREAD_END] = feed_thread_end,
    [EVENT_LOOP_COUNTERS] = feed_counters,
};

static inline void feed_thread(struct model *model, struct model_thread *thread, const struct event *event)
{
    thread->last_event_ns = MAX(thread->last_event_ns, event->time_ns);
    thread_feeder *feed = FEEDERS[event->type];
    (feed ? feed : pass_event)(model, thread, event);
}

static bool continues_loose_end(const struct model_thread *thread, const struct event *event)
{
    bool only_names = event->type == EVENT_JS_SITE || event->type == EVENT_JS_RUNS;
    return thread->loose_end.type == SPAN_OUTPUT &&
           (only_names || (event->type == EVENT_OUTPUT && thread->loose_end.fd == event->fd));
}

static G_GNUC_NO_INLINE void feed_unusual(struct model *model, const struct event *event)
{
    /* A process that appears again has called exec. */
    if (event->type == EVENT_PROCESS || event->type == EVENT_PROCESS_END) {
        end_process(model, event->pid, event->time_ns);
        if (event->type == EVENT_PROCESS_END)
            return;
    }
    struct model_thread *thread = thread_of(model, event);
    if (!thread)
        return;
    model->recent[event->tid % RECENT_THREADS] = thread;
    if (thread->has_loose_end && !continues_loose_end(thread, event))
        loose_end_close(model, thread, event->time_ns);
    feed_thread(model, thread, event);
}

void model_feed(struct model *model, const struct event *event)
{
    struct model_thread *thread = model->recent[event->tid % RECENT_THREADS];
    if (G_LIKELY(thread && thread->tid == event->tid && thread->process->pid == event->pid &&
                 !thread->has_loose_end && event->type != EVENT_PROCESS && event->type != EVENT_PROCESS_END))
        feed_thread(model, thread, event);
    else
        feed_unusual(model, event);
}

static void carry_open_spans(const struct model_thread *thread, event_consumer *consume, void *context)
{
    js_carry_sites(thread, consume, context);
    js_carry_span(thread->open, consume, context);
    for (const struct span *span = thread->open + 1; span < thread->open + thread->depth; span++) {
        const uint8_t *opener = memchr(SPAN_OPENED_BY, span->type, sizeof SPAN_OPENED_BY);
        struct event event = event_from(span, opener - SPAN_OPENED_BY);
        if (span->type == SPAN_CALLBACK && is_pool_kind(span->kind)) {
            event.data = &span->work;
            event.size = sizeof span->work;
        }
        if (span->type != SPAN_JS_CALL)
            consume(context, &event);
        js_carry_span(span, consume, context);
    }
}

static void carry_process(const struct model_process *process, event_consumer *consume, void *context)
{
    g_autoptr(GString) info = process_info_encode(&process->info);
    consume(context, &(struct event){.time_ns = process->start_ns,
                                     .data = info->str,
                                     .size = info->len,
                                     .pid = process->pid,
                                     .tid = process->pid,
                                     .type = EVENT_PROCESS});
    if (process->level.type)
        consume(context, &process->level);
    for (guint i = 0; i < process->threads->len; i++) {
        phases_carry(process->threads->pdata[i], consume, context);
        carry_open_spans(process->threads->pdata[i], consume, context);
    }
    pool_carry(process, consume, context);
    /* Last, since any other event of its thread would end one. */
    for (guint i = 0; i < process->threads->len; i++)
        if (((const struct model_thread *)process->threads->pdata[i])->has_loose_end)
            loose_end_carry(process->threads->pdata[i], consume, context);
}

void model_carry(const struct model *model, uint32_t only_pid, event_consumer *consume, void *context)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, model->processes);
    for (const struct model_process *process; g_hash_table_iter_next(&iterator, NULL, (void **)&process);)
        if (!only_pid || process->pid == only_pid)
            carry_process(process, consume, context);
}
