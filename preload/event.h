/*
 * The raw events that both back ends emit and the trace stores: facts, with no interpretation.
 * The numbers are part of the file format. Add at the end of a list; never renumber.
 */
#pragma once

#include <stdint.h>

enum event_type {
    /* These open a span on their thread. A phase lasts until the next; the rest, until an EVENT_END. */
    EVENT_PHASE = 1,    /* kind: enum phase; value: 1 if idle or prepare has handles; id: next timer, in ms */
    EVENT_POLL = 2,     /* the poll phase. kind: enum poll_flag; timeout_ms; iteration, or 0 if unknown */
    EVENT_WAIT = 3,     /* an epoll wait that may block. timeout_ms, or TIMEOUT_NOT_SEEN */
    EVENT_CALLBACK = 4, /* kind: enum callback_kind; fd or -1; id: see struct callback_facts */
    EVENT_DRAIN = 5,    /* kind: enum drain_kind */
    EVENT_GC = 6,       /* kind: V8's GCType */
    EVENT_JS_CALL = 7,  /* one JS callback, with --detail js */
    EVENT_RUN = 8,      /* uv_run. kind: enum run_flag; fd: the loop's epoll descriptor; address: the loop */
    EVENT_END = 9,      /* kind: the type of the event that opened the span; value: what a wait returned */

    /* Pool requests. kind: enum callback_kind; id: the request, as in the callback that delivers it. */
    EVENT_WORK_SUBMIT = 10,
    EVENT_WORK_START = 11,
    EVENT_WORK_FINISH = 12, /* value: a negative errno if a file request is known to have failed */

    EVENT_OUTPUT = 13,      /* fd: 1 or 2; data: the bytes written */
    EVENT_LOOP = 14,        /* a loop that was already running; the fields of EVENT_RUN */
    EVENT_THREAD_END = 15,  /* the thread's loop was closed */
    EVENT_EXITING = 16,     /* this thread is in exit() */
    EVENT_PROCESS = 17,     /* data: "key=value" strings, each ended by a NUL */
    EVENT_PROCESS_END = 18, /* the process is gone */
    EVENT_LOSS = 19,        /* kind: enum loss_kind; count: how many events were missed */
    EVENT_NOTE = 20,        /* kind: enum note_kind; data: text on what could not be recorded, and why */
    EVENT_RESUME = 21,      /* in a chunk's carry only: the phase that is under way */
    EVENT_LEVEL = 22,       /* kind: 0 if all is recorded, higher for less; data: the level in words */

    /* Described where they are written. The model hands them to its sinks as they are. */
    EVENT_JS_SITE = 23,
    EVENT_JS_RUNS = 24,
    EVENT_SAMPLE = 26,
    EVENT_SUBMIT_CAPTURE = 27, /* raw stack bytes, which may hold payload: never stored */
    EVENT_SUBMIT_STACK = 28,
    EVENT_HANDLES = 29,
    EVENT_SOCKETS = 30,
    EVENT_CPU = 31,
    EVENT_LOOP_COUNTERS = 32,
    EVENT_EXCERPT = 33, /* only in a slow ring: never stored */
    EVENT_TOTALS = 34,

    EVENT_TYPE_LIMIT = 64,
};

enum {
    EVENT_KIND_LIMIT = 128,
    TIMEOUT_NOT_SEEN = -2, /* the wait began before the recording; -1 is a wait with no limit */
};

enum phase {
    PHASE_UNKNOWN,
    PHASE_MAIN,
    PHASE_TIMERS,
    PHASE_PENDING,
    PHASE_IDLE,
    PHASE_PREPARE,
    PHASE_POLL,
    PHASE_CHECK,
    PHASE_CLOSE,
    PHASE_EXIT,
    PHASE_COUNT,
};

/* The state of the loop as poll began. */
enum poll_flag {
    POLL_STOPPING = 1,
    POLL_NOTHING_ACTIVE = 2,
    POLL_HAS_PENDING = 4,
    POLL_HAS_IDLE = 8,
    POLL_HAS_CLOSING = 16,
    POLL_HAS_TIMER = 32,
    POLL_HELPER_LOOP = 64,
};

enum run_flag {
    RUN_ONE_PASS = 1,    /* not UV_RUN_DEFAULT */
    RUN_HELPER_LOOP = 2, /* not the loop of a JS thread */
};

enum loss_kind {
    LOSS_ON_THREAD, /* between this event and the thread's next */
    LOSS_ELSEWHERE, /* on threads that are not known */
};

enum note_kind {
    NOTE_STORED,
    NOTE_FROM_SHIM, /* which cannot print, so the recorder also says it on stderr */
};

enum drain_kind {
    DRAIN_TICKS,      /* ticks, and the microtasks between them */
    DRAIN_MICROTASKS, /* microtasks alone */
};

enum callback_kind {
    CALLBACK_NONE, /* libuv's or Node's own housekeeping; not recorded */
    CALLBACK_TIMER_BATCH,
    CALLBACK_IMMEDIATE_BATCH,
    CALLBACK_NATIVE_TIMER,
    CALLBACK_NATIVE_IMMEDIATE,
    CALLBACK_TCP_READ,
    CALLBACK_PIPE_READ,
    CALLBACK_TTY_READ,
    CALLBACK_UDP_READ,
    CALLBACK_ACCEPT,
    CALLBACK_CONNECT,
    CALLBACK_WRITE_DONE,
    CALLBACK_SHUTDOWN,
    CALLBACK_UDP_SEND,
    CALLBACK_CLOSE,
    CALLBACK_SIGNAL,
    CALLBACK_CHILD_EXIT,
    CALLBACK_MESSAGE,
    CALLBACK_ASYNC,
    CALLBACK_FD_READY,
    CALLBACK_FS_WATCH,
    CALLBACK_IDLE,
    CALLBACK_PREPARE,
    CALLBACK_CHECK,
    /* From here on, pool requests. */
    CALLBACK_WORK = 48,
    CALLBACK_CRYPTO,
    CALLBACK_ZLIB,
    CALLBACK_ADDON,
    CALLBACK_DNS_LOOKUP,
    CALLBACK_DNS_REVERSE,
    /* Each of these is one request in Node 26, and a series of CALLBACK_FS before. */
    CALLBACK_READ_FILE,
    CALLBACK_WRITE_FILE,
    CALLBACK_COPY_TREE,
    CALLBACK_LIST_TREE,
    CALLBACK_FS = 64, /* plus the uv_fs_type */
};

struct event {
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    union {
        uint64_t id, iteration, address, count;
    };
    const void *data; /* borrowed: good until the call that hands over the event returns */
    uint32_t size;
    union {
        int32_t value, fd, timeout_ms;
    };
    uint32_t pid, tid;
    uint8_t type, kind;
};
