/*
 * One look at a thread from outside: its frames, how it was found, and counters that show its progress.
 * The stored form is described in docs/stacks.md.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    STACK_MAX_FRAMES = 256,
    STACK_MAX_TEXT = 4096, /* bytes in one name; a longer one is cut */
};

/* The numbers of these enumerations are stored: add at the end. A number that is not known reads as 0. */

enum frame_kind {
    FRAME_NATIVE,  /* C or C++; `file` is the executable or library */
    FRAME_JS,      /* `file` is a path (never a file: URL), or "node:fs" and the like for Node's own */
    FRAME_BUILTIN, /* V8's own generated code, or a function that it provides: "JsonParse", "sort" */
    FRAME_REGEXP,  /* a regular expression that is being matched, compiled or interpreted */
    FRAME_WASM,
    FRAME_KINDS
};

enum sample_reason {
    SAMPLE_STALL,     /* the loop had not reached its poll for some time */
    SAMPLE_SATURATED, /* the loop turned, but was hardly ever idle */
    SAMPLE_SUBMIT,    /* `request` was submitted to a thread pool that was already full */
    SAMPLE_REASONS
};

enum thread_state {
    THREAD_NOT_SEEN,
    THREAD_RUNNING,
    THREAD_IN_SYSCALL, /* asleep in `syscall` */
    THREAD_STOPPED,    /* by a signal, a debugger or the cgroup freezer */
    THREAD_RUNNABLE,   /* got no CPU since the last look: the CPUs were taken, or its cgroup was throttled */
    THREAD_BLOCKED,    /* asleep outside any system call, as in a page fault */
    THREAD_ASLEEP,     /* in a system call or not: that may not be read */
    THREAD_STATES
};

enum vm_state {
    VM_UNKNOWN,
    VM_JS, /* with V8's builtins and runtime functions */
    VM_GC,
    VM_COMPILER, /* parsing or compiling */
    VM_EXTERNAL, /* in Node, libuv or an addon */
    VM_OTHER,
    VM_STATES
};

/* What called the running JS: the innermost dispatcher on the stack. */
enum dispatcher {
    DISPATCHER_UNKNOWN, /* also an I/O callback, and the main script */
    DISPATCHER_TICK,
    DISPATCHER_MICROTASK,
    DISPATCHER_TIMER,
    DISPATCHER_IMMEDIATE,
    DISPATCHERS
};

/* Unknown text is NULL. Lines and columns count from 1; 0 is unknown. */
struct source_location {
    const char *function; /* as V8 names it: "total", "exports.load"; NULL if it has no name */
    const char *file;
    uint64_t line, column;
};

struct stack_frame {
    uint64_t kind;                    /* enum frame_kind */
    uint64_t inlined;                 /* 1: compiled into the next frame */
    struct source_location at;        /* to be shown: the original source where a map was applied */
    struct source_location generated; /* what ran; `file` is NULL unless a map was applied */
    /* Where the function's name (or else its start) stands in the code that ran; a map renames it by this. */
    uint64_t name_line, name_column;
};

/*
 * Counters of the thread's Node environment; compare those of two samples of one thread.
 *
 *   `async_id` and `microtasks` both equal     one and the same callback ran all the time in between
 *   `microtasks` grew by N                     exactly N microtasks ran to their end
 *   `async_id` differs, dispatcher is a tick   ticks ran: at most the growth of `async_ids_made`, and that
 *                                              many unless they also made timers, requests or handles
 *   `async_id` differs, timer or immediate     as many ran as `timers` or `immediates` fell, unless they made
 *                                              new ones; else about the distance between the two ids
 *
 * In a microtask `async_id` is 0 unless an async hook is on.
 */
struct js_progress {
    uint64_t known;          /* 1 if the rest could be read */
    uint64_t async_id;       /* executionAsyncId(): one for each tick, timer, immediate, handle and request */
    uint64_t async_ids_made; /* the last id handed out */
    uint64_t microtasks;     /* finished so far */
    uint64_t timers;         /* pending, not counting unref'd ones */
    uint64_t immediates;     /* pending */
    uint64_t timer_gap;      /* in a timer: 1 + the ms from its time to that of the next with another delay */
};

struct stack_sample {
    uint64_t time_ns, pid, tid;
    uint64_t reason;    /* enum sample_reason */
    uint64_t weight_ns; /* the time that this sample stands for: the rate drops as a stall goes on */
    uint64_t request;   /* SAMPLE_SUBMIT: the address of the request, as in the submit event */

    uint64_t state;                     /* enum thread_state */
    uint64_t syscall, syscall_argument; /* THREAD_IN_SYSCALL: the SYS_* number and the first argument */
    /* If that argument is a descriptor: "pipe:[123]", "socket:[456]", "/dev/pts/0", "/var/log/app.log" */
    const char *descriptor;
    uint64_t cpu_ns, runqueue_ns; /* the thread's totals on a CPU and waiting for one; 0 is unknown */

    uint64_t vm_state;   /* enum vm_state */
    uint64_t dispatcher; /* enum dispatcher */
    struct js_progress progress;

    GArray *frames;      /* of struct stack_frame, innermost first; may be empty */
    uint64_t truncated;  /* 1: frames are missing in the middle or at the outer end */
    const char *problem; /* why there are no frames and how to get them, as a sentence for the user */

    GStringChunk *texts;
};

struct stack_sample *stack_sample_new(void);
void stack_sample_free(struct stack_sample *sample);
typedef struct stack_sample StackSample;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackSample, stack_sample_free)

static inline struct stack_frame *stack_sample_frame(const struct stack_sample *sample, size_t index)
{
    return &g_array_index(sample->frames, struct stack_frame, index);
}

/* A copy of `text`, as valid UTF-8, that lives as long as the sample; NULL for NULL or "". */
const char *stack_sample_keep(struct stack_sample *sample, const char *text);

/* Appends a frame with copies of its texts; past STACK_MAX_FRAMES, marks the sample as truncated. */
void stack_sample_add(struct stack_sample *sample, const struct stack_frame *frame);

/* Appends the stored form. */
void stack_sample_encode(const struct stack_sample *sample, GByteArray *out);

/* NULL if the bytes are malformed. Texts are valid UTF-8, but may hold control characters. */
struct stack_sample *stack_sample_decode(const void *bytes, size_t size);
