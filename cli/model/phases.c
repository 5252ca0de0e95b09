/*
 * Follows a thread through uv_run. A back end may leave out a phase that has nothing in it; the phase still
 * took its turn, so it gets a span of no length. The shim leaves one out only when it saw that it was empty.
 */
#include "cli/model/internal.h"
#include "cli/model/observations.h"
#include "preload/uv_layout.h"

/* The places in an iteration, in order, then those outside one. The numbers are stored in traces. */
enum slot {
    SLOT_EARLY_TIMERS, /* before libuv 1.45 */
    SLOT_PENDING,
    SLOT_IDLE,
    SLOT_PREPARE,
    SLOT_POLL,
    SLOT_PENDING_AGAIN, /* only if poll left something pending */
    SLOT_CHECK,
    SLOT_CLOSE,
    SLOT_LATE_TIMERS,
    SLOT_OUTSIDE,
    SLOT_UNKNOWN,
};

static const uint8_t PHASE_IN[SLOT_OUTSIDE] = {PHASE_TIMERS,  PHASE_PENDING, PHASE_IDLE,
                                               PHASE_PREPARE, PHASE_POLL,    PHASE_PENDING,
                                               PHASE_CHECK,   PHASE_CLOSE,   PHASE_TIMERS};

/* The data of an EVENT_RESUME, whose own fields are those of the event that opened the phase. */
struct resume {
    int64_t iteration;
    uint64_t busy_since_ns, thread_idle_ns, poll_idle_ns, loop_address, last_event_ns;
    int32_t epoll_fd;
    uint8_t role, slot, phase, is_in_loop, inferred, unused[7];
};

static bool timers_come_last(const struct model_thread *thread)
{
    uint32_t version = thread->process->info.uv_version;
    return !version || version >= UV_TIMERS_LAST_SINCE;
}

static inline enum slot slot_for(const struct model_thread *thread, enum phase phase)
{
    switch (phase) {
    case PHASE_TIMERS:
        return timers_come_last(thread) ? SLOT_LATE_TIMERS : SLOT_EARLY_TIMERS;
    case PHASE_PENDING:
        return thread->slot == SLOT_POLL ? SLOT_PENDING_AGAIN : SLOT_PENDING;
    case PHASE_IDLE:
        return SLOT_IDLE;
    case PHASE_PREPARE:
        return SLOT_PREPARE;
    case PHASE_POLL:
        return SLOT_POLL;
    case PHASE_CHECK:
        return SLOT_CHECK;
    case PHASE_CLOSE:
        return SLOT_CLOSE;
    default:
        return SLOT_OUTSIDE;
    }
}

static enum timeout_reason reason_for(uint8_t flags, int32_t timeout_ms)
{
    /* In the order in which libuv asks. */
    return flags & POLL_STOPPING         ? TIMEOUT_STOPPING
           : flags & POLL_NOTHING_ACTIVE ? TIMEOUT_NOTHING_ACTIVE
           : flags & POLL_HAS_PENDING    ? TIMEOUT_PENDING
           : flags & POLL_HAS_IDLE       ? TIMEOUT_IDLE
           : flags & POLL_HAS_CLOSING    ? TIMEOUT_CLOSING
           : flags & POLL_HAS_TIMER      ? TIMEOUT_TIMER
           : timeout_ms < 0              ? TIMEOUT_NO_TIMER
                                         : TIMEOUT_UNKNOWN;
}

static inline void close_phase(struct model *model, struct model_thread *thread, uint64_t time_ns,
                               bool unfinished)
{
    if (thread->depth > 1)
        close_down_to(model, thread, 1, time_ns, unfinished);
    if (thread->has_phase)
        close_span(model, thread, &thread->open[0], time_ns, unfinished);
    thread->has_phase = false;
}

