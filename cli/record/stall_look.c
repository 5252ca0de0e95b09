#include "cli/record/stall_look.h"

#include "cli/base/clock.h"
#include "cli/record/event_list.h"
#include "cli/record/observers.h"
#include "cli/record/shim_attach.h"

enum {
    ENOUGH_SAMPLES = 20
};

static constexpr uint64_t LONGEST_LOOK_NS = 400 * NS_PER_MS;

struct look {
    struct recorder_part part;
    struct recorder *recorder;
    uint32_t pid, samples;
    uint64_t threshold_ns;
    GArray *events;
};

static void on_event(struct recorder_part *part, const struct event *event)
{
    static const uint64_t from_outside = UINT64_C(1) << EVENT_SAMPLE | UINT64_C(1) << EVENT_SUBMIT_STACK |
                                         UINT64_C(1) << EVENT_HANDLES | UINT64_C(1) << EVENT_SOCKETS |
                                         UINT64_C(1) << EVENT_CPU | UINT64_C(1) << EVENT_NOTE |
                                         UINT64_C(1) << EVENT_PROCESS_END;
    struct look *look = (struct look *)part;
    if (event->pid != look->pid || !(from_outside >> event->type & 1))
        return;
    event_list_add(look->events, event);
    look->samples += event->type == EVENT_SAMPLE;
}

static bool is_stalled(const struct look *look, uint64_t now_ns)
{
    const struct model_process *process =
        g_hash_table_lookup(model_processes(recorder_model(look->recorder)), GUINT_TO_POINTER(look->pid));
    for (guint i = 0; process && i < process->threads->len; i++) {
        const struct model_thread *thread = process->threads->pdata[i];
        if (thread_runs_js(thread) && thread->busy_since_ns &&
            thread->busy_since_ns + look->threshold_ns / 2 < now_ns)
            return true;
    }
    return false;
}

static void on_cycle(struct recorder_part *part, uint64_t horizon_ns)
{
    struct look *look = (struct look *)part;
    if (look->samples >= ENOUGH_SAMPLES || !is_stalled(look, horizon_ns))
        recorder_stop(look->recorder, ENDING_COMPLETE);
}

GArray *stall_look(const struct session_options *options)
{
    /* Not session_run, which would take in the children too. */
    struct session *session = session_new(options);
    GArray *events = event_list_new();
    struct look look = {.part = {.event = on_event, .cycle = on_cycle},
                        .recorder = session->recorder,
                        .pid = g_array_index(options->pids, uint32_t, 0),
                        .threshold_ns = options->threshold_ms * NS_PER_MS,
                        .events = events};
    handle_observer_add(session->recorder);
    recorder_add(session->recorder, &look.part);
    /* If the process has just gone, its past is still worth having. */
    if (shim_attach(shim_source_new(session->recorder), look.pid, NULL))
        recorder_run(session->recorder, LONGEST_LOOK_NS);
    session_free(session);
    return events;
}
