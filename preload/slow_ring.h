/*
 * A hot loop laps its ring in a fraction of a second. So an iteration that stalls is copied to the thread's
 * slow ring, along with the two after it, which deliver whatever had to wait. That is an *excerpt*.
 * The hooks pay one comparison an iteration; the copying is done by a loop that has just stalled anyway.
 *
 * An excerpt holds the loop's own events, with their own ticks, between two marks:
 *   EVENT_EXCERPT  kind: enum excerpt_mark; count: the events that the fast ring had by then;
 *                  data: struct loop_progress
 * Of an iteration with very many events it keeps the first, and then only the spans that are long for their
 * place in it, so that even an endless one takes little room. The rest are summed up now and then:
 *   EVENT_TOTALS   kind: the type of event that opens such spans; value: how many; count: their ticks
 */
#pragma once

#include "preload/ring.h"

enum excerpt_mark {
    EXCERPT_BEGIN,
    EXCERPT_END
};

enum {
    /* An iteration that began more blocks ago than this is in the slow ring, whether it stalls or not. */
    ITERATION_MOST_BLOCKS = 64
};

struct iteration_clock {
    uint64_t poll_tick; /* iterations are cut at their polls, as stalls are */
    uint64_t deadline;  /* when this one becomes a stall */
    uint64_t allowance;
    struct loop_progress progress;
    uint32_t polls_to_keep; /* above 0 during an excerpt */
};

extern thread_local struct iteration_clock iteration_clock __attribute__((visibility("hidden")));

/* For a JS thread whose first event is at this tick. Returns the writer, which has yet to get its ring. */
struct ring_writer *slow_ring_start(uint64_t tick);
void slow_ring_stop(void);

/* The fast ring's block is full, and the event at this tick will go in the next. */
void slow_ring_before_advance(uint64_t tick);

void slow_ring_keep_iteration(uint64_t tick);

/* Call once the poll's event is written. */
static inline void slow_ring_at_poll(uint64_t tick, uint64_t iteration)
{
    if (__builtin_expect(tick >= iteration_clock.deadline || iteration_clock.polls_to_keep, 0))
        slow_ring_keep_iteration(tick);
    iteration_clock.progress.polls = iteration;
    iteration_clock.poll_tick = tick;
    iteration_clock.deadline = tick + iteration_clock.allowance;
}

/* Call before the wait's end is written. */
static inline void slow_ring_after_wait(uint64_t ticks)
{
    iteration_clock.deadline += ticks;
    iteration_clock.progress.idle_ticks += ticks;
}
