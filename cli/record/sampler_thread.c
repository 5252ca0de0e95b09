#include "cli/record/sampler_thread.h"

#include "cli/base/clock.h"

static constexpr uint64_t KEPT_OPEN_NS = 2 * NS_PER_S;
/* The kernel adds up a running thread's time only at its ticks, which may be 10 ms apart. */
static constexpr uint64_t SURELY_STARVED_NS = 15 * NS_PER_MS;
/* A stop costs the thread this much in being woken, on top of the time that it is held. */
static constexpr uint64_t STOP_OVERHEAD_NS = 50 * NS_PER_US;
static constexpr uint64_t LONGEST_STOP_GAP_NS = 100 * NS_PER_MS;

enum {
    RUNNING_PER_STOPPED = 100
};

static const char all_denied[] =
    "perf events and ptrace are both denied, or a debugger holds the process; run uvtrace as root, or set "
    "kernel.perf_event_paranoid to 2 or less (Docker: --cap-add PERFMON or SYS_PTRACE)";

struct thread_sampler *thread_sampler_new(const struct js_thread *thread)
{
    struct thread_sampler *sampler = g_new0(struct thread_sampler, 1);
    sampler->thread = *thread;
    sampler->files = thread_files_open(thread);
    sampler->perf = perf_sampler_open(thread->tid);
    return sampler;
}

void thread_sampler_free(struct thread_sampler *sampler)
{
    perf_sampler_close(sampler->perf);
    thread_files_close(&sampler->files);
    g_free(sampler);
}

void thread_sampler_set(struct thread_sampler *sampler, enum sample_reason reason, uint64_t interval_ns)
{
    uint64_t now = monotonic_ns();
    if (!interval_ns) {
        sampler->due_ns = now + KEPT_OPEN_NS;
    } else if (!sampler->interval_ns) {
        sampler->due_ns = sampler->last_sample_ns = sampler->cpu_changed_ns = now;
    } else {
        sampler->due_ns = MIN(sampler->due_ns, now + interval_ns);
    }
    sampler->interval_ns = interval_ns;
    if (interval_ns) {
        sampler->reason = reason;
        sampler->weight_ns = interval_ns;
    }
    if (sampler->perf)
        perf_sampler_set_interval(sampler->perf, interval_ns);
}

bool sampler_name_frames(struct sampler_tools *tools, const struct js_thread *thread,
                         const struct thread_capture *capture, struct stack_sample *sample)
{
    g_autoptr(GError) error = NULL;
    sample->pid = thread->pid;
    sample->tid = thread->tid;
    uint64_t start_ns = monotonic_ns();
    if (!stack_reader_read(tools->reader, thread, capture, sample, &error))
        sample->problem = stack_sample_keep(sample, error->message);
    tools->naming_ns = monotonic_ns() - start_ns;
    return !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT);
}

static struct stack_sample *start_sample(const struct thread_sampler *sampler, uint64_t time_ns)
{
    struct stack_sample *sample = stack_sample_new();
    sample->time_ns = time_ns;
    sample->reason = sampler->reason;
    sample->weight_ns = sampler->weight_ns;
    sample->state = THREAD_RUNNING;
    thread_files_times(&sampler->files, sample);
    return sample;
}

/* At a fixed interval, a program that repeats itself could be caught at the same place each time. */
static uint64_t random_gap_ns(const struct thread_sampler *sampler)
{
    return (uint64_t)((double)sampler->interval_ns * g_random_double_range(2.0 / 3, 4.0 / 3));
}

static void schedule_perf_sample(struct thread_sampler *sampler, uint64_t last_ns)
{
    bool was_on_time = last_ns < sampler->expected_ns + sampler->interval_ns / 20;
    uint64_t gap_ns = random_gap_ns(sampler);
    perf_sampler_set_gap(sampler->perf, gap_ns);
    sampler->expected_ns = monotonic_ns() + gap_ns;
    /* While samples come on the dot the thread does nothing but run, and needs no other look. */
    if (was_on_time)
        sampler->due_ns = sampler->expected_ns + sampler->interval_ns / 4;
}

