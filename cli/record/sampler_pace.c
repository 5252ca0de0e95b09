#include "cli/record/sampler_pace.h"

#include "cli/model/lateness.h"

static constexpr uint64_t SHORTEST_INTERVAL_NS = 2 * NS_PER_MS;
static constexpr uint64_t USUAL_INTERVAL_NS = 5 * NS_PER_MS;
/* A spinning loop spends a hundredth of its time in the function to blame, so it takes many samples to meet
 * it. */
static constexpr uint64_t SPIN_INTERVAL_NS = 1250 * NS_PER_US;
static constexpr uint64_t SPINNING_TURN_NS = 100 * NS_PER_US;
static constexpr uint64_t SATURATED_INTERVAL_NS = 20 * NS_PER_MS;
static constexpr uint64_t LONGEST_INTERVAL_NS = 640 * NS_PER_MS;
static constexpr uint64_t COSTLY_NAMING_NS = 200 * NS_PER_US;
static constexpr uint64_t LIGHT_INTERVAL_NS = 20 * NS_PER_MS;
static constexpr uint64_t COST_STEP_NS = 8 * NS_PER_US;
static constexpr uint64_t HABIT_NS = 2 * NS_PER_S;
static constexpr uint64_t WINDOW_NS = 50 * NS_PER_MS;
static constexpr uint64_t LONGEST_REMEMBERED_NS = 60 * NS_PER_S;

enum {
    SAMPLES_PER_THRESHOLD = 20,
    SAMPLES_BEFORE_BACKING_OFF = 200,
    SATURATED_IDLE_PERCENT = 10,
    CALM_PER_BUSY = 8,
    TOO_MANY_FALSE_ALARMS = 8,
};

/* The interval doubles each time the episode's length does, so any episode has a few hundred samples or so.
 */
static uint64_t back_off(uint64_t interval_ns, uint64_t elapsed_ns)
{
    while (interval_ns < LONGEST_INTERVAL_NS && interval_ns * SAMPLES_BEFORE_BACKING_OFF < elapsed_ns)
        interval_ns *= 2;
    return interval_ns;
}

/* A loop that is in and out of trouble must not start afresh at the highest rate each time. */
static void remember(uint64_t *trouble_ns, bool is_in_trouble, uint64_t length_ns)
{
    if (is_in_trouble)
        *trouble_ns = MIN(*trouble_ns + length_ns, LONGEST_REMEMBERED_NS);
    else
        *trouble_ns -= MIN(*trouble_ns, length_ns / CALM_PER_BUSY);
}

/* Small steps lead to the median, past the first samples, which load symbols and scripts. */
void sampler_pace_note_cost(struct sampler_pace *pace, uint64_t naming_ns)
{
    if (naming_ns > pace->naming_ns)
        pace->naming_ns += MIN(naming_ns - pace->naming_ns, COST_STEP_NS);
    else
        pace->naming_ns -= MIN(pace->naming_ns - naming_ns, COST_STEP_NS);
}

static uint64_t stall_interval(const struct sampler_pace *pace, uint64_t elapsed_ns, uint64_t threshold_ns)
{
    uint64_t first_ns = CLAMP(threshold_ns / SAMPLES_PER_THRESHOLD, SHORTEST_INTERVAL_NS, USUAL_INTERVAL_NS);
    bool is_early = elapsed_ns < first_ns * SAMPLES_PER_THRESHOLD;
    uint64_t interval_ns =
        back_off(first_ns * (pace->is_habit ? (is_early ? 2 : 8) : (is_early ? 1 : 2)), elapsed_ns);
    /* Where no core is spare, the stalled process pays for the naming of its deep and changing stacks. */
    bool is_costly = pace->naming_ns > COSTLY_NAMING_NS && interval_ns < LIGHT_INTERVAL_NS;
    return is_costly ? 2 * interval_ns : interval_ns;
}

static void measure_saturation(struct sampler_pace *pace, const struct loop_load *load, uint64_t now_ns)
{
    uint64_t length_ns = now_ns - pace->window_start_ns;
    if (length_ns < WINDOW_NS)
        return;
    bool is_measured = pace->window_start_ns && !load->is_outside_loop;
    pace->is_saturated = is_measured && load->busy_since_ns > pace->window_start_ns &&
                         (load->idle_ns - pace->window_idle_ns) * 100 <= length_ns * SATURATED_IDLE_PERCENT;
    uint64_t turns = load->iterations - pace->window_iterations;
    pace->is_spinning = turns == 0 || length_ns / turns < SPINNING_TURN_NS;
    remember(&pace->saturation_ns, pace->is_saturated, length_ns);
    pace->window_start_ns = now_ns;
    pace->window_idle_ns = load->idle_ns;
    pace->window_iterations = load->iterations;
}

void sampler_pace_update(struct sampler_pace *pace, const struct loop_load *load, uint64_t threshold_ns,
                         uint64_t now_ns)
{
    measure_saturation(pace, load, now_ns);
    if (pace->stall_since_ns && pace->stall_since_ns != load->busy_since_ns) {
        bool was_real = pace->last_ns - pace->stall_since_ns >= threshold_ns;
        pace->false_alarms = was_real ? 0 : MIN(pace->false_alarms + 1, TOO_MANY_FALSE_ALARMS);
        pace->stall_since_ns = 0;
    }
    remember(&pace->stalled_ns, pace->stall_since_ns != 0, now_ns - pace->last_ns);
    pace->last_ns = now_ns;

    /* Sampling starts early, so that a stall just over the threshold has enough; later where long turns are
     * usual. */
    uint64_t patience_ns = load->is_outside_loop                         ? threshold_ns * 3 / 4
                           : pace->false_alarms == TOO_MANY_FALSE_ALARMS ? threshold_ns / 2
                                                                         : threshold_ns / SUSPECT_SHARE;
    if (!pace->stall_since_ns && load->busy_since_ns && now_ns >= load->busy_since_ns + patience_ns) {
        pace->stall_since_ns = load->busy_since_ns;
        pace->sampled_since_ns = now_ns;
        pace->is_habit = pace->stalled_ns >= HABIT_NS;
    }

    pace->reason = pace->stall_since_ns ? SAMPLE_STALL : SAMPLE_SATURATED;
    if (pace->stall_since_ns)
        pace->interval_ns = stall_interval(pace, now_ns - pace->sampled_since_ns, threshold_ns);
    else if (pace->is_saturated)
        pace->interval_ns =
            back_off(pace->is_spinning ? SPIN_INTERVAL_NS : SATURATED_INTERVAL_NS, pace->saturation_ns);
    else
        pace->interval_ns = 0;
}