/* Leaves the new span in open[0], for the caller to tell the sinks about. */
static inline struct span *set_phase(struct model_thread *thread, enum phase phase, const struct event *event,
                                     bool inferred)
{
    bool is_in_iteration = phase != PHASE_MAIN && phase != PHASE_EXIT && phase != PHASE_UNKNOWN;
    struct span *span = &thread->open[0];
    *span = (struct span){.start_ns = event->time_ns,
                          .iteration = is_in_iteration ? thread->iteration : UNKNOWN,
                          .pid = thread->process->pid,
                          .tid = thread->tid,
                          .type = SPAN_PHASE,
                          .phase = phase,
                          .kind = event->kind,
                          .inferred = inferred,
                          .is_helper = thread->role == THREAD_HELPER,
                          .value = event->value,
                          .id = event->id};
    if (phase == PHASE_POLL && !inferred)
        span->poll.reason = reason_for(event->kind, event->timeout_ms);
    thread->has_phase = phase != PHASE_UNKNOWN;
    return span;
}

static G_GNUC_NO_INLINE void pass_empty_phase(struct model *model, struct model_thread *thread,
                                              enum slot slot, uint64_t time_ns)
{
    if (slot == SLOT_PENDING_AGAIN ||
        slot == (timers_come_last(thread) ? SLOT_EARLY_TIMERS : SLOT_LATE_TIMERS))
        return;
    struct event mark = {.time_ns = time_ns, .kind = slot == SLOT_POLL ? 0 : PHASE_IN[slot]};
    tell_opened(model, thread, set_phase(thread, PHASE_IN[slot], &mark, thread->process->info.is_bpf));
    close_phase(model, thread, time_ns, false);
}

/* Passes the slots between the current one and `target`; SLOT_OUTSIDE finishes the iteration. */
static inline void walk_to(struct model *model, struct model_thread *thread, enum slot target,
                           uint64_t time_ns)
{
    enum slot slot = thread->slot;
    thread->slot = target;
    /* From libuv 1.45, uv_run starts with timers that belong to no new iteration. */
    if (slot == SLOT_UNKNOWN || (slot == SLOT_OUTSIDE && target >= SLOT_LATE_TIMERS))
        return;
    for (slot++; slot != target; slot++) {
        if (slot >= SLOT_OUTSIDE) {
            slot = SLOT_EARLY_TIMERS;
            thread->iteration += thread->iteration != UNKNOWN;
            if (slot == target)
                break;
        }
        if (model->tells_empty_phases || slot == SLOT_POLL)
            pass_empty_phase(model, thread, slot, time_ns);
    }
}

static void enter_phase(struct model *model, struct model_thread *thread, enum phase phase,
                        const struct event *event, bool inferred)
{
    close_phase(model, thread, event->time_ns, false);
    enum slot slot = slot_for(thread, phase);
    thread->is_in_loop = slot != SLOT_OUTSIDE;
    if (thread->is_in_loop)
        walk_to(model, thread, slot, event->time_ns);
    thread->slot = slot;
    if (event->type == EVENT_POLL) {
        /* Where libuv's count is not known, iterations count from the start of the recording. */
        if (event->iteration)
            thread->iteration = (int64_t)(event->iteration & INT64_MAX >> 1);
        else if (thread->iteration == UNKNOWN)
            thread->iteration = 1;
        thread->busy_since_ns = event->time_ns;
    }
    tell_opened(model, thread, set_phase(thread, phase, event, inferred));
}

static void learn_role(struct model_thread *thread, bool is_helper_loop)
{
    if (!thread_runs_js(thread))
        thread->role = is_helper_loop                        ? THREAD_HELPER
                       : thread->tid == thread->process->pid ? THREAD_MAIN
                                                             : THREAD_WORKER;
}

static void learn_loop(struct model_thread *thread, const struct event *event)
{
    learn_role(thread, event->kind & RUN_HELPER_LOOP);
    thread->loop_address = event->address;
    thread->epoll_fd = event->fd;
    thread->open[0].is_helper = thread->role == THREAD_HELPER;
}

void phases_feed_loop(struct model *, struct model_thread *thread, const struct event *event)
{
    if (!thread->nested_loops)
        learn_loop(thread, event);
}

