/* docs/diagnosis.md gives the rules in words. */
#include "cli/diagnose/stall.h"

#include "cli/base/clock.h"
#include "cli/base/text.h"
#include "cli/model/observations.h"

enum {
    MANY_CALLBACKS = 10,
    FEWEST_SAMPLES = 2,
    NOTABLE_PERCENT = 20,
    LONGEST_ORDINARY_START = 10, /* thresholds */
};

/* In callbacks longer than this, what they do is more to the point than how many they are. */
static constexpr uint64_t SHORT_CALLBACK_NS = 2 * NS_PER_MS;

void stall_free(struct stall *stall)
{
    if (!stall)
        return;
    profile_release(&stall->profile);
    victims_release(&stall->victims);
    g_free(stall);
}

void stall_add_cpu(struct stall *stall, const struct event *event)
{
    struct cpu_interval interval;
    if (!event_item(event, 0, &interval, sizeof interval))
        return;
    uint64_t start_ns = stall->stretch.start_ns;
    uint64_t shared_ns = time_since(MAX(interval.from_ns, start_ns), MIN(interval.to_ns, stall->end_ns));
    if (!shared_ns)
        return;
    /* A wait for a CPU is counted when it ends, so it may be longer than its interval. */
    uint64_t most_ns = time_since(start_ns, MIN(interval.to_ns, stall->end_ns));
    stall->cpu.seen_ns += shared_ns;
    stall->cpu.cpu_ns += MIN(interval.cpu_ns, shared_ns);
    stall->cpu.runqueue_ns += MIN(interval.runqueue_ns, most_ns);
    stall->cpu.throttled_ns += MIN(interval.throttled_ns, most_ns);
    stall->cpu.stopped_ns += MIN(interval.stopped_ns, shared_ns);
}

struct victim_scene stall_scene(const struct stall *stall, uint64_t threshold_ns)
{
    return (struct victim_scene){&stall->stretch, stall->end_ns, threshold_ns / 10, stall->profile.timer_gap};
}

struct inquiry {
    const struct stall *stall;
    const struct profile *profile;
    uint64_t threshold_ns, dur_ns;
    uint64_t waiting_for_cpu_ns;
    struct finding *finding;
    const char *excuse;
};

static uint64_t scale(uint64_t value, uint64_t to, uint64_t from)
{
    double scaled = from ? (double)value * (double)to / (double)from : 0;
    return scaled < 1e18 ? (uint64_t)scaled : UINT64_C(1000000000000000000);
}

static unsigned percent(uint64_t part, uint64_t whole)
{
    return MIN(scale(part, 100, whole), 100);
}

static void conclude(struct finding *finding, const struct explanation *explanation)
{
    finding->cause = explanation->cause;
    finding->what = g_strdup(explanation->what);
    finding->advice = explanation->advice;
}

static G_GNUC_PRINTF(2, 3) void add_evidence(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments), *before = finding->evidence;
    va_end(arguments);
    finding->evidence = before ? g_strconcat(before, "; ", text, NULL) : g_steal_pointer(&text);
}

static bool is_throttled(const struct cpu_use *cpu)
{
    return cpu->throttled_ns * 3 > cpu->runqueue_ns;
}

