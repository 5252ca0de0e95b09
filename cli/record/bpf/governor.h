/* Chooses the level that keeps the probes on one process within their share of its time. */
#pragma once

#include "bpf/probe.h"

struct governor {
    double limit;    /* the probes' share of a process that runs all the time; 0 for no limit */
    double activity; /* the share of a core that it has used of late */
    uint64_t weighed_ns, cpu_ns;
    double debt_ns;
    uint64_t last_ns, last_cost_ns;
    uint64_t since_ns, cost_then_ns[LEVEL_COUNT]; /* when there was last no debt */
    uint64_t changed_ns, hold_ns;
};

void governor_start(struct governor *governor, double max_overhead_percent, uint64_t now_ns);

/* Takes the CPU time that the process has used in all. */
void governor_weigh(struct governor *governor, uint64_t cpu_ns, uint64_t now_ns);

/*
 * `cost_ns` is the process's running total. `full_share` estimates what all probes would take of it now,
 * and is negative if that is not known.
 */
enum level governor_choose(struct governor *governor, enum level level, const uint64_t cost_ns[LEVEL_COUNT],
                           double full_share, uint64_t now_ns);

/* In words for the trace. */
const char *level_text(enum level level);
