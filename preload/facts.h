/*
 * Reads the facts of an event out of libuv's structures, for the shim and the eBPF programs alike.
 * Define PEEK(type, address) first to read the target's memory some other way than directly.
 */
#pragma once

#include "preload/event.h"
#include "preload/inlined.h"
#include "preload/sites.h"
#include "preload/uv_layout.h"

#ifndef PEEK
#define PEEK(type, address) (*(const type *)(address))
#endif

struct callback_facts {
    uint8_t kind; /* enum callback_kind */
    int32_t fd;
    uint64_t id; /* a pool request; a timer's deadline in ms; a signal's number; a child's pid */
};

INLINED int queue_is_filled(uint64_t queue)
{
    return PEEK(uint64_t, queue) != queue;
}

INLINED int is_helper_loop(uint64_t loop)
{
    return !(PEEK(uint32_t, PEEK(uint64_t, loop + LOOP_INTERNAL_FIELDS)) & LOOP_MEASURES_IDLE_TIME);
}

INLINED uint8_t run_flags(uint64_t loop, int mode)
{
    return (mode ? RUN_ONE_PASS : 0) | (is_helper_loop(loop) ? RUN_HELPER_LOOP : 0);
}

/* The two parts of a loop that poll_flags reads, so that a probe can fetch each at once. */
enum {
    LOOP_HEAD_WORDS = LOOP_PENDING_QUEUE / 8 + 1,
    LOOP_TAIL = LOOP_CLOSING_HANDLES,
    LOOP_TAIL_WORDS = (LOOP_TIMER_HEAP - LOOP_TAIL) / 8 + 1,
};

/* `internal_flags` is what the loop's internal fields start with. */
INLINED uint8_t poll_flags_from(uint64_t loop, const uint64_t *head, const uint64_t *tail,
                                uint32_t internal_flags)
{
    int active = (uint32_t)head[LOOP_ACTIVE_HANDLES / 8] || (uint32_t)head[LOOP_ACTIVE_REQUESTS / 8];
    return ((uint32_t)head[LOOP_STOP_FLAG / 8] ? POLL_STOPPING : 0) | (active ? 0 : POLL_NOTHING_ACTIVE) |
           (head[LOOP_PENDING_QUEUE / 8] != loop + LOOP_PENDING_QUEUE ? POLL_HAS_PENDING : 0) |
           (tail[(LOOP_IDLE_HANDLES - LOOP_TAIL) / 8] != loop + LOOP_IDLE_HANDLES ? POLL_HAS_IDLE : 0) |
           (tail[(LOOP_CLOSING_HANDLES - LOOP_TAIL) / 8] ? POLL_HAS_CLOSING : 0) |
           (tail[(LOOP_TIMER_HEAP - LOOP_TAIL) / 8] ? POLL_HAS_TIMER : 0) |
           (internal_flags & LOOP_MEASURES_IDLE_TIME ? 0 : POLL_HELPER_LOOP);
}

/* Of a loop in this very process. */
INLINED uint8_t poll_flags(uint64_t loop)
{
    return poll_flags_from(loop, (const uint64_t *)loop, (const uint64_t *)(loop + LOOP_TAIL),
                           PEEK(uint32_t, PEEK(uint64_t, loop + LOOP_INTERNAL_FIELDS)));
}

/* In ms of CLOCK_MONOTONIC; 0 if the loop has no timer. */
INLINED uint64_t next_timer_deadline(uint64_t loop)
{
    uint64_t first = PEEK(uint64_t, loop + LOOP_TIMER_HEAP);
    return first ? PEEK(uint64_t, first - TIMER_HEAP_NODE + TIMER_DEADLINE) : 0;
}

INLINED int is_in_node(const struct landmarks *marks, uint64_t address)
{
    return address >= marks->node_start && address < marks->node_end;
}

INLINED bool has_bytes(uint64_t address, const char *bytes, uint32_t size)
{
#pragma GCC unroll 32
    for (uint32_t i = 0; i < size; i++)
        if (PEEK(char, address + i) != bytes[i])
            return false;
    return true;
}

#define LABEL_IS(address, text) has_bytes(address, text, sizeof text)