void phases_feed_run(struct model *model, struct model_thread *thread, const struct event *event)
{
    bool is_private = thread_runs_js(thread) && event->kind & RUN_HELPER_LOOP;
    /* On its way out, Node turns the loop by hand to close its handles. */
    bool is_teardown = event->kind & RUN_ONE_PASS && thread->open[0].phase == PHASE_EXIT;
    if (thread->is_in_loop || thread->depth > 1 || is_private || is_teardown) {
        struct span span = span_from(thread, SPAN_NESTED_LOOP, event);
        span.is_helper |= is_teardown;
        push_span(model, thread, &span);
        return;
    }
    learn_loop(thread, event);
    thread->is_in_loop = true;
    thread->slot = SLOT_OUTSIDE;
    thread->iteration = MAX(thread->iteration, 0);
}

void phases_end_run(struct model *model, struct model_thread *thread, uint64_t time_ns)
{
    close_phase(model, thread, time_ns, false);
    walk_to(model, thread, SLOT_OUTSIDE, time_ns);
    thread->is_in_loop = false;
    struct event mark = {.time_ns = time_ns, .kind = PHASE_EXIT};
    if (thread_runs_js(thread))
        enter_phase(model, thread, PHASE_EXIT, &mark, false);
    else
        set_phase(thread, PHASE_UNKNOWN, &mark, false);
}

void phases_abandon(struct model *model, struct model_thread *thread, uint64_t time_ns, bool unfinished)
{
    close_phase(model, thread, time_ns, unfinished);
    thread->slot = SLOT_UNKNOWN;
    thread->iteration = UNKNOWN;
    thread->busy_since_ns = 0;
    thread->is_in_loop = false;
    set_phase(thread, PHASE_UNKNOWN, &(struct event){.time_ns = time_ns}, false);
}

void phases_feed_wait(struct model *model, struct model_thread *thread, const struct event *event)
{
    if (thread->nested_loops)
        return;
    bool inferred = thread->process->info.is_bpf;
    if (inferred && thread->open[0].phase != PHASE_POLL)
        enter_phase(model, thread, PHASE_POLL, &(struct event){.time_ns = event->time_ns}, true);
    close_down_to(model, thread, 1, event->time_ns, false);
    struct span span = span_from(thread, SPAN_WAIT, event);
    span.inferred = inferred;
    span.poll.reason = thread->open[0].poll.reason;
    thread->busy_since_ns = 0;
    push_span(model, thread, &span);
}

void phases_feed_poll(struct model *model, struct model_thread *thread, const struct event *event)
{
    if (thread->nested_loops || (thread_runs_js(thread) && event->kind & POLL_HELPER_LOOP))
        return;
    learn_role(thread, event->kind & POLL_HELPER_LOOP);
    enter_phase(model, thread, PHASE_POLL, event, false);
}

/* The probes that marked the phases are gone. The thread is as busy as it was. */
static G_GNUC_NO_INLINE void lose_place(struct model *model, struct model_thread *thread,
                                        const struct event *event)
{
    close_down_to(model, thread, 1, event->time_ns, !thread_is_waiting(thread));
    close_phase(model, thread, event->time_ns, false);
    thread->slot = SLOT_UNKNOWN;
    set_phase(thread, PHASE_UNKNOWN, event, false);
    if (event->value)
        pool_abandon(model, thread, event->time_ns);
}

void phases_feed_phase(struct model *model, struct model_thread *thread, const struct event *event)
{
    if (event->kind == PHASE_UNKNOWN) {
        lose_place(model, thread, event);
        return;
    }
    if (thread->nested_loops || event->kind == PHASE_POLL || event->kind >= PHASE_COUNT)
        return;
    if (event->kind == PHASE_MAIN) {
        learn_role(thread, false);
        thread->iteration = 0;
        thread->busy_since_ns = event->time_ns;
    }
    enter_phase(model, thread, event->kind, event, thread->process->info.is_bpf && event->kind != PHASE_MAIN);
}

