#include "cli/record/cadence.h"

#include "cli/model/lateness.h"

/* A short program may be gone between two slow cycles. */
static const uint64_t SETTLING_NS = NS_PER_S;

struct cadence {
    struct recorder_part part;
    struct recorder *recorder;
    uint64_t suspect_ns, settled_ns;
};

static void cycle(struct recorder_part *part, uint64_t horizon_ns)
{
    const struct cadence *cadence = (struct cadence *)part;
    uint64_t calm_ns = horizon_ns < cadence->settled_ns ? 0 : cadence->suspect_ns;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, model_threads(recorder_model(cadence->recorder)));
    for (const struct model_thread *thread;
         calm_ns && g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
        /* At a sampled level, the cycles are what times a stall. */
        if (thread->process->info.is_bpf)
            calm_ns = 0;
        else if (thread_runs_js(thread))
            calm_ns = MIN(calm_ns, cadence->suspect_ns -
                                       MIN(loop_lateness_ns(thread, horizon_ns), cadence->suspect_ns));
    }
    recorder_hurry(cadence->recorder, MAX(calm_ns, RECORDER_PERIOD_NS));
}

static void free_cadence(struct recorder_part *part)
{
    g_free(part);
}

void cadence_add(struct recorder *recorder, uint32_t threshold_ms)
{
    struct cadence *cadence = g_new(struct cadence, 1);
    *cadence = (struct cadence){.part = {.cycle = cycle, .free = free_cadence},
                                .recorder = recorder,
                                .suspect_ns = threshold_ms * NS_PER_MS / SUSPECT_SHARE,
                                .settled_ns = monotonic_ns() + SETTLING_NS};
    recorder_add(recorder, &cadence->part);
}
