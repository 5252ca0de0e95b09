#include "cli/record/observer.h"

#include <stdatomic.h>

#include "cli/base/clock.h"

/* Saved up for the first looks at a stall or a new process. */
static constexpr double MOST_CREDIT_NS = 60e6;

static void free_loop(const struct observer *observer, struct observed_loop *loop)
{
    if (observer->kind->release)
        observer->kind->release(loop);
    g_free((void *)loop->result.data);
    g_free(loop);
}

static void look(void *data, void *context)
{
    struct observed_loop *loop = data;
    struct observer *observer = context;
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    observer->kind->look(loop);
    loop->look_cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    atomic_fetch_add(&observer->spent_ns, loop->look_cost_ns);
    g_async_queue_push(observer->finished, loop);
}

static void emit_result(const struct observer *observer, struct observed_loop *loop)
{
    struct event *result = &loop->result;
    result->pid = loop->pid;
    result->tid = loop->tid;
    /* An event of a thread that has ended would bring it back into the model. */
    if (result->type &&
        g_hash_table_contains(model_threads(recorder_model(observer->recorder)), GUINT_TO_POINTER(loop->tid)))
        recorder_emit(observer->recorder, result);
    g_free((void *)result->data);
    *result = (struct event){};
}

static void collect(struct recorder_part *part, uint64_t)
{
    struct observer *observer = (struct observer *)part;
    while (observer->looks_under_way) {
        struct observed_loop *loop =
            (observer->is_stopping ? g_async_queue_pop : g_async_queue_try_pop)(observer->finished);
        if (!loop)
            return;
        observer->looks_under_way--;
        loop->is_being_looked_at = false;
        emit_result(observer, loop);
    }
}

static void visit(struct observer *observer, const struct model_thread *thread, uint64_t now_ns)
{
    struct observed_loop *loop = g_hash_table_lookup(observer->loops, GUINT_TO_POINTER(thread->tid));
    if (!loop) {
        loop = g_malloc0(observer->kind->loop_size);
        loop->pid = thread->process->pid;
        loop->tid = thread->tid;
        g_hash_table_insert(observer->loops, GUINT_TO_POINTER(thread->tid), loop);
    }
    loop->last_cycle = observer->cycle;
    if (loop->is_being_looked_at)
        return;
    loop->loop_address = thread->loop_address;
    loop->epoll_fd = thread->epoll_fd;
    if (!observer->kind->visit(observer, loop, thread, now_ns)) {
        if (loop->result.type)
            emit_result(observer, loop);
        return;
    }
    /* Exclusive, since a look may leave its thread in another network namespace. */
    if (!observer->pool)
        observer->pool = g_thread_pool_new(look, observer, 1, TRUE, NULL);
    if (!observer->pool || !g_thread_pool_get_num_threads(observer->pool))
        return;
    loop->is_being_looked_at = true;
    observer->looks_under_way++;
    g_thread_pool_push(observer->pool, loop, NULL);
}

static gboolean drop_if_gone(void *, void *data, void *context)
{
    struct observed_loop *loop = data;
    bool is_gone = loop->last_cycle != ((struct observer *)context)->cycle && !loop->is_being_looked_at;
    if (is_gone)
        free_loop(context, loop);
    return is_gone;
}

static void visit_all(struct observer *observer, uint64_t now_ns)
{
    double earned_ns = (double)(now_ns - observer->last_ns) * observer->kind->core_share;
    observer->credit_ns = MIN(observer->credit_ns + earned_ns, MOST_CREDIT_NS) -
                          (double)atomic_exchange(&observer->spent_ns, 0);
    observer->can_look = observer->credit_ns > 0 || observer->is_stopping;
    observer->last_ns = now_ns;
    observer->cycle++;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, model_threads(recorder_model(observer->recorder)));
    for (void *thread; g_hash_table_iter_next(&threads, NULL, &thread);)
        if (thread_runs_js(thread))
            visit(observer, thread, now_ns);
    g_hash_table_foreach_remove(observer->loops, drop_if_gone, observer);
}

static void cycle(struct recorder_part *part, uint64_t horizon_ns)
{
    struct observer *observer = (struct observer *)part;
    if (!observer->is_stopping)
        visit_all(observer, horizon_ns);
}

/* A last look at each, so that the trace ends with what was true then. */
static void stopping(struct recorder_part *part)
{
    struct observer *observer = (struct observer *)part;
    observer->is_stopping = true;
    collect(part, 0);
    visit_all(observer, monotonic_ns());
    collect(part, 0);
}

static void free_observer(struct recorder_part *part)
{
    struct observer *observer = (struct observer *)part;
    if (observer->pool)
        g_thread_pool_free(observer->pool, FALSE, TRUE);
    g_autoptr(GList) loops = g_hash_table_get_values(observer->loops);
    for (const GList *loop = loops; loop; loop = loop->next)
        free_loop(observer, loop->data);
    g_hash_table_unref(observer->loops);
    g_async_queue_unref(observer->finished);
    g_free(observer);
}

void observer_add(struct recorder *recorder, const struct observer_kind *kind, uint32_t threshold_ms)
{
    struct observer *observer = g_new(struct observer, 1);
    *observer = (struct observer){
        .part = {.collect = collect, .cycle = cycle, .stopping = stopping, .free = free_observer},
        .recorder = recorder,
        .kind = kind,
        .threshold_ns = threshold_ms * NS_PER_MS,
        .loops = g_hash_table_new(NULL, NULL),
        .finished = g_async_queue_new(),
        .credit_ns = MOST_CREDIT_NS};
    recorder_add(recorder, &observer->part);
}