void phases_follow_counters(struct model_thread *thread, const struct event *event)
{
    struct loop_counters counters;
    if (event_item(event, 0, &counters, sizeof counters) && counters.idle_ns > 0)
        thread->idle_ns += counters.idle_ns;
    if (event->iteration)
        thread->iteration = (int64_t)(event->iteration & INT64_MAX >> 1);
    if (event->kind & (COUNTERS_POLLED | COUNTERS_WAITING))
        thread->busy_since_ns = event->kind & COUNTERS_WAITING ? 0 : event->time_ns;
}

/* Some callbacks run in one phase only, which tells where a loop is when its phases are not all marked. */
void phases_before_callback(struct model *model, struct model_thread *thread, const struct event *event)
{
    if (thread->nested_loops)
        return;
    if (thread_is_waiting(thread))
        close_down_to(model, thread, 1, event->time_ns, false);
    bool is_probed_native = event->kind == CALLBACK_NATIVE_IMMEDIATE && thread->process->info.is_bpf;
    enum phase phase = event->kind == CALLBACK_TIMER_BATCH || event->kind == CALLBACK_NATIVE_TIMER
                           ? PHASE_TIMERS
                       : event->kind == CALLBACK_IMMEDIATE_BATCH || is_probed_native ? PHASE_CHECK
                       : event->kind == CALLBACK_CLOSE                               ? PHASE_CLOSE
                                                                                     : PHASE_UNKNOWN;
    if (phase != PHASE_UNKNOWN && phase != thread->open[0].phase)
        enter_phase(model, thread, phase, &(struct event){.time_ns = event->time_ns, .kind = phase}, true);
}

void phases_feed_resume(struct model *model, struct model_thread *thread, const struct event *event)
{
    struct resume state;
    if (thread->nested_loops || event->size < sizeof state)
        return;
    memcpy(&state, event->data, sizeof state);
    if (state.role > THREAD_POOL || state.slot > SLOT_UNKNOWN || state.phase >= PHASE_COUNT ||
        state.iteration < UNKNOWN || state.iteration > INT64_MAX >> 1)
        return;
    close_phase(model, thread, event->time_ns, true);
    thread->role = state.role;
    thread->slot = state.slot;
    thread->is_in_loop = state.is_in_loop;
    thread->iteration = state.iteration;
    thread->busy_since_ns = state.busy_since_ns;
    thread->idle_ns = state.thread_idle_ns;
    thread->loop_address = state.loop_address;
    thread->epoll_fd = state.epoll_fd;
    thread->last_event_ns = state.last_event_ns;
    struct span *span = set_phase(thread, state.phase, event, state.inferred);
    span->poll.idle_ns = state.poll_idle_ns;
    if (thread->has_phase)
        tell_opened(model, thread, span);
}

void phases_carry(const struct model_thread *thread, event_consumer *consume, void *context)
{
    const struct span *phase = &thread->open[0];
    struct resume state = {.iteration = thread->iteration,
                           .busy_since_ns = thread->busy_since_ns,
                           .thread_idle_ns = thread->idle_ns,
                           .poll_idle_ns = phase->poll.idle_ns,
                           .loop_address = thread->loop_address,
                           .last_event_ns = thread->last_event_ns,
                           .epoll_fd = thread->epoll_fd,
                           .role = thread->role,
                           .slot = thread->slot,
                           .phase = phase->phase,
                           .is_in_loop = thread->is_in_loop,
                           .inferred = phase->inferred};
    struct event event = event_from(phase, EVENT_RESUME);
    event.data = &state;
    event.size = sizeof state;
    consume(context, &event);
}

void phases_feed_exiting(struct model *model, struct model_thread *thread, const struct event *event)
{
    /* process.exit() never returns to the loop. */
    if (thread_runs_js(thread) && thread->open[0].phase != PHASE_EXIT)
        enter_phase(model, thread, PHASE_EXIT, &(struct event){.time_ns = event->time_ns, .kind = PHASE_EXIT},
                    false);
    phases_abandon(model, thread, event->time_ns, false);
}
