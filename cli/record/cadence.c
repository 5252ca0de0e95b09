#include "cli/record/cadence.h"

#include "cli/model/lateness.h"

static constexpr uint64_t QUICK_PERIOD_NS = 10 * NS_PER_MS;
static constexpr uint64_t SLOW_PERIOD_NS = 20 * NS_PER_MS;
/* A short program may be gone between two slow cycles. */
static constexpr uint64_t SETTLING_NS = NS_PER_S;

struct cadence {
    struct recorder_part part;
    struct recorder *recorder;
    uint32_t threshold_ms;
    bool stays_on;
    uint64_t settled_ns;
};

static uint64_t period_after(uint64_t late_ns, uint32_t threshold_ms)
{
    uint64_t suspect_ns = threshold_ms * NS_PER_MS / SUSPECT_SHARE;
    return late_ns < suspect_ns ? CLAMP(suspect_ns - late_ns, QUICK_PERIOD_NS, SLOW_PERIOD_NS)
                                : QUICK_PERIOD_NS;
}

uint64_t cadence_period_ns(const struct model *model, uint32_t threshold_ms, uint64_t now_ns)
{
    uint64_t latest_ns = 0;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, model_threads(model));
    for (const struct model_thread *thread; g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
        /* At a sampled level, the cycles are what times a stall. */
        if (thread->process->info.is_bpf)
            return QUICK_PERIOD_NS;
        if (thread_runs_js(thread))
            latest_ns = MAX(latest_ns, loop_lateness_ns(thread, now_ns));
    }
    return period_after(latest_ns, threshold_ms);
}

static void cycle(struct recorder_part *part, uint64_t horizon_ns)
{
    const struct cadence *cadence = (struct cadence *)part;
    struct recorder *recorder = cadence->recorder;
    if (cadence->stays_on)
        recorder_hurry(recorder, period_after(0, cadence->threshold_ms));
    else if (horizon_ns < cadence->settled_ns)
        recorder_hurry(recorder, QUICK_PERIOD_NS);
    else
        recorder_hurry(recorder,
                       cadence_period_ns(recorder_model(recorder), cadence->threshold_ms, horizon_ns));
}

static void free_cadence(struct recorder_part *part)
{
    g_free(part);
}

void cadence_add(struct recorder *recorder, uint32_t threshold_ms, bool stays_on)
{
    struct cadence *cadence = g_new(struct cadence, 1);
    *cadence = (struct cadence){.part = {.cycle = cycle, .free = free_cadence},
                                .recorder = recorder,
                                .threshold_ms = threshold_ms,
                                .stays_on = stays_on,
                                .settled_ns = monotonic_ns() + SETTLING_NS};
    if (stays_on)
        recorder_yield_rarely(recorder);
    recorder_add(recorder, &cadence->part);
}
