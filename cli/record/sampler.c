#include "cli/record/sampler.h"

#include "cli/base/clock.h"
#include "cli/model/lateness.h"
#include "cli/record/sampler_pace.h"
#include "cli/record/sampler_worker.h"
#include "preload/submit_capture.h"

/* With many loops in trouble at once, each gets fewer samples, so that the collector stays light. */
static constexpr uint64_t LEAST_TIME_PER_SAMPLE_NS = NS_PER_MS;

struct sampled_loop {
    struct sampler_pace pace;
    enum sample_reason reason; /* what the worker was last told */
    uint64_t interval_ns;

    GByteArray *capture; /* the pieces so far; NULL between captures */
};

struct sampler {
    struct recorder_part part;
    struct recorder *recorder;
    struct sampler_worker *worker;
    uint64_t threshold_ns;
    GHashTable *loops;    /* tid -> struct sampled_loop */
    GHashTable *problems; /* that the user has been told of */
    guint sampled_count;
    bool only_trouble, has_stopped;
};

static void free_loop(void *pointer)
{
    struct sampled_loop *loop = pointer;
    if (loop->capture)
        g_byte_array_unref(loop->capture);
    g_free(loop);
}

static struct sampled_loop *loop_of(struct sampler *sampler, const struct model_thread *thread)
{
    struct sampled_loop *loop = g_hash_table_lookup(sampler->loops, GUINT_TO_POINTER(thread->tid));
    if (!loop)
        g_hash_table_insert(sampler->loops, GUINT_TO_POINTER(thread->tid),
                            loop = g_new0(struct sampled_loop, 1));
    return loop;
}

static struct js_thread js_thread_of(const struct model_thread *thread)
{
    return (struct js_thread){thread->process->pid, thread->tid, thread->loop_address};
}

static void add_piece(struct sampler *sampler, const struct model_thread *thread, const struct event *piece)
{
    struct sampled_loop *loop = loop_of(sampler, thread);
    g_autoptr(GByteArray) capture = g_steal_pointer(&loop->capture);
    if (piece->value == 0 && !capture)
        capture = g_byte_array_new();
    if (!capture || (guint)piece->value != capture->len || piece->size > CAPTURE_MAX_SIZE - capture->len)
        return;
    g_byte_array_append(capture, piece->data, piece->size);
    if (piece->kind != CAPTURE_LAST_PIECE) {
        loop->capture = g_steal_pointer(&capture);
        return;
    }
    const struct span *work = g_hash_table_lookup(thread->process->works, (void *)piece->id);
    struct event submit = {.time_ns = work ? work->start_ns : piece->time_ns,
                           .id = piece->id,
                           .kind = work ? work->kind : CALLBACK_WORK};
    struct js_thread js_thread = js_thread_of(thread);
    sampler_worker_name(sampler->worker, &js_thread, &submit, capture);
}

static void on_event(void *context, const struct model_thread *thread, const struct event *event)
{
    struct sampler *sampler = context;
    if (event->type == EVENT_SUBMIT_CAPTURE && !sampler->has_stopped)
        add_piece(sampler, thread, event);
}

static void on_thread_ended(void *context, const struct model_thread *thread, uint64_t)
{
    struct sampler *sampler = context;
    const struct sampled_loop *loop = g_hash_table_lookup(sampler->loops, GUINT_TO_POINTER(thread->tid));
    struct js_thread js_thread = js_thread_of(thread);
    if (loop && loop->interval_ns && !sampler->has_stopped)
        sampler_worker_watch(sampler->worker, &js_thread, loop->reason, 0);
    if (thread->tid == thread->process->pid)
        sampler_worker_forget(sampler->worker, thread->process->pid);
    g_hash_table_remove(sampler->loops, GUINT_TO_POINTER(thread->tid));
}

/* A wait that outlasts its timeout is a stall too: the thread is stopped, or gets no CPU. */
static uint64_t held_up_since(const struct model_thread *thread, uint64_t now_ns)
{
    if (!thread_is_waiting(thread))
        return thread->busy_since_ns;
    uint64_t late_ns = loop_lateness_ns(thread, now_ns);
    return late_ns ? now_ns - late_ns : 0;
}

