#include "cli/record/bpf/governor.h"

#include <glib.h>

#include "cli/base/clock.h"

/* A burst may use up the share of this much time at once. */
static constexpr uint64_t BURST_NS = 250 * NS_PER_MS;
static constexpr uint64_t FIRST_HOLD_NS = 500 * NS_PER_MS;
static constexpr uint64_t LONGEST_HOLD_NS = 32 * NS_PER_S;

/* Leaves room for the collector's own work, and for error in the cost of a hit. */
static constexpr double AIM = 0.8;
/* A process that is mostly idle has time to spare. */
static constexpr double LEAST_ACTIVITY = 0.25;

void governor_start(struct governor *governor, double max_overhead_percent, uint64_t now_ns)
{
    *governor =
        (struct governor){.limit = max_overhead_percent / 100 * AIM, .last_ns = now_ns, .since_ns = now_ns};
}

void governor_weigh(struct governor *governor, uint64_t cpu_ns, uint64_t now_ns)
{
    double length_ns = (double)(now_ns - governor->weighed_ns);
    if (governor->weighed_ns && cpu_ns >= governor->cpu_ns)
        governor->activity = (governor->activity * (double)BURST_NS + (double)(cpu_ns - governor->cpu_ns)) /
                             ((double)BURST_NS + length_ns);
    governor->weighed_ns = now_ns;
    governor->cpu_ns = cpu_ns;
}

/* A process that gets half a core, from a quota or a crowded host, is slowed twice as much by the same hits.
 */
static double share_of_wall_time(const struct governor *governor)
{
    return governor->limit * CLAMP(governor->activity, LEAST_ACTIVITY, 1);
}

static void clear_debt(struct governor *governor, const uint64_t cost_ns[LEVEL_COUNT], uint64_t now_ns)
{
    governor->debt_ns = 0;
    governor->since_ns = now_ns;
    memcpy(governor->cost_then_ns, cost_ns, sizeof governor->cost_then_ns);
}

/*
 * A level is passed over only if the debt shows that it cannot fit. The debt may have grown within a
 * millisecond, which says nothing of the rate of GC, so the last probes always get a try of their own.
 */
static enum level lower_level(const struct governor *governor, enum level level,
                              const uint64_t cost_ns[LEVEL_COUNT], uint64_t now_ns)
{
    if (level != LEVEL_FULL)
        return level + 1;
    double room_ns = share_of_wall_time(governor) * (double)(now_ns - governor->since_ns);
    for (int each = LEVEL_NO_ENDS; each < LEVEL_COUNT; each++)
        room_ns -= (double)(cost_ns[each] - governor->cost_then_ns[each]);
    return room_ns < 0 ? LEVEL_POOL_AND_GC : LEVEL_NO_ENDS;
}

enum level governor_choose(struct governor *governor, enum level level, const uint64_t cost_ns[LEVEL_COUNT],
                           double full_share, uint64_t now_ns)
{
    if (governor->limit == 0)
        return level;
    double share = share_of_wall_time(governor);
    uint64_t total_ns = 0, held_ns = now_ns - governor->changed_ns;
    for (int each = 0; each < LEVEL_COUNT; each++)
        total_ns += cost_ns[each];
    governor->debt_ns +=
        (double)(total_ns - governor->last_cost_ns) - share * (double)(now_ns - governor->last_ns);
    governor->last_cost_ns = total_ns;
    governor->last_ns = now_ns;

    enum level chosen = level;
    if (governor->debt_ns > governor->limit * (double)BURST_NS && level < LEVEL_SAMPLED) {
        chosen = lower_level(governor, level, cost_ns, now_ns);
        /* Each step up that does not last makes the next one wait longer. */
        if (level == LEVEL_FULL)
            governor->hold_ns =
                held_ns > 2 * governor->hold_ns ? FIRST_HOLD_NS : MIN(2 * governor->hold_ns, LONGEST_HOLD_NS);
    } else if (level > LEVEL_FULL && held_ns >= governor->hold_ns &&
               (full_share < 0 ? held_ns >= LONGEST_HOLD_NS : full_share < share / 2)) {
        chosen = LEVEL_FULL;
    }
    if (chosen != level)
        governor->changed_ns = now_ns;
    if (chosen != level || governor->debt_ns <= 0)
        clear_debt(governor, cost_ns, now_ns);
    return chosen;
}

const char *level_text(enum level level)
{
    static const char *const texts[LEVEL_COUNT] = {
        [LEVEL_FULL] = "all probes: phases, callbacks, pool requests and GC",
        [LEVEL_NO_ENDS] = "fewer probes: each callback is taken to end where the next begins",
        [LEVEL_POOL_AND_GC] =
            "few probes: pool requests and GC; the loop is sampled, and stalls are still found",
        [LEVEL_SAMPLED] = "no probes: the loop is sampled, and stalls are still found",
    };
    return texts[level];
}
