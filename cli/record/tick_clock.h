/* Turns the CPU's ticks into CLOCK_MONOTONIC. One clock serves all rings, so that their events keep their
 * order. */
#pragma once

#include <glib.h>
#include <math.h>

#include "preload/arena.h"

struct tick_clock {
    struct clock_pair anchor;      /* the latest reading */
    struct clock_pair older, base; /* the rate is measured from `base`, which `older` replaces now and then */
    double ns_per_tick;
    GArray *readings; /* of a clock of the past: struct clock_pair, rising; else NULL */
};

void tick_clock_start(struct tick_clock *clock);

/* Reads both clocks again. It first sleeps, briefly, if the start is too recent to give a rate. */
void tick_clock_update(struct tick_clock *clock);

/*
 * A clock of the past, perhaps of another boot, which draws straight lines between readings that were taken
 * then. It sorts and thins the list, which must not be empty and must outlive it.
 */
void tick_clock_from_readings(struct tick_clock *clock, GArray *readings);
uint64_t tick_clock_interpolate(const struct tick_clock *clock, uint64_t tick);

static inline uint64_t ticks_to_ns(struct clock_pair anchor, double ns_per_tick, uint64_t tick)
{
    /* The bounds keep a tick that the host made up from overflowing the conversion. */
    double offset = (double)(int64_t)(tick - anchor.tick) * ns_per_tick;
    if (G_UNLIKELY(fabs(offset) > 1e18))
        offset = copysign(1e18, offset);
    return anchor.ns + (uint64_t)(int64_t)offset;
}

/* A NULL clock stands for ticks that are nanoseconds already. */
static inline uint64_t tick_clock_time(const struct tick_clock *clock, uint64_t tick)
{
    if (G_UNLIKELY(!clock || clock->readings))
        return clock ? tick_clock_interpolate(clock, tick) : tick;
    return ticks_to_ns(clock->anchor, clock->ns_per_tick, tick);
}

static inline uint64_t tick_clock_length(const struct tick_clock *clock, uint64_t ticks)
{
    ticks &= INT64_MAX;
    return clock ? ticks_to_ns((struct clock_pair){}, clock->ns_per_tick, ticks) : ticks;
}
