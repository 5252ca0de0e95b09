/* Samples a running thread with a perf event: the kernel copies its registers and stack, and nothing stops.
 */
#pragma once

#include "cli/record/sampler_proc.h"

struct perf_sampler;

/* Starts paused. NULL if perf events are not to be had. */
struct perf_sampler *perf_sampler_open(pid_t tid);
void perf_sampler_close(struct perf_sampler *perf);

/* Readable when there is a sample. */
int perf_sampler_fd(const struct perf_sampler *perf);

/* One sample for each interval of the thread's CPU time; 0 pauses. */
void perf_sampler_set_interval(struct perf_sampler *perf, uint64_t interval_ns);

/* Of a sampler that is on: the next sample is to come after this much CPU time. */
void perf_sampler_set_gap(struct perf_sampler *perf, uint64_t gap_ns);

/* The oldest sample not yet taken. The capture is good until the next call. */
bool perf_sampler_take(struct perf_sampler *perf, struct thread_capture *capture, uint64_t *time_ns);

/* Where the thread ran in the sample that was taken last; -1 before the first. */
int perf_sampler_cpu(const struct perf_sampler *perf);
