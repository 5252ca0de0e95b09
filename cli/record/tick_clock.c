#include "cli/record/tick_clock.h"

#include <unistd.h>

#include "cli/base/clock.h"
#include "preload/cpu.h"

static constexpr uint64_t SHORTEST_BASE_NS = 2 * NS_PER_MS;
static constexpr uint64_t BASE_RENEWAL_NS = 4 * NS_PER_S;

/* The tightest of a few tries, since the thread may be preempted between the two readings. */
static struct clock_pair read_pair(void)
{
    struct clock_pair best = {};
    uint64_t narrowest = UINT64_MAX;
    for (int try = 0; try < 4; try++) {
        uint64_t before = cpu_ticks(), ns = monotonic_ns(), width = cpu_ticks() - before;
        if (width <= narrowest) {
            narrowest = width;
            best = (struct clock_pair){before + width / 2, ns};
        }
    }
    return best;
}

static double rate_between(struct clock_pair from, struct clock_pair to)
{
    return (double)(to.ns - from.ns) / (double)(to.tick - from.tick);
}

void tick_clock_start(struct tick_clock *clock)
{
    clock->anchor = clock->older = clock->base = read_pair();
    clock->ns_per_tick = 0;
    clock->readings = NULL;
}

void tick_clock_update(struct tick_clock *clock)
{
    while ((clock->anchor = read_pair()).ns - clock->base.ns < SHORTEST_BASE_NS)
        usleep((SHORTEST_BASE_NS - (clock->anchor.ns - clock->base.ns)) / NS_PER_US + 1);
    if (clock->anchor.tick > clock->base.tick)
        clock->ns_per_tick = rate_between(clock->base, clock->anchor);
    /* A moving base follows NTP's changes of rate. */
    if (clock->anchor.ns - clock->older.ns > BASE_RENEWAL_NS) {
        clock->base = clock->older;
        clock->older = clock->anchor;
    }
}

static int by_tick(const void *left_pair, const void *right_pair)
{
    const struct clock_pair *left = left_pair, *right = right_pair;
    return (left->tick > right->tick) - (left->tick < right->tick);
}

void tick_clock_from_readings(struct tick_clock *clock, GArray *readings)
{
    g_array_sort(readings, by_tick);
    struct clock_pair *pairs = (struct clock_pair *)readings->data;
    guint last = 0;
    for (guint i = 1; i < readings->len; i++)
        if (pairs[i].tick > pairs[last].tick && pairs[i].ns > pairs[last].ns &&
            pairs[i].ns - pairs[last].ns >= SHORTEST_BASE_NS)
            pairs[++last] = pairs[i];
    g_array_set_size(readings, last + 1);
    *clock = (struct tick_clock){.ns_per_tick = last ? rate_between(pairs[0], pairs[last]) : 0,
                                 .readings = readings};
}

uint64_t tick_clock_interpolate(const struct tick_clock *clock, uint64_t tick)
{
    const struct clock_pair *pairs = (const struct clock_pair *)clock->readings->data;
    guint low = 0, high = clock->readings->len;
    while (high - low > 1) {
        guint middle = (low + high) / 2;
        if (pairs[middle].tick <= tick)
            low = middle;
        else
            high = middle;
    }
    bool is_between = high < clock->readings->len && pairs[low].tick <= tick;
    return ticks_to_ns(pairs[low], is_between ? rate_between(pairs[low], pairs[high]) : clock->ns_per_tick,
                       tick);
}
