#include "cli/diagnose/spin.h"

#include "cli/base/clock.h"
#include "cli/base/text.h"

/* An empty turn takes 1 or 2 µs, and several times that under eBPF or on a crowded machine. */
static constexpr uint64_t LONGEST_EMPTY_TURN_NS = 40 * NS_PER_US;
static constexpr uint64_t SHORTEST_IO_TURN_NS = 4 * NS_PER_US;
static constexpr uint64_t LONGEST_GAP_NS = 150 * NS_PER_MS;
static constexpr uint64_t SHORTEST_SPIN_NS = 250 * NS_PER_MS;

enum {
    TURNS_PER_IO_CALLBACK = 20,
    MOST_IDLE_PERCENT = 20,
};

bool window_is_spinning(const struct window *window)
{
    if (window->iterations <= 0)
        return false;
    uint64_t turn_ns = window->length_ns / window->iterations;
    if (window->io_callbacks == UNKNOWN)
        return turn_ns < SHORTEST_IO_TURN_NS;
    return turn_ns < LONGEST_EMPTY_TURN_NS &&
           window->io_callbacks <= window->iterations / TURNS_PER_IO_CALLBACK;
}

struct window turn_counter_step(struct turn_counter *counter, const struct stack_sample *sample)
{
    struct turn_counter last = *counter;
    *counter = (struct turn_counter){sample->time_ns, sample->cpu_ns, sample->progress.async_ids_made};
    bool has_immediate = sample->progress.immediates || sample->dispatcher == DISPATCHER_IMMEDIATE;
    if (!has_immediate || sample->reason != SAMPLE_SATURATED ||
        time_since(last.time_ns, sample->time_ns) / 4 > sample->weight_ns)
        return (struct window){};
    return (struct window){.start_ns = last.time_ns,
                           .end_ns = sample->time_ns,
                           .length_ns = MAX(time_since(last.cpu_ns, sample->cpu_ns), NS_PER_MS),
                           .iterations = (int64_t)time_since(last.async_ids, counter->async_ids),
                           .io_callbacks = UNKNOWN};
}

bool spin_is_over(const struct spin *spin, uint64_t time_ns)
{
    return time_since(spin->end_ns, time_ns) > LONGEST_GAP_NS;
}

void spin_add(struct spin *spin, const struct window *window)
{
    if (!window_is_spinning(window)) {
        spin->gap_idle_ns += spin->start_ns ? window->idle_ns : 0;
        return;
    }
    if (!spin->start_ns)
        spin->start_ns = window->start_ns;
    spin->end_ns = MAX(spin->end_ns, window->end_ns);
    uint64_t dur_ns = time_since(window->start_ns, window->end_ns);
    spin->spinning_ns += dur_ns;
    spin->idle_ns += spin->gap_idle_ns;
    spin->gap_idle_ns = window->idle_ns;
    spin->iterations += window->iterations;
}

struct finding *spin_explain(const struct spin *spin, uint64_t threshold_ns)
{
    uint64_t dur_ns = time_since(spin->start_ns, spin->end_ns);
    /* On a crowded machine, most windows hold no turn at all. */
    if (dur_ns < MAX(threshold_ns, SHORTEST_SPIN_NS) || spin->spinning_ns * 6 < dur_ns ||
        spin->idle_ns > dur_ns / 100 * MOST_IDLE_PERCENT || !spin->iterations)
        return NULL;
    struct finding *finding = finding_new();
    finding_set_time(finding, spin->start_ns, spin->end_ns);
    finding->cause = CAUSE_BUSY_LOOP;
    finding->callbacks = spin->iterations;
    finding->evidence =
        g_strdup_printf("%s turns of %s each, with no rest", text_count(spin->iterations).text,
                        text_duration(spin->spinning_ns / spin->iterations).text);
    finding->advice =
        "wait for the event or use a timer instead of polling; if it is real work, do more in each turn";

    /* The timers that get their turn meanwhile are not at fault. */
    const uint64_t *under_ns = spin->profile.dispatcher_ns;
    struct blame_options options = {.blame = BLAME_CALLBACK, .spared = DISPATCHER_TIMER};
    if (under_ns[DISPATCHER_IMMEDIATE])
        finding->phase = PHASE_CHECK;
    finding->what = g_strdup(under_ns[DISPATCHER_IMMEDIATE] ? "a setImmediate loop that does next to nothing"
                                                            : "a loop that turns without doing anything");

    profile_blame(&spin->profile, &options, finding);
    return finding;
}

void spin_clear(struct spin *spin)
{
    profile_release(&spin->profile);
    *spin = (struct spin){};
}