static bool explain_off_cpu(struct inquiry *inquiry, enum activity activity)
{
    static const struct explanation THROTTLED = {CAUSE_OFF_CPU, "its cgroup's CPU limit, which throttled it",
                                                 "raise or remove the container's CPU limit"};
    static const struct explanation CROWDED = {
        CAUSE_OFF_CPU, "waiting for a CPU", "run less on this machine, or give the process more CPU weight"};
    static const struct explanation OVERSLEPT = {
        CAUSE_OFF_CPU, "the process not being run",
        "look for a pause from outside: SIGSTOP, a frozen container, a paused machine or swapping"};
    const struct stall *stall = inquiry->stall;
    const struct cpu_use *cpu = &stall->cpu;
    const struct profile *profile = inquiry->profile;
    uint64_t dur_ns = inquiry->dur_ns, threshold_ns = inquiry->threshold_ns;
    /* Nothing sees the start of a stall; the rest stands for it. A wait that is still going on is in no sum.
     */
    uint64_t waiting_ns =
        MAX(scale(cpu->runqueue_ns, dur_ns, MAX(cpu->seen_ns, dur_ns - MIN(dur_ns / 2, threshold_ns / 3))),
            stall->unfinished ? profile->runnable_ns : 0);
    waiting_ns = inquiry->waiting_for_cpu_ns = MIN(waiting_ns, dur_ns);
    uint64_t stopped_ns = MIN(MAX(cpu->stopped_ns, profile->activity_ns[ACTIVITY_STOPPED]), dur_ns);

    /* A collection runs on several threads, which crowd each other on a small machine. */
    bool crowds_itself = activity == ACTIVITY_GC && !is_throttled(cpu);
    bool would_be_short =
        (dur_ns - waiting_ns) * (crowds_itself ? 3 : 1) < threshold_ns && waiting_ns * 4 >= dur_ns;

    if (stopped_ns * 2 >= dur_ns || (dur_ns - stopped_ns < threshold_ns && stopped_ns * 4 >= dur_ns)) {
        conclude(inquiry->finding, &ACTIVITY_EXPLANATIONS[ACTIVITY_STOPPED]);
    } else if (would_be_short || waiting_ns * 10 >= dur_ns * 9) {
        conclude(inquiry->finding, is_throttled(cpu) ? &THROTTLED : &CROWDED);
        add_evidence(inquiry->finding, "ready to run, but without a CPU, for %s",
                     text_duration(waiting_ns).text);
        if (!is_throttled(cpu) && waiting_ns < threshold_ns)
            inquiry->excuse = "neither its own work nor its wait for a CPU reached the threshold";
    } else if (stall->is_wait && cpu->cpu_ns * 2 < dur_ns) {
        conclude(inquiry->finding, &OVERSLEPT);
        add_evidence(inquiry->finding, "it slept past the timeout of its poll");
    }
    return inquiry->finding->what != NULL;
}

static void blame(const struct inquiry *inquiry, enum blame whom, enum activity activity)
{
    profile_blame(inquiry->profile, &(struct blame_options){.blame = whom, .activity = activity},
                  inquiry->finding);
}

struct crowd {
    enum cause cause; /* CAUSE_UNKNOWN if it was not many short callbacks */
    uint64_t count;
    const char *noun;
    bool is_exact;
};

/* Timers, immediates, ticks and microtasks all run inside one callback from libuv; Node's counters show them.
 */
static struct crowd count_inner_callbacks(const struct inquiry *inquiry)
{
    const struct profile *profile = inquiry->profile;
    struct turnover turnover = profile_turnover(profile, inquiry->threshold_ns / 2);
    if (turnover.changes < FEWEST_SAMPLES || turnover.long_calls_ns * 2 >= turnover.span_ns)
        return (struct crowd){};
    const uint64_t *under_ns = profile->dispatcher_ns;
    uint64_t draining_ns = under_ns[DISPATCHER_TICK] + under_ns[DISPATCHER_MICROTASK];
    uint64_t batch_ns = under_ns[DISPATCHER_TIMER] + under_ns[DISPATCHER_IMMEDIATE];
    const char *batch_noun = inquiry->stall->stretch.phase == PHASE_TIMERS  ? "timers"
                             : inquiry->stall->stretch.phase == PHASE_CHECK ? "immediates"
                                                                            : "callbacks";
    struct crowd crowd;
    if (turnover.dequeued >= MANY_CALLBACKS &&
        turnover.dequeued * 20 >= MAX(turnover.async_ids, turnover.microtasks))
        crowd = (struct crowd){CAUSE_CALLBACK_FLOOD, turnover.dequeued, batch_noun, false};
    else if (batch_ns > draining_ns)
        crowd = (struct crowd){CAUSE_CALLBACK_FLOOD,
                               turnover.async_ids ? MIN(turnover.id_steps, turnover.async_ids)
                                                  : turnover.id_steps,
                               batch_noun, false};
    else if (under_ns[DISPATCHER_TICK] * 30 > draining_ns && turnover.async_ids * 8 >= turnover.microtasks)
        crowd = (struct crowd){CAUSE_NEXTTICK_STARVATION, MAX(turnover.async_ids, turnover.id_steps), "ticks",
                               false};
    else if (turnover.microtasks && draining_ns * 4 >= profile->weight_ns)
        crowd = (struct crowd){CAUSE_MICROTASK_STARVATION, turnover.microtasks, "microtasks", false};
    else
        crowd = (struct crowd){CAUSE_CALLBACK_FLOOD, 0, "callbacks", false};
    crowd.count = scale(MAX(crowd.count, turnover.changes), inquiry->dur_ns, turnover.span_ns);
    return crowd.count >= MANY_CALLBACKS ? crowd : (struct crowd){};
}

