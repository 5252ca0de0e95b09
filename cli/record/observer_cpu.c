/* Reads the scheduler's counters of each loop's thread: seldom while it is on time, often while it is late.
 */
#include "cli/base/clock.h"
#include "cli/model/observations.h"
#include "cli/record/observer.h"
#include "cli/record/observers.h"
#include "cli/record/sampler_proc.h"
#include "cli/target/cpu_quota.h"

static constexpr uint64_t CALM_PERIOD_NS = 40 * NS_PER_MS;
static constexpr uint64_t SHORTEST_PERIOD_NS = 8 * NS_PER_MS;
static constexpr uint64_t LONGEST_PERIOD_NS = 500 * NS_PER_MS;
static constexpr uint64_t STOPPED_PERIOD_NS = 20 * NS_PER_MS;
static constexpr uint64_t QUOTA_PERIOD_NS = 2 * NS_PER_S;

struct cpu_loop {
    struct observed_loop loop;
    struct thread_files files;
    bool has_files, was_late, was_stopped;
    bool is_starved;           /* it has waited for a CPU since it was last on time */
    uint64_t counted_early_ns; /* of the wait for a CPU that is under way */
    uint64_t quota_read_ns;
    /* As of the last look. */
    uint64_t time_ns, cpu_ns, runqueue_ns, throttled_ns, last_event_ns, stopped_since_ns;
};

static uint64_t period_ns(const struct cpu_loop *state, uint64_t late_ns, bool is_late, uint64_t now_ns)
{
    if (state->was_stopped)
        return CLAMP(time_since(state->stopped_since_ns, now_ns) / 20, STOPPED_PERIOD_NS, LONGEST_PERIOD_NS);
    if (is_late != state->was_late)
        return 0;
    return is_late ? CLAMP(late_ns / 10, SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS) : CALM_PERIOD_NS;
}

/* The sampler stops a thread for an instant too, which is why a traced one must also have stood still. */
static bool is_stopped(char letter, bool has_run)
{
    return letter == 'T' || (letter == 't' && !has_run);
}

/* The quota is also read now and then in good times, so that old throttling explains no new wait. */
static void add_throttling(struct cpu_loop *state, struct cpu_interval *interval)
{
    bool has_waited = interval->runqueue_ns * 4 >= interval->to_ns - interval->from_ns;
    if (!has_waited && !(interval->cpu_ns && interval->to_ns >= state->quota_read_ns + QUOTA_PERIOD_NS))
        return;
    uint64_t before_ns = state->throttled_ns;
    state->throttled_ns = cpu_quota_throttled_ns(state->loop.pid);
    state->quota_read_ns = interval->to_ns;
    interval->throttled_ns =
        MIN(state->throttled_ns - MIN(before_ns, state->throttled_ns), interval->runqueue_ns);
}

/* The kernel counts a wait for a CPU when it ends, and the thread may be gone before the next look. */
static void add_wait_under_way(struct cpu_loop *state, struct cpu_interval *interval, char letter,
                               bool is_late)
{
    state->is_starved = is_late && (state->is_starved || interval->runqueue_ns >= SHORTEST_PERIOD_NS);
    if (interval->cpu_ns || interval->runqueue_ns) {
        interval->runqueue_ns -= MIN(state->counted_early_ns, interval->runqueue_ns);
        state->counted_early_ns = 0;
    } else if (state->is_starved && letter == 'R') {
        interval->runqueue_ns = interval->to_ns - interval->from_ns;
        state->counted_early_ns += interval->runqueue_ns;
    }
}

static void look(struct cpu_loop *state, const struct model_thread *thread, bool is_late,
                 uint64_t threshold_ns)
{
    struct stack_sample times = {};
    thread_files_times(&state->files, &times);
    uint64_t now_ns = monotonic_ns(), length_ns = now_ns - state->time_ns;
    struct cpu_interval interval = {.from_ns = state->time_ns,
                                    .to_ns = now_ns,
                                    .cpu_ns = times.cpu_ns - MIN(state->cpu_ns, times.cpu_ns),
                                    .runqueue_ns =
                                        times.runqueue_ns - MIN(state->runqueue_ns, times.runqueue_ns)};
    /* To stop, a sleeping thread has to run, so one that has not run is as it was. */
    bool may_be_stopped = is_late || state->was_stopped || interval.cpu_ns || !state->time_ns ||
                          thread->last_event_ns != state->last_event_ns;
    char letter = may_be_stopped ? thread_files_state(&state->files) : '\0';
    bool stopped = is_stopped(letter, interval.cpu_ns != 0);
    if (stopped && !state->was_stopped) {
        interval.stopped_ns =
            state->time_ns ? (now_ns - MIN(MAX(state->time_ns, thread->last_event_ns), now_ns)) / 2 : 0;
        state->stopped_since_ns = now_ns;
    } else if (state->was_stopped) {
        interval.stopped_ns = stopped ? length_ns : length_ns / 2;
    }
    add_throttling(state, &interval);
    add_wait_under_way(state, &interval, letter, is_late);
    bool has_waited = interval.runqueue_ns >= threshold_ns / SUSPECT_SHARE;
    if (state->time_ns && (is_late || state->was_late || has_waited || stopped || state->was_stopped)) {
        state->loop.result = (struct event){.time_ns = now_ns,
                                            .data = g_memdup2(&interval, sizeof interval),
                                            .size = sizeof interval,
                                            .type = EVENT_CPU,
                                            .kind = stopped ? CPU_IS_STOPPED : 0};
    }
    state->time_ns = now_ns;
    state->cpu_ns = times.cpu_ns;
    state->runqueue_ns = times.runqueue_ns;
    state->last_event_ns = thread->last_event_ns;
    state->was_late = is_late;
    state->was_stopped = stopped;
}

static bool visit(struct observer *observer, struct observed_loop *loop, const struct model_thread *thread,
                  uint64_t now_ns)
{
    struct cpu_loop *state = (struct cpu_loop *)loop;
    if (!state->has_files)
        state->files = thread_files_open(&(struct js_thread){.pid = loop->pid, .tid = loop->tid});
    state->has_files = true;
    uint64_t late_ns = loop_lateness_ns(thread, now_ns);
    bool is_late = late_ns >= observer->threshold_ns / SUSPECT_SHARE;
    if (observer->is_stopping || now_ns >= state->time_ns + period_ns(state, late_ns, is_late, now_ns))
        look(state, thread, is_late, observer->threshold_ns);
    return false;
}

static void release(struct observed_loop *loop)
{
    thread_files_close(&((struct cpu_loop *)loop)->files);
}

void cpu_observer_add(struct recorder *recorder, uint32_t threshold_ms)
{
    static const struct observer_kind kind = {
        .loop_size = sizeof(struct cpu_loop), .visit = visit, .release = release};
    observer_add(recorder, &kind, threshold_ms);
}
