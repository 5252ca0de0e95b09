/* When a loop is to be sampled, and how often. */
#pragma once

#include "cli/model/stack.h"

/* One loop's. Start with zeroes. */
struct sampler_pace {
    enum sample_reason reason;
    uint64_t interval_ns; /* 0 while the loop is healthy */

    uint64_t stall_since_ns, sampled_since_ns, last_ns, stalled_ns;
    bool is_habit; /* it has stalled a lot of late, so each stall needs fewer samples */
    uint32_t false_alarms;
    uint64_t naming_ns; /* the usual cost of one of its samples */
    uint64_t window_start_ns, window_idle_ns, window_iterations, saturation_ns;
    bool is_saturated, is_spinning;
};

struct loop_load {
    uint64_t busy_since_ns; /* 0 while it waits */
    uint64_t idle_ns;       /* in all, with the wait under way */
    uint64_t iterations;    /* in all; stands still if they are not counted */
    bool is_outside_loop;   /* starting or exiting, which takes a while in any program */
};

/* Call for each of the loop's samples, with the time that it took to name the frames. */
void sampler_pace_note_cost(struct sampler_pace *pace, uint64_t naming_ns);

/* Sets `reason` and `interval_ns`. */
void sampler_pace_update(struct sampler_pace *pace, const struct loop_load *load, uint64_t threshold_ns,
                         uint64_t now_ns);
