/* The places in Node that the resolver finds and both back ends hook. */
#pragma once

#include <stdint.h>

enum site_role {
    /* The entry of a function. */
    SITE_RUN,              /* uv_run(loop, mode) */
    SITE_LOOP_CLOSE,       /* uv_loop_close(loop) */
    SITE_WORK_SUBMIT,      /* uv__work_submit(loop, work, kind, run, done) */
    SITE_QUEUE_WORK,       /* uv_queue_work(loop, request, run, done), where it has the above inlined */
    SITE_LOAD_ENVIRONMENT, /* node::LoadEnvironment(env, start, preload) */

    /* The calls in uv_run. */
    SITE_TIMERS,
    SITE_IDLE,
    SITE_PREPARE,
    SITE_POLL, /* uv__io_poll(loop, timeout) */
    SITE_CHECK,

    /* Calls through a field of their first argument, which is a handle or request. */
    SITE_HANDLE_CALLBACK,
    SITE_WATCHER_CALLBACK, /* idle, prepare, check: passed several times in every iteration */
    SITE_CLOSE_CALLBACK,
    SITE_READ_CALLBACK,
    SITE_UDP_READ_CALLBACK,
    SITE_ACCEPT_CALLBACK,
    SITE_WRITE_CALLBACK,
    SITE_SHUTDOWN_CALLBACK,
    SITE_FS_WATCH_CALLBACK,
    SITE_URING_CALLBACK,
    SITE_WORK_DONE,
    SITE_WORK_RUN,

    /* Calls in Node. */
    SITE_IMMEDIATES, /* CheckImmediate, once it has found JS immediates to run */
    SITE_NATIVE_IMMEDIATE,
    SITE_MESSAGE,     /* MessagePort::OnMessage, as it hands one to JS */
    SITE_DRAIN_TICKS, /* InternalCallbackScope::Close */
    SITE_DRAIN_MICROTASKS,

    /* Calls from libuv to libc. */
    SITE_EPOLL_WAIT,
    SITE_WRITE,
    SITE_WRITEV,
    SITE_DUP,

    /* For probes only: the shim asks V8 to call it. */
    SITE_GC, /* the entry of Heap::CollectGarbage(heap, space) */

    SITE_ROLE_COUNT,
};

/* The same file where libuv is linked statically. */
enum image_id {
    IMAGE_NODE,
    IMAGE_UV,
    IMAGE_COUNT,
};

enum work_family {
    WORK_FS,
    WORK_LOOKUP,
    WORK_REVERSE,
    WORK_FAMILY_COUNT
};

/* Addresses that tell one kind of callback from another; 0 where not found. */
struct landmarks {
    uint64_t node_start, node_end;
    uint64_t run_timers, on_message;
    uint64_t work_done[WORK_FAMILY_COUNT];
};

/* From link-time addresses to those of a process, given where each image was loaded. */
static inline void landmarks_relocate(struct landmarks *marks, const uint64_t bias[IMAGE_COUNT])
{
    marks->node_start += bias[IMAGE_NODE];
    marks->node_end += bias[IMAGE_NODE];
    marks->run_timers += bias[IMAGE_NODE];
    marks->on_message += bias[IMAGE_NODE];
    for (int family = 0; family < WORK_FAMILY_COUNT; family++)
        marks->work_done[family] += bias[IMAGE_UV];
}