static struct crowd count_callbacks(const struct inquiry *inquiry)
{
    const struct stretch *stretch = &inquiry->stall->stretch;
    if (stretch->callbacks >= MANY_CALLBACKS && stretch->callback_ns * 2 < inquiry->dur_ns &&
        stretch->callback_ns < inquiry->threshold_ns)
        return (struct crowd){CAUSE_CALLBACK_FLOOD, stretch->callbacks, "callbacks", true};
    return count_inner_callbacks(inquiry);
}

static void explain_crowd(const struct inquiry *inquiry, const struct crowd *crowd)
{
    static const struct explanation TICKS = {
        CAUSE_NEXTTICK_STARVATION, "a process.nextTick loop",
        "yield with setImmediate, or wait for the event instead of polling"};
    static const struct explanation MICROTASKS = {
        CAUSE_MICROTASK_STARVATION, "an unbroken chain of promise callbacks",
        "await does not let I/O in: also await setImmediate() from node:timers/promises, or a timer"};
    static const struct explanation FLOOD = {
        CAUSE_CALLBACK_FLOOD, "a flood of short callbacks",
        "spread them out: handle a batch at a time, add jitter to timers, or limit concurrency"};
    struct finding *finding = inquiry->finding;
    conclude(finding, crowd->cause == TICKS.cause        ? &TICKS
                      : crowd->cause == MICROTASKS.cause ? &MICROTASKS
                                                         : &FLOOD);
    finding->callbacks = crowd->count;
    add_evidence(finding, "%s%s %s without returning to the loop", crowd->is_exact ? "" : "about ",
                 text_count(crowd->count).text, crowd->noun);
    blame(inquiry, crowd->cause == CAUSE_CALLBACK_FLOOD ? BLAME_NEAREST : BLAME_CALLBACK, ACTIVITY_UNSEEN);
}

/* With no samples, this is all that is known. */
static void describe_spans(const struct inquiry *inquiry)
{
    const struct stretch *stretch = &inquiry->stall->stretch;
    if (!stretch->callback_kind)
        return;
    add_evidence(inquiry->finding, "one %s callback%s%s", callback_kind_name(stretch->callback_kind),
                 stretch->callback_ns ? " took " : "",
                 stretch->callback_ns ? text_duration(stretch->callback_ns).text : "");
    for (int kind = DRAIN_TICKS; kind <= DRAIN_MICROTASKS; kind++)
        if (stretch->drain_ns[kind] * 2 >= inquiry->dur_ns) {
            add_evidence(inquiry->finding, "most of that in the %s after it",
                         kind == DRAIN_TICKS ? "ticks and microtasks" : "microtasks");
            break;
        }
}

static enum activity main_activity(const struct inquiry *inquiry)
{
    const struct stretch *stretch = &inquiry->stall->stretch;
    const struct profile *profile = inquiry->profile;
    if (stretch->gc_ns * 2 >= inquiry->dur_ns)
        return ACTIVITY_GC;
    if (stretch->nested_loop_ns * 2 >= inquiry->dur_ns && stretch->phase != PHASE_EXIT)
        return ACTIVITY_CHILD;
    enum activity activity = profile_activity(profile);
    uint64_t seen_ns = profile->weight_ns - profile->activity_ns[ACTIVITY_UNSEEN];
    return profile->samples >= FEWEST_SAMPLES && seen_ns * 4 >= profile->weight_ns ? activity
                                                                                   : ACTIVITY_UNSEEN;
}

static void explain_work(const struct inquiry *inquiry, enum activity activity)
{
    struct finding *finding = inquiry->finding;
    struct crowd crowd = count_callbacks(inquiry);
    bool is_activity_the_point = (activity == ACTIVITY_GC && crowd.cause == CAUSE_CALLBACK_FLOOD) ||
                                 activity == ACTIVITY_WRITE ||
                                 (activity > ACTIVITY_JS && activity != ACTIVITY_GC && crowd.count &&
                                  inquiry->dur_ns / crowd.count >= SHORT_CALLBACK_NS);
    if (crowd.cause && !is_activity_the_point) {
        explain_crowd(inquiry, &crowd);
        return;
    }
    conclude(finding, &ACTIVITY_EXPLANATIONS[activity]);
    if (finding->cause == CAUSE_OFF_CPU)
        return;
    blame(inquiry, BLAME_NEAREST, activity);
    if (activity == ACTIVITY_UNSEEN)
        describe_spans(inquiry);
    if (activity == ACTIVITY_WRITE && finding->stack && finding->stack->descriptor)
        add_evidence(finding, "writing to fd %d, %s", (int)finding->stack->syscall_argument,
                     finding->stack->descriptor);
    if (crowd.cause)
        add_evidence(finding, "in %s%s %s in a row", crowd.is_exact ? "" : "about ",
                     text_count(crowd.count).text, crowd.noun);
}