static bool pace_loop(struct sampler *sampler, const struct model_thread *thread, uint64_t now_ns)
{
    struct sampled_loop *loop = loop_of(sampler, thread);
    struct loop_load load = {
        .busy_since_ns = held_up_since(thread, now_ns),
        .idle_ns = thread->idle_ns + (thread_is_waiting(thread) ? now_ns - thread->open[1].start_ns : 0),
        .iterations = thread->iteration,
        .is_outside_loop = thread->open[0].phase == PHASE_MAIN || thread->open[0].phase == PHASE_EXIT,
    };
    sampler_pace_update(&loop->pace, &load, sampler->threshold_ns, now_ns);
    bool is_trouble = loop->pace.reason == SAMPLE_STALL || loop->pace.is_spinning;
    uint64_t interval_ns = is_trouble || !sampler->only_trouble ? loop->pace.interval_ns : 0;
    while (interval_ns && interval_ns < sampler->sampled_count * LEAST_TIME_PER_SAMPLE_NS)
        interval_ns *= 2;
    if (interval_ns != loop->interval_ns || (interval_ns && loop->pace.reason != loop->reason)) {
        struct js_thread js_thread = js_thread_of(thread);
        loop->interval_ns = interval_ns;
        loop->reason = loop->pace.reason;
        sampler_worker_watch(sampler->worker, &js_thread, loop->reason, interval_ns);
    }
    return interval_ns != 0;
}

/* Only a real stall is worth a word: on a healthy program, stacks are not missed. */
static void tell_of_problem(struct sampler *sampler, const struct sampled_loop *loop,
                            const struct sampler_result *result)
{
    bool is_stalled = loop->pace.stall_since_ns &&
                      result->event.time_ns >= loop->pace.stall_since_ns + sampler->threshold_ns;
    if (is_stalled && g_hash_table_add(sampler->problems, g_strdup(result->problem)))
        recorder_note(sampler->recorder, result->event.pid, "no stacks: %s", result->problem);
}

static void collect(struct recorder_part *part, uint64_t)
{
    struct sampler *sampler = (struct sampler *)part;
    GHashTable *threads = model_threads(recorder_model(sampler->recorder));
    for (struct sampler_result *result; (result = sampler_worker_take(sampler->worker));) {
        /* An event of a thread that has ended would bring it back into the model. */
        if (g_hash_table_contains(threads, GUINT_TO_POINTER(result->event.tid)))
            recorder_emit(sampler->recorder, &result->event);
        struct sampled_loop *loop = g_hash_table_lookup(sampler->loops, GUINT_TO_POINTER(result->event.tid));
        if (loop && result->event.type == EVENT_SAMPLE)
            sampler_pace_note_cost(&loop->pace, result->naming_ns);
        if (loop && result->problem)
            tell_of_problem(sampler, loop, result);
        sampler_result_free(result);
    }
}

static void cycle(struct recorder_part *part, uint64_t horizon_ns)
{
    struct sampler *sampler = (struct sampler *)part;
    if (sampler->has_stopped)
        return;
    guint count = 0;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, model_threads(recorder_model(sampler->recorder)));
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        count += thread_runs_js(thread) && pace_loop(sampler, thread, horizon_ns);
    sampler->sampled_count = count;
}

static void stopping(struct recorder_part *part)
{
    struct sampler *sampler = (struct sampler *)part;
    sampler->has_stopped = true;
    sampler_worker_finish(sampler->worker);
}

static void free_sampler(struct recorder_part *part)
{
    struct sampler *sampler = (struct sampler *)part;
    sampler_worker_free(sampler->worker);
    g_hash_table_unref(sampler->loops);
    g_hash_table_unref(sampler->problems);
    g_free(sampler);
}

void sampler_add(struct recorder *recorder, uint32_t threshold_ms, const char *source_maps, bool only_trouble)
{
    struct sampler *sampler = g_new(struct sampler, 1);
    *sampler = (struct sampler){
        .part = {.collect = collect, .cycle = cycle, .stopping = stopping, .free = free_sampler},
        .recorder = recorder,
        .worker = sampler_worker_new(source_maps),
        .threshold_ns = threshold_ms * NS_PER_MS,
        .only_trouble = only_trouble,
        .loops = g_hash_table_new_full(NULL, NULL, NULL, free_loop),
        .problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    recorder_add(recorder, &sampler->part);
    model_add_sink(
        recorder_model(recorder),
        &(struct model_sink){.context = sampler, .event = on_event, .thread_ended = on_thread_ended});
}
