/*
 * Raw events in, spans out: the one place where events are interpreted, live or from a file.
 * It does no I/O, and holds only what is open. Events come in order of time, and may be nonsense.
 */
#pragma once

#include "cli/model/process_info.h"
#include "cli/model/span.h"

enum {
    MODEL_MAX_DEPTH = 16
};

/* The numbers are stored in traces. */
enum thread_role {
    THREAD_UNKNOWN,
    THREAD_MAIN,
    THREAD_WORKER,
    THREAD_HELPER,
    THREAD_POOL
};

struct model_process {
    uint32_t pid;
    struct process_info info;
    uint64_t start_ns;
    struct event level; /* the latest EVENT_LEVEL, which owns its data; zeroed if there was none */
    GPtrArray *threads; /* struct model_thread */
    GHashTable *works;  /* id -> struct span: the pool requests not yet delivered */
};

struct model_thread {
    struct model_process *process;
    uint32_t tid;
    enum thread_role role;
    uint64_t loop_address; /* its uv_loop_t; 0 if unknown */
    int32_t epoll_fd;

    uint64_t busy_since_ns; /* when it last polled, or started; 0 while it waits, or if unknown */
    uint64_t idle_ns;       /* the sum of its finished waits */
    uint64_t last_event_ns;
    int64_t iteration;

    /* open[0] is the phase, even when that is unknown; the rest are inside it, outermost first. */
    struct span open[MODEL_MAX_DEPTH];
    uint32_t depth;

    /* The model's own. */
    bool has_phase, is_in_loop;
    uint8_t slot;
    uint32_t nested_loops, too_deep;
    bool has_loose_end;
    struct span loose_end; /* a line with no newline yet, or a loss: it ends at the thread's next event */
    GString *line;
    struct js_sites *js_sites; /* NULL without JS detail */
};

/* Any function may be NULL. */
struct model_sink {
    void *context;
    /* Every span is opened, in order of start, and later closed. It stays where it is meanwhile. */
    void (*opened)(void *context, const struct model_thread *thread, struct span *span);
    void (*closed)(void *context, const struct model_thread *thread, const struct span *span);
    /* An event that makes no span. */
    void (*event)(void *context, const struct model_thread *thread, const struct event *event);
    /* Its spans are closed, and it is about to be freed. */
    void (*thread_ended)(void *context, const struct model_thread *thread, uint64_t time_ns);
    /* It can do without the phases that a back end left out, unless one is a poll. */
    bool ignores_empty_phases;
};

struct model;

struct model *model_new(void);
void model_free(struct model *model);
typedef struct model Model;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, model_free)

void model_add_sink(struct model *model, const struct model_sink *sink);
void model_feed(struct model *model, const struct event *event);

/* Ends every process; what is still open is closed as unfinished. */
void model_finish(struct model *model, uint64_t time_ns);

/* Drops every process and tells no sink, so that the carry of another chunk can be fed. */
void model_forget(struct model *model);

typedef void event_consumer(void *context, const struct event *event);

/* Emits the carry: the events that bring an empty model to this one's state, for one process unless it is 0.
 */
void model_carry(const struct model *model, uint32_t only_pid, event_consumer *consume, void *context);

/* Keyed by GUINT_TO_POINTER of the pid and the tid. */
GHashTable *model_processes(const struct model *model);
GHashTable *model_threads(const struct model *model);

static inline bool thread_runs_js(const struct model_thread *thread)
{
    return thread->role == THREAD_MAIN || thread->role == THREAD_WORKER;
}

static inline bool thread_is_waiting(const struct model_thread *thread)
{
    return thread->depth > 1 && thread->open[1].type == SPAN_WAIT;
}
