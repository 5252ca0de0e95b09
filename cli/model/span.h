/* What the model makes of events: something with a start, a length and a place in a loop. */
#pragma once

#include "cli/model/js_site.h"

enum span_type {
    SPAN_PHASE,
    SPAN_WAIT,     /* the part of poll spent blocked; the only idle time */
    SPAN_CALLBACK, /* from libuv */
    SPAN_DRAIN,    /* of ticks and microtasks */
    SPAN_GC,
    SPAN_JS_CALL,     /* kind: enum js_kind; timeout_ms: a timer's delay */
    SPAN_NESTED_LOOP, /* a loop run from inside a callback, as spawnSync does; its waits are not idle time */
    SPAN_WORK,        /* a pool request, from submit to delivery, on the thread of its loop */
    SPAN_OUTPUT,      /* one line */
    SPAN_LOSS,
    SPAN_NOTE,
    SPAN_PROCESS, /* no length: a process has appeared */
    SPAN_LEVEL,   /* no length: from here on, the eBPF back end records this much of the process */
    SPAN_TYPE_COUNT,
};

enum timeout_reason {
    TIMEOUT_UNKNOWN,
    TIMEOUT_STOPPING,
    TIMEOUT_NOTHING_ACTIVE,
    TIMEOUT_PENDING,
    TIMEOUT_IDLE, /* which is how Node says that an immediate is queued */
    TIMEOUT_CLOSING,
    TIMEOUT_TIMER,
    TIMEOUT_NO_TIMER,
};

/* Any signed field below may be unknown. */
#define UNKNOWN (-1)

struct work_times {
    int64_t queued_ns, ran_ns, held_ns;
    uint32_t pool_tid; /* 0 if no pool thread was seen to run it */
    int32_t error;     /* of a file request: a negative errno, or 0 */
};

/* With --detail js: the function that a span ran, and the callback that scheduled it. NULL or 0 if unknown.
 */
struct js_callback {
    const struct js_site *site, *scheduler;
    uint32_t serial, scheduler_serial; /* counted for each thread */
};

struct span {
    uint64_t start_ns;
    uint64_t dur_ns;   /* set on closing; if `unfinished`, only as long as the span was seen to last */
    int64_t iteration; /* UNKNOWN outside the loop too */
    uint32_t pid, tid;
    uint8_t type;  /* enum span_type */
    uint8_t phase; /* enum phase */
    uint8_t kind;  /* of the opening event, as are `value` and `id` */
    uint8_t depth; /* 0 for a phase, 1 for what is directly in one */
    bool inferred;
    bool unfinished;
    bool is_helper; /* belongs to one of Node's own loops */
    bool has_js_detail;
    union {
        int32_t value, fd, timeout_ms;
    };
    union {
        uint64_t id, lost_events, deadline_ms;
    };
    union {
        struct { /* a poll phase, and each wait in it */
            uint64_t idle_ns;
            enum timeout_reason reason;
            int32_t ready; /* a wait's result: how many descriptors, or -1 if it was interrupted */
        } poll;
        struct work_times work;    /* a request, and the callback that delivers it */
        const struct js_site *via; /* a JS call: the function of Node's that went on to call the program's */
        struct { /* output, a note, or a process's fields; good only during the sink's call */
            const char *bytes;
            uint32_t size;
        } text;
    };
    struct js_callback js; /* of a JS call, a callback from libuv, or a phase; final once the span closes */
    uint64_t tag;          /* free for the one sink that puts spans in order */
};

static inline uint64_t span_end_ns(const struct span *span)
{
    return span->start_ns + span->dur_ns;
}

static inline bool span_is_about_process(const struct span *span)
{
    return span->type == SPAN_NOTE || span->type == SPAN_PROCESS || span->type == SPAN_LEVEL;
}

static inline bool span_has_text(const struct span *span)
{
    return span->type == SPAN_OUTPUT || span_is_about_process(span);
}

/* A JS callback that ran none of the program's code. */
static inline bool span_is_internal_js(const struct span *span)
{
    return span->type == SPAN_JS_CALL && !js_site_is_own(span->js.site);
}

static inline bool is_pool_kind(uint8_t callback_kind)
{
    return callback_kind >= CALLBACK_WORK;
}

/* The names that users see, in text and JSON. */
const char *span_type_name(enum span_type type);
const char *span_kind_name(const struct span *span); /* NULL for a type that has no kinds */
const char *phase_name(enum phase phase);            /* NULL if unknown */
const char *callback_kind_name(uint8_t kind);
const char *js_api_name(enum js_kind kind);
/* Of a poll or a wait: whether `timeout_ms` was seen. */
static inline bool span_has_timeout(const struct span *span)
{
    return span->type == SPAN_WAIT ? span->timeout_ms != TIMEOUT_NOT_SEEN
                                   : span->type == SPAN_PHASE && span->phase == PHASE_POLL && !span->inferred;
}

const char *timeout_reason_name(enum timeout_reason reason); /* NULL if unknown */
