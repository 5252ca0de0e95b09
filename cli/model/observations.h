/*
 * The data of the events that the collector adds by looking at a loop's thread from outside.
 * Each has the thread's ids, and may stand a little later in the trace than the look that it tells of.
 */
#pragma once

#include <string.h>

#include "preload/event.h"

/*
 * EVENT_LOOP_COUNTERS: what a loop did in a time that ends with the event and that no spans cover.
 * kind: enum counters_flag; iteration: libuv's count, or 0; value: with COUNTERS_POLLED, how many ns ago.
 */
enum counters_flag {
    COUNTERS_POLLED = 1,      /* it has polled since the last such event, and is busy again */
    COUNTERS_WAITING = 2,     /* it is waiting now */
    COUNTERS_POOL_UNSEEN = 4, /* the pool requests under way will not be seen to end */
};

struct loop_counters {
    int64_t elapsed_ns, idle_ns, iterations, io_events; /* -1 if unknown */
};

/* EVENT_CPU: how the scheduler treated the thread between two looks. kind: enum cpu_flag */
struct cpu_interval {
    uint64_t from_ns, to_ns;
    uint64_t cpu_ns;
    uint64_t runqueue_ns;  /* the kernel adds a wait when it is over, so this may have begun earlier */
    uint64_t throttled_ns; /* the part of that in which its cgroup had used up its quota */
    uint64_t stopped_ns;   /* the end of the interval, or its start if the thread has gone on since */
};

enum cpu_flag {
    CPU_IS_STOPPED = 1, /* at the second look */
};

/* EVENT_SOCKETS: the waiters that have waited longest. id: when it looked; value: how many sockets were
 * ready; kind: enum look_flag */
struct waiter {
    uint64_t since_ns; /* it was waiting by then */
    int32_t fd;
    uint32_t kind;   /* enum waiter_kind */
    uint32_t queued; /* bytes, or a listener's connections */
    char address[132];
};

enum waiter_kind {
    WAITER_SOCKET,
    WAITER_LISTENER,
    WAITER_MESSAGE,
    WAITER_TIMER,
};

enum look_flag {
    LOOK_SAW_SOCKETS = 1,
    LOOK_SAW_MEMORY = 2, /* and so messages and timers */
};

/* Copies the index'th structure out of an event's data, which need not be aligned; false past its end. */
static inline bool event_item(const struct event *event, size_t index, void *item, size_t size)
{
    if (index >= event->size / size)
        return false;
    memcpy(item, (const char *)event->data + index * size, size);
    return true;
}

/* EVENT_HANDLES: what keeps the loop alive, as pairs of strings, each ended by a NUL. Sent when it changes.
 */
struct handle_entry {
    const char *kind, *detail;
};

/* Reads the entry at *offset and moves past it; false at the end. */
static inline bool handles_next(const char *bytes, size_t size, size_t *offset, struct handle_entry *entry)
{
    const char *kind_end = *offset < size ? memchr(bytes + *offset, 0, size - *offset) : NULL;
    const char *detail_end = kind_end ? memchr(kind_end + 1, 0, bytes + size - (kind_end + 1)) : NULL;
    if (!detail_end)
        return false;
    *entry = (struct handle_entry){bytes + *offset, kind_end + 1};
    *offset = detail_end + 1 - bytes;
    return true;
}
