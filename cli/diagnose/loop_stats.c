#include "cli/diagnose/loop_stats.h"

static void add_counters(struct loop_totals *into, const struct loop_totals *other, uint64_t sign)
{
    into->iterations += sign * other->iterations;
    into->idle_ns += sign * other->idle_ns;
    into->gc_ns += sign * other->gc_ns;
    into->lost_events += sign * other->lost_events;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        into->phase_ns[phase] += sign * other->phase_ns[phase];
}

void loop_totals_add(struct loop_totals *into, const struct loop_totals *other)
{
    add_counters(into, other, 1);
    histogram_merge(&into->delay, &other->delay);
    histogram_merge(&into->pool_wait, &other->pool_wait);
}

void loop_totals_subtract(struct loop_totals *from, const struct loop_totals *earlier)
{
    add_counters(from, earlier, -1);
    histogram_subtract(&from->delay, &earlier->delay);
    histogram_subtract(&from->pool_wait, &earlier->pool_wait);
}

uint64_t loop_busy_ns(const struct loop_totals *totals)
{
    uint64_t busy_ns = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        if (phase != PHASE_MAIN && phase != PHASE_EXIT)
            busy_ns += totals->phase_ns[phase];
    return busy_ns;
}

double loop_utilization(const struct loop_totals *totals)
{
    double busy_ns = (double)loop_busy_ns(totals), all_ns = busy_ns + (double)totals->idle_ns;
    return all_ns > 0 ? busy_ns / all_ns : UNKNOWN;
}

struct pool_depth pool_depth(const struct model_process *process)
{
    struct pool_depth depth = {};
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->works);
    for (const struct span *request; g_hash_table_iter_next(&iterator, NULL, (void **)&request);) {
        if (request->work.pool_tid) {
            depth.running += request->work.ran_ns == UNKNOWN;
            continue;
        }
        if (!depth.queued++ || request->start_ns < depth.oldest_queued_ns)
            depth.oldest_queued_ns = request->start_ns;
    }
    return depth;
}
