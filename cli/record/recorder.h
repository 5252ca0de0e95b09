/*
 * The collector's loop. Every few milliseconds it takes a horizon, asks its parts for streams, merges their
 * events up to the horizon by time, and gives each to the parts and then to the live model.
 * It has one thread; a part that does slow work keeps that on a thread of its own.
 */
#pragma once

#include "cli/base/clock.h"
#include "cli/model/model.h"
#include "cli/trace/format.h"

struct recorder;

/* Events in order of time. The recorder takes from `next`; `refill` is called when that reaches `end`. */
struct event_stream {
    struct event *next, *end;
    bool (*refill)(struct event_stream *stream); /* false if there are no more for now */
};

/* A source of events, an observer of them, or both. Embed it first in your own struct. Any function may be
 * NULL. */
struct recorder_part {
    /* Calls recorder_merge for each of its streams. */
    void (*collect)(struct recorder_part *part, uint64_t horizon_ns);
    /* Sees every event, just before the model does. */
    void (*event)(struct recorder_part *part, const struct event *event);
    /* The model is now up to date as of the horizon. */
    void (*cycle)(struct recorder_part *part, uint64_t horizon_ns);
    /* Recording is about to stop: the last chance to emit. */
    void (*stopping)(struct recorder_part *part);
    /* No more events will come. What is open in the model is still there. */
    void (*stopped)(struct recorder_part *part, enum trace_ending ending, uint64_t end_ns);
    /* Called in reverse order of adding. */
    void (*free)(struct recorder_part *part);
};

struct recorder *recorder_new(void);
void recorder_free(struct recorder *recorder);
typedef struct recorder Recorder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

struct model *recorder_model(const struct recorder *recorder);
void recorder_add(struct recorder *recorder, struct recorder_part *part);

/* For the current cycle only. */
void recorder_merge(struct recorder *recorder, struct event_stream *stream);

/* In place of recorder_run, for streams of the past: delivers those that were merged, up to the horizon. */
void recorder_drain(struct recorder *recorder, uint64_t horizon_ns);

/* Copies one event for a coming cycle. Time never runs backwards in a trace: a late event is moved up. */
void recorder_emit(struct recorder *recorder, const struct event *event);

/* Tells the user now, and stores it in the trace. */
void recorder_note(struct recorder *recorder, uint32_t pid, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* While the descriptor is readable, `ready` is called before each cycle's events are collected. */
void recorder_watch(struct recorder *recorder, int fd, void (*ready)(void *context, int fd), void *context);
void recorder_unwatch(struct recorder *recorder, int fd);

/* Asks that the next cycle come within this time. */
void recorder_hurry(struct recorder *recorder, uint64_t within_ns);

/* Saves some of the collector's CPU; threads that wake on its CPU then wait longer. */
void recorder_yield_rarely(struct recorder *recorder);

/* The first reason given is the one kept. */
void recorder_stop(struct recorder *recorder, enum trace_ending ending);

/* Runs until stopped, or for this long if it is not 0. */
enum trace_ending recorder_run(struct recorder *recorder, uint64_t duration_ns);