static void add_contributions(const struct inquiry *inquiry)
{
    unsigned gc_share = MAX(percent(inquiry->stall->stretch.gc_ns, inquiry->dur_ns),
                            percent(inquiry->profile->activity_ns[ACTIVITY_GC], inquiry->profile->weight_ns));
    unsigned waiting_share = percent(inquiry->waiting_for_cpu_ns, inquiry->dur_ns);
    if (gc_share >= NOTABLE_PERCENT)
        add_evidence(inquiry->finding, "%u%% of the time in garbage collection", gc_share);
    if (waiting_share >= NOTABLE_PERCENT)
        add_evidence(inquiry->finding, "%u%% of the time %s", waiting_share,
                     is_throttled(&inquiry->stall->cpu) ? "throttled by its cgroup" : "waiting for a CPU");
}

static bool has_known_victim(const struct finding *finding, uint64_t shortest_ns)
{
    const struct victim *first = finding->victims->len ? (const struct victim *)finding->victims->data : NULL;
    return first && first->bound != BOUND_AT_MOST && first->waited_ns >= shortest_ns;
}

/* The top level of an ES module or a worker may run inside the loop. */
static bool is_start_up(const struct stall *stall, enum activity activity)
{
    const struct profile *profile = &stall->profile;
    if (stall->stretch.phase == PHASE_MAIN)
        return true;
    if (stall->has_served || stall->stretch.phase == PHASE_TIMERS)
        return false;
    return activity == ACTIVITY_UNSEEN
               ? is_pool_kind(stall->stretch.callback_kind) || stall->last_iteration <= 1
               : profile->in_module_ns * 2 >= profile->weight_ns && profile->weight_ns;
}

static const char *find_excuse(const struct inquiry *inquiry, const struct loop_stats *loop,
                               enum activity activity)
{
    const struct stall *stall = inquiry->stall;
    const struct finding *finding = inquiry->finding;
    bool has_victim = has_known_victim(finding, inquiry->threshold_ns / 2);
    bool is_worker = loop->role == THREAD_WORKER;
    bool is_starting = is_start_up(stall, activity);
    bool is_long = inquiry->dur_ns >= inquiry->threshold_ns * LONGEST_ORDINARY_START;
    /* A server may load more after connecting to its database, say, and before it takes any traffic. */
    bool may_load = is_starting || (!stall->has_accepted && !finding->victims->len);
    if (may_load && activity == ACTIVITY_MODULES && !(is_long && stall->unfinished))
        return "it was loading modules at start-up";
    if (has_victim)
        return NULL;
    if (is_worker && activity == ACTIVITY_ATOMICS)
        return "a worker slept in Atomics.wait, and nothing waited for it";
    if (finding->cause == CAUSE_NEXTTICK_STARVATION || finding->cause == CAUSE_MICROTASK_STARVATION ||
        stall->unfinished)
        return NULL;
    if (is_starting && (is_worker || !is_long))
        return "it was starting up, and nothing waited for it";
    return stall->stretch.phase == PHASE_EXIT && !is_long ? "it was exiting, and nothing waited for it"
                                                          : NULL;
}

struct finding *stall_explain(const struct stall *stall, const struct loop_stats *loop, uint64_t threshold_ns,
                              bool *is_excused)
{
    struct finding *finding = finding_new();
    finding_set_time(finding, stall->stretch.start_ns, stall->end_ns);
    finding->phase = stall->stretch.phase < PHASE_COUNT ? stall->stretch.phase : PHASE_UNKNOWN;
    finding->unfinished = stall->unfinished;
    finding->began_earlier = stall->stretch.began_earlier;
    struct victim_scene scene = stall_scene(stall, threshold_ns);
    victims_report(&stall->victims, &scene, finding);

    struct inquiry inquiry = {stall, &stall->profile, threshold_ns, finding->dur_ns, .finding = finding};
    enum activity activity = main_activity(&inquiry);
    if (!explain_off_cpu(&inquiry, activity)) {
        explain_work(&inquiry, activity);
        add_contributions(&inquiry);
    }
    if (!inquiry.excuse)
        inquiry.excuse = find_excuse(&inquiry, loop, activity);
    *is_excused = inquiry.excuse != NULL;
    if (inquiry.excuse)
        finding->advice = inquiry.excuse;
    return finding;
}
