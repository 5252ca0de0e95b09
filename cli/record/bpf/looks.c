/* Follows a loop by libuv's counters: at an attach, and all the time where its probes cost too much. */
#include "cli/base/clock.h"
#include "cli/model/observations.h"
#include "cli/record/bpf/traced.h"
#include "cli/target/process.h"
#include "preload/uv_layout.h"

static constexpr uint64_t FINEST_STEP_NS = 5 * NS_PER_MS;
static constexpr uint64_t TOTALS_PERIOD_NS = 100 * NS_PER_MS;

static bool is_waiting(const struct look *look)
{
    return look->metrics.wait_start_ns != 0;
}

/* By our clock, and no later than the look. */
static uint64_t time_in(const struct traced *process, const struct look *look, uint64_t own_time_ns)
{
    return MIN(own_time_ns - process->clock_offset_ns, look->time_ns);
}

static bool take_look(const struct traced *process, const struct traced_thread *thread, struct look *look)
{
    const struct look last = thread->latest;
    if (!loop_metrics_read(process->pid, thread->loop, process->layout, &look->metrics))
        return false;
    look->time_ns = monotonic_ns();
    look->idle_ns = look->metrics.idle_ns;
    if (is_waiting(look))
        look->idle_ns += look->time_ns - time_in(process, look, look->metrics.wait_start_ns);
    look->forgotten_ns = last.forgotten_ns + last.idle_ns - MIN(look->idle_ns, last.idle_ns);
    return true;
}

static struct event counters_event(const struct look *look, enum counters_flag flag, uint64_t time_ns)
{
    return (struct event){.time_ns = time_ns,
                          .iteration = MAX(look->metrics.iterations, 0),
                          .type = EVENT_LOOP_COUNTERS,
                          .kind = flag};
}

static uint64_t idle_between(const struct look *from, const struct look *to)
{
    uint64_t before_ns = from->idle_ns + from->forgotten_ns, after_ns = to->idle_ns + to->forgotten_ns;
    return after_ns > before_ns ? MIN(after_ns - before_ns, to->time_ns - from->time_ns) : 0;
}

static int64_t count_between(int64_t from, int64_t to)
{
    return to < 0 ? -1 : MAX(to - from, 0);
}

void looks_tell_totals(struct traced *process, struct traced_thread *thread)
{
    const struct look *from = &thread->totalled, *to = &thread->latest;
    if (!from->time_ns || from->time_ns == to->time_ns)
        return;
    struct loop_counters counters = {(int64_t)(to->time_ns - from->time_ns), (int64_t)idle_between(from, to),
                                     count_between(from->metrics.iterations, to->metrics.iterations),
                                     count_between(from->metrics.io_events, to->metrics.io_events)};
    struct event event = counters_event(to, 0, to->time_ns);
    event.data = &counters;
    event.size = sizeof counters;
    traced_emit(process, thread, event);
    thread->totalled = *to;
}

void looks_restart(struct traced *process, struct traced_thread *thread, bool was_busy)
{
    struct look *look = &thread->latest;
    if (!thread->loop || !take_look(process, thread, look))
        return;
    thread->totalled = *look;
    g_clear_pointer(&thread->check_phase, tripwire_free);
    /* Node always has a check handle, and libuv rewrites their list in every iteration. */
    if (is_sampled(process->level) && !process->layout.has_counts)
        thread->check_phase = tripwire_new(thread->tid, thread->loop + LOOP_CHECK_HANDLES);
    bool waits = is_waiting(look);
    traced_emit(process, thread,
                counters_event(look,
                               waits      ? COUNTERS_WAITING
                               : was_busy ? 0
                                          : COUNTERS_POLLED,
                               look->time_ns));
    if (!waits || is_sampled(process->level))
        return;
    thread->wait =
        (struct event){.time_ns = look->time_ns, .timeout_ms = TIMEOUT_NOT_SEEN, .type = EVENT_WAIT};
    thread->has_told_wait = false;
    thread->idle_before_wait_ns = look->idle_ns;
    thread->is_in_own_run = true;
}

static void adopt_loop(struct traced *process, uint32_t tid, uint64_t loop)
{
    struct loop_metrics metrics;
    if (!loop || !loop_metrics_read(process->pid, loop, process->layout, &metrics))
        return;
    struct traced_thread *thread = traced_thread(process, tid);
    thread->loop = loop;
    traced_emit(process, thread,
                (struct event){
                    .time_ns = monotonic_ns(), .address = loop, .fd = metrics.epoll_fd, .type = EVENT_LOOP});
    looks_restart(process, thread, false);
}