static void take_perf_samples(struct thread_sampler *sampler, struct sampler_tools *tools)
{
    struct thread_capture capture;
    for (uint64_t time_ns; sampler->perf && perf_sampler_take(sampler->perf, &capture, &time_ns);) {
        capture.is_old = !sample_time_is_fresh(time_ns);
        if (sampler->interval_ns && !capture.is_old)
            schedule_perf_sample(sampler, time_ns);
        g_autoptr(StackSample) sample = start_sample(sampler, time_ns);
        if (capture.is_old)
            sample->cpu_ns = sample->runqueue_ns = 0;
        if (sampler_name_frames(tools, &sampler->thread, &capture, sample))
            tools->deliver(tools->context, sample);
        sampler->last_sample_ns = time_ns;
    }
}

/* Returns false if this look is to be left out, so that the thread stands still for no more than its share.
 */
static bool stop_thread(struct thread_sampler *sampler, struct sampler_tools *tools,
                        struct stack_sample *sample, struct thread_capture *capture)
{
    struct js_guard guard;
    if (sample->time_ns < sampler->next_stop_ns)
        return false;
    if (!stack_reader_guard(tools->reader, &sampler->thread, &guard))
        return true;
    uint64_t pause_ns;
    enum ptrace_outcome outcome =
        ptrace_sampler_take(tools->ptrace, &sampler->thread, &guard, capture, &pause_ns);
    sample->time_ns = monotonic_ns();
    if (outcome == PTRACE_REFUSED) {
        sample->problem = all_denied;
    } else if (outcome == PTRACE_SAMPLED) {
        uint64_t gap_ns = MIN((pause_ns + STOP_OVERHEAD_NS) * RUNNING_PER_STOPPED, LONGEST_STOP_GAP_NS);
        sampler->next_stop_ns = sample->time_ns + gap_ns;
        sample->weight_ns *= gap_ns / sample->weight_ns + 1;
    }
    return true;
}

/* Returns false if the sample would add nothing. */
static bool look_at_running(struct thread_sampler *sampler, struct sampler_tools *tools,
                            struct stack_sample *sample, struct thread_capture *capture)
{
    if (sample->cpu_ns && sample->time_ns - sampler->cpu_changed_ns >= SURELY_STARVED_NS) {
        sample->state = THREAD_RUNNABLE;
        return true;
    }
    if (!sampler->perf)
        return stop_thread(sampler, tools, sample, capture);
    /* Without privilege, perf is silent for as long as the thread works in the kernel. */
    return sample->time_ns > sampler->last_sample_ns + 2 * sampler->interval_ns;
}

static void look(struct thread_sampler *sampler, struct sampler_tools *tools)
{
    char state = thread_files_state(&sampler->files);
    sampler->is_gone = !state;
    if (sampler->is_gone)
        return;
    g_autoptr(StackSample) sample = start_sample(sampler, monotonic_ns());
    if (state != 'R' || sample->cpu_ns != sampler->cpu_ns)
        sampler->cpu_changed_ns = sample->time_ns;
    sampler->cpu_ns = sample->cpu_ns;

    struct thread_capture capture = {};
    bool is_useful = state == 'R' ? look_at_running(sampler, tools, sample, &capture)
                                  : thread_files_capture(&sampler->files, &sampler->thread, state, sample,
                                                         &capture, tools->stack);
    if (!is_useful || !sampler_name_frames(tools, &sampler->thread, &capture, sample))
        return;
    if (sample->frames->len)
        sample->problem = NULL;
    if (sample->frames->len || sample->problem || sample->state != THREAD_RUNNING || !sampler->perf)
        tools->deliver(tools->context, sample);
}

void thread_sampler_run(struct thread_sampler *sampler, struct sampler_tools *tools)
{
    take_perf_samples(sampler, tools);
    uint64_t now = monotonic_ns();
    if (now < sampler->due_ns)
        return;
    sampler->is_gone |= !sampler->interval_ns;
    if (sampler->is_gone)
        return;
    look(sampler, tools);
    uint64_t gap_ns = random_gap_ns(sampler);
    sampler->due_ns = MAX(sampler->due_ns + gap_ns, monotonic_ns() + sampler->interval_ns / 2);
}
