/* Shared by the files of the model, and by no others. */
#pragma once

#include "cli/model/model.h"

enum {
    MODEL_MAX_SINKS = 8,
    RECENT_THREADS = 64
};

struct model {
    GHashTable *processes, *threads;
    struct model_thread *recent[RECENT_THREADS]; /* by tid: the pool changes thread at most of its events */
    struct model_sink sinks[MODEL_MAX_SINKS];    /* those that take spans come first */
    size_t sink_count, span_sink_count;
    bool tells_empty_phases;
};

static inline void tell_opened(const struct model *model, const struct model_thread *thread,
                               struct span *span)
{
    for (const struct model_sink *sink = model->sinks; sink < model->sinks + model->span_sink_count; sink++)
        if (sink->opened)
            sink->opened(sink->context, thread, span);
}

static inline void close_span(const struct model *model, const struct model_thread *thread, struct span *span,
                              uint64_t time_ns, bool unfinished)
{
    span->dur_ns = time_ns > span->start_ns ? time_ns - span->start_ns : 0;
    span->unfinished = unfinished;
    for (const struct model_sink *sink = model->sinks; sink < model->sinks + model->span_sink_count; sink++)
        if (sink->closed)
            sink->closed(sink->context, thread, span);
}

/* A span that starts with this event, inside whatever the thread has open. */
static inline struct span span_from(const struct model_thread *thread, enum span_type type,
                                    const struct event *event)
{
    const struct span *parent = &thread->open[thread->depth - 1];
    return (struct span){.start_ns = event->time_ns,
                         .iteration = parent->iteration,
                         .pid = thread->process->pid,
                         .tid = thread->tid,
                         .type = type,
                         .phase = parent->phase,
                         .kind = event->kind,
                         .depth = thread->depth,
                         .is_helper = parent->is_helper,
                         .has_js_detail = thread->js_sites != NULL,
                         .value = event->value,
                         .id = event->id};
}

/* The reverse: the event that opens such a span. */
static inline struct event event_from(const struct span *span, enum event_type type)
{
    return (struct event){.time_ns = span->start_ns,
                          .id = span->id,
                          .value = span->value,
                          .pid = span->pid,
                          .tid = span->tid,
                          .type = type,
                          .kind = span->kind};
}

typedef void thread_feeder(struct model *model, struct model_thread *thread, const struct event *event);

/* nesting.c */
void push_span(struct model *model, struct model_thread *thread, const struct span *span);
void close_down_to(struct model *model, struct model_thread *thread, uint32_t depth, uint64_t time_ns,
                   bool unfinished);
/* Closes the innermost span of a type, and all inside it. False if none is open. */
bool end_span(struct model *model, struct model_thread *thread, enum span_type type,
              const struct event *event);

/* phases.c */
thread_feeder phases_feed_phase, phases_feed_poll, phases_feed_wait, phases_feed_run, phases_feed_loop,
    phases_feed_exiting, phases_feed_resume;
void phases_follow_counters(struct model_thread *thread, const struct event *event);
void phases_before_callback(struct model *model, struct model_thread *thread, const struct event *event);
void phases_end_run(struct model *model, struct model_thread *thread, uint64_t time_ns);
/* Closes all that is open, and leaves the thread's place in its loop unknown. */
void phases_abandon(struct model *model, struct model_thread *thread, uint64_t time_ns, bool unfinished);
void phases_carry(const struct model_thread *thread, event_consumer *consume, void *context);

/* pool.c */
void pool_feed(struct model *model, struct model_thread *thread, const struct event *event);
struct work_times pool_deliver(struct model *model, struct model_thread *thread, const struct event *event);
/* Closes, as unfinished, the requests shown on this thread. */
void pool_abandon(struct model *model, struct model_thread *thread, uint64_t time_ns);
void pool_carry(const struct model_process *process, event_consumer *consume, void *context);

/* js_calls.c */
void js_feed(struct model *model, struct model_thread *thread, const struct event *event);
void js_sites_free(struct js_sites *sites);
void js_carry_sites(const struct model_thread *thread, event_consumer *consume, void *context);
/* Opens a JS call again, and gives any span that is open again its name. */
void js_carry_span(const struct span *span, event_consumer *consume, void *context);

/* loose_ends.c */
void output_feed(struct model *model, struct model_thread *thread, const struct event *event);
void loss_feed(struct model *model, struct model_thread *thread, const struct event *event);
void loose_end_close(struct model *model, struct model_thread *thread, uint64_t time_ns);
void loose_end_carry(const struct model_thread *thread, event_consumer *consume, void *context);
