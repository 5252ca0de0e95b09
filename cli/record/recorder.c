#include "cli/record/recorder.h"

#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "cli/base/error.h"
#include "cli/record/event_list.h"

enum {
    MOST_READY = 256,
    MOST_READY_ROUNDS = 64,
    BUSY_CYCLE_EVENTS = 8192,
    EVENTS_BETWEEN_YIELDS = 256,
    EVENTS_BETWEEN_RARE_YIELDS = 4096,
};

static constexpr uint64_t BUSY_PERIOD_NS = 3 * NS_PER_MS;
static constexpr uint64_t LONGEST_PERIOD_NS = 20 * NS_PER_MS;
static constexpr uint64_t SPARE_NS = 4 * NS_PER_MS;

struct watch {
    void (*ready)(void *context, int fd);
    void *context;
};

struct recorder {
    struct model *model;
    GPtrArray *parts, *observers;
    GPtrArray *streams; /* of this cycle, as a heap by next time */
    GArray *emitted;    /* struct event, each owning its data */
    GHashTable *watches;
    int epoll_fd;
    uint64_t last_ns, period_ns;
    uint64_t on_time_until_ns; /* for this cycle */
    size_t yield_mask;         /* one less than a power of two */
    bool is_stopping;
    enum trace_ending ending;
};

struct recorder *recorder_new(void)
{
    struct recorder *recorder = g_new(struct recorder, 1);
    *recorder = (struct recorder){.model = model_new(),
                                  .parts = g_ptr_array_new(),
                                  .observers = g_ptr_array_new(),
                                  .streams = g_ptr_array_new(),
                                  .emitted = event_list_new(),
                                  .watches = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                                  .yield_mask = EVENTS_BETWEEN_YIELDS - 1};
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    for (guint i = recorder->parts->len; i-- > 0;) {
        struct recorder_part *part = recorder->parts->pdata[i];
        if (part->free)
            part->free(part);
    }
    model_free(recorder->model);
    g_ptr_array_unref(recorder->parts);
    g_ptr_array_unref(recorder->observers);
    g_ptr_array_unref(recorder->streams);
    g_array_unref(recorder->emitted);
    g_hash_table_unref(recorder->watches);
    close(recorder->epoll_fd);
    g_free(recorder);
}

struct model *recorder_model(const struct recorder *recorder)
{
    return recorder->model;
}

void recorder_add(struct recorder *recorder, struct recorder_part *part)
{
    g_ptr_array_add(recorder->parts, part);
    if (part->event)
        g_ptr_array_add(recorder->observers, part);
}

#define TELL_PARTS(recorder, function, ...)                                                                  \
    for (guint i = 0; i < (recorder)->parts->len; i++) {                                                     \
        struct recorder_part *part = (recorder)->parts->pdata[i];                                            \
        if (part->function)                                                                                  \
            part->function(part, ##__VA_ARGS__);                                                             \
    }

void recorder_emit(struct recorder *recorder, const struct event *event)
{
    event_list_add(recorder->emitted, event);
}

void recorder_note(struct recorder *recorder, uint32_t pid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    notice("pid %u: %s", pid, text);
    recorder_emit(recorder, &(struct event){.time_ns = monotonic_ns(),
                                            .data = text,
                                            .size = strlen(text),
                                            .pid = pid,
                                            .tid = pid,
                                            .type = EVENT_NOTE});
}

void recorder_watch(struct recorder *recorder, int fd, void (*ready)(void *context, int fd), void *context)
{
    g_hash_table_insert(recorder->watches, GINT_TO_POINTER(fd),
                        g_memdup2(&(struct watch){ready, context}, sizeof(struct watch)));
    epoll_ctl(recorder->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}});
}

