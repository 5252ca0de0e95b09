/* The thread that does all of the sampler's slow work, so that the recorder never waits for it. */
#pragma once

#include "cli/target/stack_reader.h"
#include "preload/event.h"

struct sampler_worker;

/* `source_maps` is a folder, or NULL. The thread starts with the first order. */
struct sampler_worker *sampler_worker_new(const char *source_maps);
void sampler_worker_free(struct sampler_worker *worker);

/* Samples the thread at this interval from now on; 0 pauses. */
void sampler_worker_watch(struct sampler_worker *worker, const struct js_thread *thread,
                          enum sample_reason reason, uint64_t interval_ns);

/* Names a whole capture (see preload/submit_capture.h) of this EVENT_WORK_SUBMIT, unless too many are
 * waiting. */
void sampler_worker_name(struct sampler_worker *worker, const struct js_thread *thread,
                         const struct event *submit, const GByteArray *capture);

void sampler_worker_forget(struct sampler_worker *worker, pid_t pid);

/* Ends the thread, once it has carried out its orders. Their results can still be taken. */
void sampler_worker_finish(struct sampler_worker *worker);

struct sampler_result {
    struct event event;
    char *problem;      /* of a sample without frames */
    uint64_t naming_ns; /* of a sample */
};

/* The next sample or note, or NULL. */
struct sampler_result *sampler_worker_take(struct sampler_worker *worker);
void sampler_result_free(struct sampler_result *result);
