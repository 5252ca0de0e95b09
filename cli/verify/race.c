#include "cli/verify/race.h"

#include "cli/base/clock.h"
#include "cli/base/text.h"
#include "cli/verify/printed.h"

/* Margins that ordinary jitter overturns. A run is delayed more easily than it is hurried. */
#define NARROWLY_MISSED_NS (2 * NS_PER_MS)
#define NARROWLY_MET_NS (4 * NS_PER_MS)
/* The first console.log of a process can take this long on a busy machine. */
#define INCIDENTALLY_MET_NS (25 * NS_PER_MS)

/* Two lines in a row, from different libuv callbacks. */
struct pair {
    const struct observation *run;
    const struct observed_line *first, *second;
    const struct span *first_callback, *second_callback;
};

static size_t phase_before(const struct observation *run, size_t index, enum phase phase)
{
    while (index--)
        if (is_loop_span(run, observed_span_at(run, index), SPAN_PHASE) &&
            observed_span_at(run, index)->phase == phase)
            return index;
    return NO_SPAN;
}

static int64_t past_deadline_ns(const struct span *timers)
{
    return (int64_t)(timers->start_ns - timers->deadline_ms * NS_PER_MS);
}

static uint64_t submitted_ns(const struct span *callback)
{
    return callback->start_ns - callback->work.held_ns - callback->work.ran_ns - callback->work.queued_ns;
}

static bool has_job_under_way(const struct observation *run, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (is_loop_span(run, observed_span_at(run, i), SPAN_WORK) &&
            span_end_ns(observed_span_at(run, i)) > observed_span_at(run, index)->start_ns)
            return true;
    return false;
}

/* Whether the second line is an immediate's that the first one's callback did not queue. */
static bool is_earlier_immediate(const struct pair *pair)
{
    return pair->run->has_js_detail && pair->second_callback->kind == CALLBACK_IMMEDIATE_BATCH &&
           pair->second->scheduled_ns < pair->first_callback->start_ns;
}

static bool slept_until(const struct observation *run, size_t timers)
{
    for (size_t i = phase_before(run, timers, PHASE_POLL); i < timers; i++)
        if (is_loop_span(run, observed_span_at(run, i), SPAN_WAIT) &&
            observed_span_at(run, i)->poll.ready == 0)
            return true;
    return false;
}

static char *timer_met_deadline(const struct pair *pair, bool *is_narrow)
{
    if (pair->first_callback->kind != CALLBACK_TIMER_BATCH || slept_until(pair->run, pair->first->phase))
        return NULL;
    int64_t margin_ns = past_deadline_ns(observed_span_at(pair->run, pair->first->phase));
    bool was_waiting = is_earlier_immediate(pair) || (is_pool_kind(pair->second_callback->kind) &&
                                                      has_job_under_way(pair->run, pair->first->phase));
    if (margin_ns > INCIDENTALLY_MET_NS || !was_waiting)
        return NULL;
    *is_narrow = margin_ns <= NARROWLY_MET_NS;
    return g_strdup_printf("a timer's deadline, which had passed %s before the timers phase began",
                           text_duration(MAX(margin_ns, 0)).text);
}

static char *timer_missed_deadline(const struct pair *pair)
{
    if (pair->second_callback->kind != CALLBACK_TIMER_BATCH || pair->first_callback->phase == PHASE_TIMERS)
        return NULL;
    size_t earlier = phase_before(pair->run, pair->first->span, PHASE_TIMERS);
    if (earlier == NO_SPAN)
        return NULL;
    const struct span *timers = observed_span_at(pair->run, earlier);
    int64_t margin_ns = -past_deadline_ns(timers);
    if (timers->deadline_ms != pair->second_callback->deadline_ms || margin_ns > NARROWLY_MISSED_NS)
        return NULL;
    return g_strdup_printf("a timer's deadline, which was only %s away when the timers phase began",
                           text_duration(MAX(margin_ns, 0)).text);
}

static char *job_finished_near_poll(const struct pair *pair)
{
    const struct span *first = pair->first_callback, *second = pair->second_callback;
    bool just_in_time =
        is_pool_kind(first->kind) && first->work.held_ns < NARROWLY_MISSED_NS && is_earlier_immediate(pair);
    size_t poll = phase_before(pair->run, pair->first->span, PHASE_POLL);
    bool just_too_late = is_pool_kind(second->kind) && first->phase != PHASE_TIMERS && poll != NO_SPAN &&
                         submitted_ns(second) < observed_span_at(pair->run, poll)->start_ns;
    return just_in_time || just_too_late ? g_strdup_printf("when a pool thread finished its job (%s)",
                                                           span_kind_name(just_in_time ? first : second))
                                         : NULL;
}

static char *describe_race(const struct pair *pair, bool *is_narrow)
{
    if (observation_idle_ns(pair->run, pair->first->span, pair->second->span) > NARROWLY_MISSED_NS)
        return NULL;
    g_autofree char *cause = timer_met_deadline(pair, is_narrow) ?: timer_missed_deadline(pair) ?: job_finished_near_poll(pair);
    if (!cause)
        return NULL;
    GString *text = g_string_new("the order of ");
    printed_append_quoted(text, pair->first->text);
    g_string_append(text, " and ");
    printed_append_quoted(text, pair->second->text);
    g_string_append_printf(text, " hung on %s", cause);
    return g_string_free(text, FALSE);
}

struct race race_find(const struct observation *run)
{
    enum {
        PAIRS_EXAMINED = 200 /* each may look back over the whole run */
    };
    struct pair pair = {run, .first = NULL};
    struct race found = {};
    for (size_t i = 0, examined = 0;
         !run->flaw && i < run->lines->len && examined < PAIRS_EXAMINED && !found.is_narrow; i++) {
        const struct observed_line *line = observed_line_at(run, i);
        if (observed_span_at(run, line->span)->tid != run->pid || line->callback == NO_SPAN ||
            line->phase == NO_SPAN)
            continue;
        pair = (struct pair){run, pair.second, line, pair.second_callback,
                             observed_span_at(run, line->callback)};
        if (!pair.first || pair.first_callback == pair.second_callback)
            continue;
        examined++;
        struct race race = {.is_narrow = true};
        race.text = describe_race(&pair, &race.is_narrow);
        if (race.text && (race.is_narrow || !found.text)) {
            g_free(found.text);
            found = race;
        } else {
            g_free(race.text);
        }
    }
    return found;
}