/* `run` is the function that was given to uv_queue_work. */
INLINED uint8_t queued_work_kind(const struct landmarks *marks, uint64_t request, uint64_t run)
{
    if (!is_in_node(marks, run))
        return CALLBACK_ADDON;
    /* Node's ThreadPoolWork keeps a label such as "zlib" right after its request. */
    uint64_t label = PEEK(uint64_t, request + QUEUED_SIZE);
    if (!is_in_node(marks, label))
        return CALLBACK_WORK;
    return LABEL_IS(label, "crypto")              ? CALLBACK_CRYPTO
           : LABEL_IS(label, "zlib")              ? CALLBACK_ZLIB
           : LABEL_IS(label, "fs.readfile")       ? CALLBACK_READ_FILE
           : LABEL_IS(label, "fs.writefile")      ? CALLBACK_WRITE_FILE
           : LABEL_IS(label, "fs.cp")             ? CALLBACK_COPY_TREE
           : LABEL_IS(label, "readdir_recursive") ? CALLBACK_LIST_TREE
           : LABEL_IS(label, "node_api")          ? CALLBACK_ADDON
                                                  : CALLBACK_WORK;
}

INLINED uint8_t fs_kind(uint64_t request)
{
    uint32_t type = PEEK(uint32_t, request + FS_TYPE);
    return CALLBACK_FS + (type < EVENT_KIND_LIMIT - CALLBACK_FS ? type : 0);
}

/* `work` is the struct uv__work inside a request, and `done` its completion function. */
INLINED uint8_t work_kind(const struct landmarks *marks, uint64_t work, uint64_t done)
{
    if (done == marks->work_done[WORK_FS])
        return fs_kind(work - FS_WORK);
    if (done == marks->work_done[WORK_LOOKUP])
        return CALLBACK_DNS_LOOKUP;
    if (done == marks->work_done[WORK_REVERSE])
        return CALLBACK_DNS_REVERSE;
    /* That leaves uv_queue_work, and uv_random, whose request is the longer one. */
    uint64_t request = work - QUEUED_WORK;
    if (PEEK(uint32_t, request + REQUEST_TYPE) != REQUEST_WORK)
        return CALLBACK_WORK;
    return queued_work_kind(marks, request, PEEK(uint64_t, request + QUEUED_WORK_CB));
}

/* As it is delivered. libuv clears the function once it has run. */
INLINED int work_was_cancelled(uint64_t work)
{
    return PEEK(uint64_t, work + WORK_RUN) != 0;
}

/* Of a request that has run: a negative errno if it is a file request that failed, else 0. */
INLINED int32_t work_error(uint8_t kind, uint64_t work)
{
    /* NOLINTNEXTLINE(*.FixedAddressDereference): the address is a request's, not a constant */
    int64_t result = kind >= CALLBACK_FS ? PEEK(int64_t, work - FS_WORK + FS_RESULT) : 0;
    return result < 0 ? (int32_t)result : 0;
}

INLINED struct callback_facts facts_of(uint8_t kind, int32_t fd, uint64_t id)
{
    return (struct callback_facts){kind, fd, id};
}

INLINED struct callback_facts own_callback_facts(const struct landmarks *marks, uint64_t handle)
{
    uint64_t callback = PEEK(uint64_t, handle + HANDLE_OWN_CB);
    switch (PEEK(uint32_t, handle + HANDLE_TYPE)) {
    case TYPE_TIMER:
        return facts_of(callback == marks->run_timers ? CALLBACK_TIMER_BATCH : CALLBACK_NATIVE_TIMER, -1,
                        PEEK(uint64_t, handle + TIMER_DEADLINE));
    case TYPE_ASYNC:
        /* The pool's own handle only delivers requests, and each of those has a site. */
        if (handle == PEEK(uint64_t, handle + HANDLE_LOOP) + LOOP_POOL_ASYNC)
            break;
        return facts_of(callback == marks->on_message ? CALLBACK_MESSAGE : CALLBACK_ASYNC, -1, 0);
    case TYPE_SIGNAL:
        /* libuv's own SIGCHLD handle, the one inside the loop, only delivers child exits. */
        if (handle - PEEK(uint64_t, handle + HANDLE_LOOP) == LOOP_CHILD_WATCHER)
            break;
        return facts_of(CALLBACK_SIGNAL, -1, PEEK(uint32_t, handle + SIGNAL_NUMBER));
    case TYPE_PROCESS:
        return facts_of(CALLBACK_CHILD_EXIT, -1, PEEK(uint32_t, handle + PROCESS_PID));
    case TYPE_POLL:
        return facts_of(CALLBACK_FD_READY, PEEK(int32_t, handle + POLL_HANDLE_FD), 0);
    case TYPE_IDLE:
        return facts_of(CALLBACK_IDLE, -1, 0);
    case TYPE_PREPARE:
        return facts_of(CALLBACK_PREPARE, -1, 0);
    case TYPE_CHECK:
        return facts_of(CALLBACK_CHECK, -1, 0);
    default:
        break;
    }
    return facts_of(CALLBACK_NONE, -1, 0);
}