void recorder_unwatch(struct recorder *recorder, int fd)
{
    if (g_hash_table_remove(recorder->watches, GINT_TO_POINTER(fd)))
        epoll_ctl(recorder->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

void recorder_hurry(struct recorder *recorder, uint64_t within_ns)
{
    recorder->period_ns = MIN(recorder->period_ns, within_ns);
}

void recorder_yield_rarely(struct recorder *recorder)
{
    recorder->yield_mask = EVENTS_BETWEEN_RARE_YIELDS - 1;
}

void recorder_stop(struct recorder *recorder, enum trace_ending ending)
{
    if (!recorder->is_stopping)
        recorder->ending = ending;
    recorder->is_stopping = true;
}

static bool has_next(struct event_stream *stream)
{
    return stream->next < stream->end || (stream->refill && stream->refill(stream));
}

void recorder_merge(struct recorder *recorder, struct event_stream *stream)
{
    if (has_next(stream))
        g_ptr_array_add(recorder->streams, stream);
}

static uint64_t time_at(const GPtrArray *heap, guint index)
{
    return index < heap->len ? ((const struct event_stream *)heap->pdata[index])->next->time_ns : UINT64_MAX;
}

static void sift_down(GPtrArray *heap, guint index)
{
    for (guint child; (child = 2 * index + 1) < heap->len; index = child) {
        child += time_at(heap, child + 1) < time_at(heap, child);
        if (time_at(heap, index) <= time_at(heap, child))
            break;
        void *parent = heap->pdata[index];
        heap->pdata[index] = heap->pdata[child];
        heap->pdata[child] = parent;
    }
}

static inline void deliver(struct recorder *recorder, struct event *event)
{
    recorder->last_ns = event->time_ns = MAX(event->time_ns, recorder->last_ns);
    if (G_UNLIKELY(event->type == EVENT_NOTE && event->kind == NOTE_FROM_SHIM && event->size))
        notice("pid %u: %.*s", event->pid, (int)event->size, (const char *)event->data);
    for (guint i = 0; i < recorder->observers->len; i++) {
        struct recorder_part *observer = recorder->observers->pdata[i];
        observer->event(observer, event);
    }
    model_feed(recorder->model, event);
}

/*
 * A thread that wakes on this CPU would otherwise wait for the whole cycle. A collector that is late keeps
 * the CPU, so it cannot be starved into losing events, as one with a low priority could.
 */
static void give_way(const struct recorder *recorder)
{
    if (monotonic_ns() < recorder->on_time_until_ns)
        sched_yield();
}

/* Whatever caused an event was published before it, so nothing up to the horizon comes before its cause. */
static size_t merge_streams(struct recorder *recorder, uint64_t horizon_ns)
{
    GPtrArray *heap = recorder->streams;
    for (guint i = heap->len / 2; i-- > 0;)
        sift_down(heap, i);
    size_t count = 0;
    while (time_at(heap, 0) <= horizon_ns) {
        struct event_stream *stream = heap->pdata[0];
        uint64_t until_ns = MIN(horizon_ns, MIN(time_at(heap, 1), time_at(heap, 2)));
        bool has_more;
        do {
            deliver(recorder, stream->next++);
            if ((++count & recorder->yield_mask) == 0)
                give_way(recorder);
        } while ((has_more = has_next(stream)) && stream->next->time_ns <= until_ns);
        if (!has_more)
            g_ptr_array_remove_index_fast(heap, 0);
        sift_down(heap, 0);
    }
    g_ptr_array_set_size(heap, 0);
    return count;
}

void recorder_drain(struct recorder *recorder, uint64_t horizon_ns)
{
    merge_streams(recorder, horizon_ns);
}

static int by_time(const void *left_event, const void *right_event)
{
    const struct event *left = left_event, *right = right_event;
    return (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns);
}

static void serve_watches(struct recorder *recorder)
{
    struct epoll_event ready[MOST_READY];
    int count;
    for (int round = 0;
         round < MOST_READY_ROUNDS && (count = epoll_wait(recorder->epoll_fd, ready, MOST_READY, 0)) > 0;
         round++) {
        for (int i = 0; i < count; i++) {
            const struct watch *watch =
                g_hash_table_lookup(recorder->watches, GINT_TO_POINTER(ready[i].data.fd));
            if (watch)
                watch->ready(watch->context, ready[i].data.fd);
        }
    }
}

static uint64_t run_cycle(struct recorder *recorder)
{
    uint64_t horizon_ns = monotonic_ns();
    recorder->period_ns = LONGEST_PERIOD_NS;
    serve_watches(recorder);
    TELL_PARTS(recorder, collect, horizon_ns)

    /* Parts may emit while these are delivered, so they get a list of their own. */
    g_autoptr(GArray) emitted = recorder->emitted;
    recorder->emitted = event_list_new();
    struct event_stream own = {};
    if (emitted->len) {
        g_array_sort(emitted, by_time);
        own.next = (struct event *)emitted->data;
        own.end = own.next + emitted->len;
        recorder_merge(recorder, &own);
    }
    if (merge_streams(recorder, horizon_ns) > BUSY_CYCLE_EVENTS)
        recorder_hurry(recorder, BUSY_PERIOD_NS);
    for (; own.next != own.end; own.next++)
        recorder_emit(recorder, own.next);
    TELL_PARTS(recorder, cycle, horizon_ns)
    return horizon_ns;
}

enum trace_ending recorder_run(struct recorder *recorder, uint64_t duration_ns)
{
    uint64_t deadline_ns = duration_ns ? monotonic_ns() + duration_ns : UINT64_MAX;
    for (;;) {
        uint64_t horizon_ns = run_cycle(recorder);
        if (horizon_ns >= deadline_ns)
            recorder_stop(recorder, ENDING_DURATION);
        if (recorder->is_stopping)
            break;
        uint64_t wake_ns = MIN(horizon_ns + recorder->period_ns, deadline_ns), now_ns = monotonic_ns();
        recorder->on_time_until_ns = wake_ns + SPARE_NS;
        if (wake_ns > now_ns)
            ppoll(&(struct pollfd){recorder->epoll_fd, POLLIN, 0}, 1,
                  &(struct timespec){0, (long)(wake_ns - now_ns)}, NULL);
    }
    /* Once for what happened up to the stop, and once for what the parts have to say about it. */
    run_cycle(recorder);
    TELL_PARTS(recorder, stopping)
    uint64_t end_ns = run_cycle(recorder);
    TELL_PARTS(recorder, stopped, recorder->ending, end_ns)
    return recorder->ending;
}