void looks_find_loops(struct traced *process, const GArray *default_loops, uint64_t uv_bias)
{
    for (guint i = 0; i < default_loops->len && !traced_thread(process, process->pid)->loop; i++)
        adopt_loop(process, process->pid, g_array_index(default_loops, uint64_t, i) + uv_bias);
    g_autofree char *folder = g_strdup_printf("/proc/%u/task", process->pid);
    g_autoptr(GArray) tids = process_list(folder);
    for (guint i = 0; i < tids->len; i++) {
        uint32_t tid = g_array_index(tids, uint32_t, i);
        const struct traced_thread *known = g_hash_table_lookup(process->threads, GUINT_TO_POINTER(tid));
        if (tid != process->pid && !(known && known->loop))
            adopt_loop(process, tid, loop_of_worker(process->pid, tid, process->layout));
    }
}

/* How often the loop polled since the latest look, at the least. */
static uint64_t polls_until(const struct traced_thread *thread, const struct look *to)
{
    const struct loop_metrics *before = &thread->latest.metrics, *after = &to->metrics;
    bool has_waited = after->idle_ns != before->idle_ns || after->wait_start_ns != before->wait_start_ns;
    if (after->iterations >= 0)
        return MAX((uint64_t)count_between(before->iterations, after->iterations), has_waited);
    /* The loop's clock alone would hide a stall that sets timers, since each moves it on. */
    bool is_held = thread->check_phase && tripwire_check(thread->check_phase) == TRIPWIRE_INTACT;
    return has_waited || (!is_held && after->time_ms != before->time_ms) ? UINT32_MAX : 0;
}

/*
 * When the polls between two looks came is not known, save for the last. Spread evenly, they give the
 * shortest stretches that fit the counters, so a collector that was held up invents no stall.
 */
static void tell_polls(struct traced *process, const struct traced_thread *thread, const struct look *from,
                       const struct look *to, uint64_t polls)
{
    uint64_t idle_ns = idle_between(from, to);
    uint64_t last_ns =
        time_in(process, to, is_waiting(to) ? to->metrics.wait_start_ns : to->metrics.time_ms * NS_PER_MS);
    if (is_waiting(to))
        idle_ns -= MIN(idle_ns, to->time_ns - last_ns);
    bool is_one_wait = is_waiting(from) && !is_waiting(to) && to->metrics.iterations >= 0 &&
                       to->metrics.iterations == from->metrics.iterations;
    uint64_t span_ns = is_one_wait ? idle_ns : MAX(last_ns, from->time_ns + idle_ns) - from->time_ns;
    uint64_t steps = MIN(polls, span_ns / FINEST_STEP_NS + 1);
    for (uint64_t step = 1; step <= steps; step++) {
        uint64_t time_ns = from->time_ns + span_ns * step / steps;
        if (idle_ns && !is_one_wait)
            traced_emit(process, thread, counters_event(from, COUNTERS_WAITING, time_ns - idle_ns / steps));
        traced_emit(process, thread,
                    counters_event(to, step == steps && is_waiting(to) ? COUNTERS_WAITING : COUNTERS_POLLED,
                                   time_ns));
    }
}

/*
 * For the estimate of what probes would cost. With no counts, a loop that was mostly busy is taken to be a
 * fast one. Any other gets a try: where traps are slow, the least work would otherwise keep the probes off.
 */
static uint64_t turns_between(const struct look *from, const struct look *to, uint64_t polls)
{
    if (to->metrics.iterations >= 0)
        return polls + count_between(from->metrics.io_events, to->metrics.io_events);
    uint64_t idle_ns = idle_between(from, to), busy_ns = to->time_ns - from->time_ns - idle_ns;
    return !polls ? 0 : busy_ns > idle_ns ? busy_ns / (10 * NS_PER_US) : 1;
}

bool looks_follow(struct traced *process, struct traced_thread *thread)
{
    struct look look;
    if (!take_look(process, thread, &look))
        return false;
    if (!thread->latest.time_ns)
        thread->latest = thread->totalled = look;
    uint64_t polls = polls_until(thread, &look);
    thread->turns += turns_between(&thread->latest, &look, polls);
    if (polls && is_sampled(process->level))
        tell_polls(process, thread, &thread->latest, &look, polls);
    thread->latest = look;
    if (is_sampled(process->level) && look.time_ns - thread->totalled.time_ns >= TOTALS_PERIOD_NS)
        looks_tell_totals(process, thread);
    return true;
}

void looks_check_wait(struct traced *process, struct traced_thread *thread)
{
    const struct look *look = &thread->latest;
    if (thread->wait.type && look->time_ns > thread->wait.time_ns && !is_waiting(look) &&
        look->idle_ns > thread->idle_before_wait_ns)
        hits_end_wait(process, thread, look->idle_ns, look->metrics.time_ms, look->time_ns);
}