INLINED struct callback_facts read_facts(uint64_t stream)
{
    uint32_t type = PEEK(uint32_t, stream + HANDLE_TYPE);
    uint8_t kind = __builtin_expect(type == TYPE_TCP, 1) ? CALLBACK_TCP_READ
                   : type == TYPE_PIPE                   ? CALLBACK_PIPE_READ
                   : type == TYPE_TTY                    ? CALLBACK_TTY_READ
                                                         : CALLBACK_NONE;
    return facts_of(kind, kind ? PEEK(int32_t, stream + STREAM_FD) : -1, 0);
}

/* Of a write, connect, shutdown or UDP send request. */
INLINED uint64_t request_handle(uint64_t request)
{
    uint32_t type = PEEK(uint32_t, request + REQUEST_TYPE);
    return PEEK(uint64_t, request + (type == REQUEST_WRITE     ? WRITE_HANDLE
                                     : type == REQUEST_CONNECT ? CONNECT_HANDLE
                                                               : SHUTDOWN_HANDLE));
}

INLINED struct callback_facts request_facts(uint64_t request)
{
    switch (PEEK(uint32_t, request + REQUEST_TYPE)) {
    case REQUEST_WRITE:
        return facts_of(CALLBACK_WRITE_DONE, PEEK(int32_t, request_handle(request) + STREAM_FD), 0);
    case REQUEST_CONNECT:
        return facts_of(CALLBACK_CONNECT, PEEK(int32_t, request_handle(request) + STREAM_FD), 0);
    case REQUEST_SHUTDOWN:
        return facts_of(CALLBACK_SHUTDOWN, PEEK(int32_t, request_handle(request) + STREAM_FD), 0);
    case REQUEST_UDP_SEND:
        return facts_of(CALLBACK_UDP_SEND, PEEK(int32_t, request_handle(request) + UDP_FD), 0);
    case REQUEST_FS:
        return facts_of(fs_kind(request), -1, 0);
    default:
        return facts_of(CALLBACK_NONE, -1, 0);
    }
}

/* `object` is the first argument of the call at a site with this role. */
INLINED struct callback_facts callback_facts(const struct landmarks *marks, enum site_role role,
                                             uint64_t object)
{
    switch (role) {
    case SITE_HANDLE_CALLBACK:
        return own_callback_facts(marks, object);
    case SITE_WATCHER_CALLBACK:
        /* Node's own watchers do nothing, or run immediates, which have a site. Addons' are kept. */
        if (is_in_node(marks, PEEK(uint64_t, object + HANDLE_OWN_CB)))
            return facts_of(CALLBACK_NONE, -1, 0);
        return own_callback_facts(marks, object);
    case SITE_CLOSE_CALLBACK:
        return facts_of(CALLBACK_CLOSE, -1, 0);
    case SITE_READ_CALLBACK:
        return read_facts(object);
    case SITE_UDP_READ_CALLBACK:
        return facts_of(CALLBACK_UDP_READ, PEEK(int32_t, object + UDP_FD), 0);
    case SITE_ACCEPT_CALLBACK:
        return facts_of(CALLBACK_ACCEPT, PEEK(int32_t, object + STREAM_FD), 0);
    case SITE_FS_WATCH_CALLBACK:
        return facts_of(
            PEEK(uint32_t, object + HANDLE_TYPE) == TYPE_FS_EVENT ? CALLBACK_FS_WATCH : CALLBACK_NONE, -1, 0);
    case SITE_WRITE_CALLBACK:
    case SITE_SHUTDOWN_CALLBACK:
    case SITE_URING_CALLBACK:
        return request_facts(object);
    case SITE_WORK_DONE:
        return facts_of(work_kind(marks, object, PEEK(uint64_t, object + WORK_DONE)), -1, object);
    case SITE_IMMEDIATES:
        return facts_of(CALLBACK_IMMEDIATE_BATCH, -1, 0);
    case SITE_NATIVE_IMMEDIATE:
        return facts_of(CALLBACK_NATIVE_IMMEDIATE, -1, 0);
    default:
        return facts_of(CALLBACK_NONE, -1, 0);
    }
}
