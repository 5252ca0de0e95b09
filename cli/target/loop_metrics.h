/* Finds a process's JS loops and reads libuv's own counters, from outside and with no probe. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Offsets in a loop's internal fields. They are not libuv's ABI, and moved when it began to count. */
struct metrics_layout {
    bool has_counts; /* of iterations and I/O events, right after the flags */
    uint32_t wait_start, idle;
};

struct metrics_layout metrics_layout_for(uint32_t uv_version);

/* Times are by the process's own CLOCK_MONOTONIC. */
struct loop_metrics {
    int64_t iterations, io_events; /* -1 if unknown */
    uint64_t wait_start_ns;        /* 0 unless it is in a wait that may block */
    uint64_t idle_ns;              /* of the waits that are over */
    uint64_t time_ms;              /* set after each poll, and whenever JS starts a timer */
    int32_t epoll_fd;
};

/* False unless the loop of a JS thread is at this address. */
bool loop_metrics_read(uint32_t pid, uint64_t loop, struct metrics_layout layout,
                       struct loop_metrics *metrics);

/* The address of a worker's loop, which lies near the top of its stack; 0 for any other thread. */
uint64_t loop_of_worker(uint32_t pid, uint32_t tid, struct metrics_layout layout);

/* How far the process's CLOCK_MONOTONIC is ahead of the host's; not 0 only in a time namespace. */
int64_t clock_offset_ns(uint32_t pid);
