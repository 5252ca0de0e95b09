#include "cli/verify/trial.h"

#include "cli/base/clock.h"
#include "cli/verify/printed.h"
#include "cli/verify/statement.h"

#include <unistd.h>

enum {
    DEFAULT_RUNS = 5,
    DEFAULT_TRACED_RUNS = 3,
    /* An order as rare as 1 in 100 shows within this many runs 99 times in 100. */
    HUNT_RUNS = 500,
    /* Once a race is known to exist, catching it in a trace as well is only worth so much. */
    ILLUSTRATION_RUNS = 30,
    /* For an order that only traced runs gave, with no race in their traces. */
    DOUBT_RUNS = 100,
    TRACES_KEPT = 16,
};

#define SLOW_EXAMPLE_NS (1500 * NS_PER_MS)

/* A run that waits for the wording to be settled. */
struct early_run {
    GPtrArray *lines;
    bool traced;
    char *trace_path;
};

struct proceedings {
    struct trial *trial;
    const struct example *example;
    bool keeps_warnings, needs_untraced;
    GArray *early_runs; /* NULL once the wording is settled */
    GError **error;
};

static struct tally *tally_at(const struct trial *trial, size_t index)
{
    return trial->tallies->pdata[index];
}

static char *trace_path_for(const struct trial *trial, int run)
{
    return g_strdup_printf("%s/%d.uvt", trial->runner.settings->scratch, run);
}

static void count_order(struct trial *trial, const GPtrArray *lines, bool traced, const char *trace_path)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_sized_new(lines->len);
    for (size_t i = 0; i < lines->len; i++)
        g_ptr_array_add(keys, (char *)wording_learn(trial->wording, lines->pdata[i]));
    struct order *order = NULL;
    for (size_t i = 0; !order && i < trial->orders->len; i++) {
        const GPtrArray *known = ((struct order *)trial->orders->pdata[i])->keys;
        if (known->len == keys->len &&
            (!keys->len || memcmp(known->pdata, keys->pdata, keys->len * sizeof(void *)) == 0))
            order = trial->orders->pdata[i];
    }
    if (!order) {
        order = g_new0(struct order, 1);
        order->keys = g_steal_pointer(&keys);
        g_ptr_array_add(trial->orders, order);
    }
    ++*(traced ? &order->traced : &order->untraced);
    if (!order->trace_path && trial->orders->len <= TRACES_KEPT)
        order->trace_path = g_strdup(trace_path);
}

static void judge_run(struct trial *trial, const struct observation *observation, const char *trace_path)
{
    for (size_t i = 0; i < trial->tallies->len; i++) {
        struct tally *tally = tally_at(trial, i);
        const struct assertion *assertion = tally->check->assertion;
        bool counts = assertion && assertion_needs_trace(assertion) == (trace_path != NULL);
        if (!assertion || (!counts && (!trace_path || tally->failing_trace_path)))
            continue;
        g_autofree char *evidence = NULL;
        enum ruling ruling = judge_assertion(assertion, observation, &evidence);
        if (ruling == RULING_FALSE && !tally->failing_trace_path)
            tally->failing_trace_path = g_strdup(trace_path);
        if (counts && !tally->rulings[ruling]++)
            tally->evidence[ruling] = g_steal_pointer(&evidence);
    }
}

static bool is_trace_in_use(const struct trial *trial, const char *path)
{
    for (size_t i = 0; i < trial->orders->len; i++)
        if (g_strcmp0(((struct order *)trial->orders->pdata[i])->trace_path, path) == 0)
            return true;
    for (size_t i = 0; i < trial->tallies->len; i++)
        if (g_strcmp0(tally_at(trial, i)->failing_trace_path, path) == 0)
            return true;
    return false;
}

static void take_in_run(struct proceedings *proceedings, const struct run *run, const char *trace_path)
{
    struct trial *trial = proceedings->trial;
    bool traced = trace_path;
    ++*(traced ? &trial->traced_runs : &trial->untraced_runs);
    g_autoptr(GPtrArray) lines =
        printed_lines(run->output->str, run->output->len, proceedings->keeps_warnings);
    struct observation *observation =
        traced ? observation_of_trace(trace_path) : observation_of_output(lines);
    judge_run(trial, observation, trace_path);
    struct race race = traced && !trial->race.is_narrow ? race_find(observation) : (struct race){};
    if (race.text) {
        g_free(trial->race.text);
        trial->race = race;
    }
    if (observation->missed_file && !trial->runner.lacks_file)
        runner_note_missing_file(&trial->runner, "a file whose name it computes");
    if (!trial->trace_flaw)
        trial->trace_flaw = g_strdup(observation->flaw);
    const char *usable_trace = observation->flaw ? NULL : trace_path;
    observation_free(observation);

    if (proceedings->early_runs) {
        struct early_run early = {g_steal_pointer(&lines), traced, g_strdup(usable_trace)};
        g_array_append_val(proceedings->early_runs, early);
        return;
    }
    count_order(trial, lines, traced, usable_trace);
    if (traced && !is_trace_in_use(trial, trace_path))
        unlink(trace_path);
}

static bool run_again(struct proceedings *proceedings, bool traced)
{
    struct trial *trial = proceedings->trial;
    g_autofree char *trace_path = traced ? trace_path_for(trial, trial->traced_runs) : NULL;
    struct run run;
    bool ran = runner_run(&trial->runner, proceedings->example->source, trace_path, &run, proceedings->error);
    if (ran)
        take_in_run(proceedings, &run, trace_path);
    run_clear(&run);
    return ran;
}

static bool run_marked(struct proceedings *proceedings)
{
    struct trial *trial = proceedings->trial;
    struct run run;
    bool ran =
        runner_run(&trial->runner, per_call_marked_source(trial->per_call), NULL, &run, proceedings->error);
    if (ran)
        per_call_add_run(trial->per_call, run.output->str, run.output->len);
    run_clear(&run);
    return ran;
}

/* The runs that every example gets: the first untraced one is already made. */
static bool make_regular_runs(struct proceedings *proceedings, uint64_t start_ns)
{
    struct trial *trial = proceedings->trial;
    int asked = trial->runner.settings->runs;
    int untraced = !proceedings->needs_untraced ? 1 : asked ?: DEFAULT_RUNS;
    int traced = asked ?: DEFAULT_TRACED_RUNS, marked = trial->per_call ? asked ?: DEFAULT_TRACED_RUNS : 0;
    if (trial->ending != ENDED_BY_ITSELF)
        return !marked || run_marked(proceedings);
    for (int round = 0; round < MAX(untraced, traced); round++) {
        bool hurried = !asked && round > 0 && monotonic_ns() - start_ns > SLOW_EXAMPLE_NS;
        if (round > 0 && round < untraced && (!hurried || round == 1) && !run_again(proceedings, false))
            return false;
        if (round < traced && (!hurried || (round == 1 && !proceedings->needs_untraced)) &&
            !run_again(proceedings, true))
            return false;
        if (round < marked && !hurried && !run_marked(proceedings))
            return false;
    }
    return true;
}

static void settle_wording(struct proceedings *proceedings)
{
    struct trial *trial = proceedings->trial;
    g_autoptr(GArray) runs = g_steal_pointer(&proceedings->early_runs);
    for (size_t i = 0; i < runs->len; i++)
        wording_study_run(trial->wording, g_array_index(runs, struct early_run, i).lines);
    for (size_t i = 0; i < trial->tallies->len; i++) {
        const struct stated_output *stated = tally_at(trial, i)->check->stated;
        for (size_t j = 0; stated && j < stated->alternatives->len; j++) {
            const char *text = stated->alternatives->pdata[j];
            g_autoptr(GPtrArray) lines = printed_lines(text, strlen(text), true);
            wording_study_stated(trial->wording, lines);
        }
    }
    for (size_t i = 0; i < runs->len; i++) {
        const struct early_run *run = &g_array_index(runs, struct early_run, i);
        count_order(trial, run->lines, run->traced, run->trace_path);
    }
}

static void read_statements(const struct trial *trial)
{
    const GPtrArray *printed = ((const struct order *)trial->orders->pdata[0])->keys;
    for (size_t i = 0; i < trial->tallies->len; i++) {
        struct tally *tally = tally_at(trial, i);
        const struct stated_output *stated = tally->check->stated;
        g_ptr_array_set_size(tally->alternatives, 0);
        if (stated && stated->form == STATED_PER_CALL)
            tally->is_no_output =
                !statement_read_calls(trial->per_call, trial->wording, printed, tally->alternatives);
        else if (stated)
            tally->is_no_output = !statement_read_text(stated, trial->wording, printed, tally->alternatives);
    }
}

int tally_match(const struct tally *tally, const struct order *order)
{
    for (size_t i = 0; i < tally->alternatives->len; i++)
        if (wanted_matches(tally->alternatives->pdata[i], order->keys))
            return (int)i;
    return -1;
}

int trial_matching_runs(const struct trial *trial, const struct tally *tally, int alternative)
{
    int runs = 0;
    for (size_t i = 0; i < trial->orders->len; i++) {
        const struct order *order = trial->orders->pdata[i];
        if (alternative < 0 ? tally_match(tally, order) >= 0
                            : wanted_matches(tally->alternatives->pdata[alternative], order->keys))
            runs += order->untraced;
    }
    return runs;
}

/* Whether an assertion says that something can happen, and it has not yet. */
static bool awaits_sighting(const struct tally *tally, bool traced)
{
    const struct assertion *assertion = tally->check->assertion;
    if (!assertion || assertion_needs_trace(assertion) != traced)
        return false;
    if (assertion->kind == ASSERT_EITHER_ORDER)
        return !tally->rulings[RULING_TRUE] != !tally->rulings[RULING_REVERSED];
    return assertion->sometimes && !tally->rulings[RULING_TRUE] && tally->rulings[RULING_FALSE];
}

/* Whether an output is stated that has not shown, though each of its lines has. */
static bool awaits_stated_order(const struct trial *trial, const struct tally *tally, bool racy)
{
    for (size_t i = 0; !tally->is_no_output && i < tally->alternatives->len; i++) {
        struct wanted_census census = wanted_count(tally->alternatives->pdata[i]);
        if (!trial_matching_runs(trial, tally, (int)i) &&
            (tally->alternatives->len > 1 ? trial_matching_runs(trial, tally, -1) || racy
                                          : racy && census.known == census.lines))
            return true;
    }
    return false;
}

static bool wants_untraced_run(const struct proceedings *proceedings)
{
    const struct trial *trial = proceedings->trial;
    size_t orders_seen = 0;
    for (size_t i = 0; i < trial->orders->len; i++)
        orders_seen += ((struct order *)trial->orders->pdata[i])->untraced > 0;
    /* An output that is new every time, such as a random number, is no race. */
    if (!proceedings->needs_untraced || orders_seen > TRACES_KEPT)
        return false;
    bool racy = trial->race.is_narrow || orders_seen > 1 ||
                (trial->orders->len > 1 && trial->untraced_runs < DOUBT_RUNS);
    for (size_t i = 0; i < trial->tallies->len; i++) {
        const struct tally *tally = tally_at(trial, i);
        const struct assertion *assertion = tally->check->assertion;
        bool is_about_order = assertion ? !assertion_needs_trace(assertion) && !assertion->only_shown
                                        : tally->alternatives->len && !tally->is_no_output;
        if ((is_about_order && racy && orders_seen == 1) || awaits_sighting(tally, false) ||
            awaits_stated_order(trial, tally, racy))
            return true;
    }
    return false;
}

static bool wants_traced_run(const struct proceedings *proceedings)
{
    const struct trial *trial = proceedings->trial;
    for (size_t i = 0; i < trial->tallies->len; i++)
        if (awaits_sighting(tally_at(trial, i), true))
            return true;
    if (trial->traced_runs >= ILLUSTRATION_RUNS || trial->orders->len > TRACES_KEPT || trial->trace_flaw)
        return false;
    for (size_t i = 0; trial->runner.settings->explains && i < trial->tallies->len; i++) {
        const struct tally *tally = tally_at(trial, i);
        bool differs = tally->rulings[RULING_FALSE] && !tally->check->assertion->sometimes &&
                       !tally->check->assertion->only_shown;
        bool illustrated = tally->failing_trace_path;
        for (size_t j = 0; tally->alternatives->len && !tally->is_no_output && j < trial->orders->len; j++) {
            const struct order *order = trial->orders->pdata[j];
            differs |= order->untraced && tally_match(tally, order) < 0;
            illustrated |= order->trace_path && tally_match(tally, order) < 0;
        }
        if (differs && !illustrated)
            return true;
    }
    return false;
}

static bool hunt(struct proceedings *proceedings)
{
    struct trial *trial = proceedings->trial;
    const struct verify_settings *settings = trial->runner.settings;
    uint64_t start_ns = monotonic_ns();
    for (int runs = 0; runs < HUNT_RUNS; runs++) {
        if ((int64_t)(monotonic_ns() - start_ns) >=
            (trial->race.is_narrow ? settings->race_budget_ns : settings->blind_budget_ns))
            break;
        bool untraced = wants_untraced_run(proceedings);
        if (!untraced && !wants_traced_run(proceedings))
            break;
        size_t orders = trial->orders->len;
        trial->hunted |= untraced;
        if (!run_again(proceedings, !untraced))
            return false;
        if (trial->orders->len > orders)
            read_statements(trial); /* a stated line may have been printed for the first time */
    }
    return true;
}

static void order_free(void *data)
{
    struct order *order = data;
    g_ptr_array_unref(order->keys);
    g_free(order->trace_path);
    g_free(order);
}

static void tally_free(void *data)
{
    struct tally *tally = data;
    g_ptr_array_unref(tally->alternatives);
    for (size_t i = 0; i < RULING_COUNT; i++)
        g_free(tally->evidence[i]);
    g_free(tally->failing_trace_path);
    g_free(tally);
}

static void early_run_clear(void *data)
{
    g_ptr_array_unref(((struct early_run *)data)->lines);
    g_free(((struct early_run *)data)->trace_path);
}

static void open_tallies(struct proceedings *proceedings)
{
    const struct example *example = proceedings->example;
    for (size_t i = 0; i < example->checks->len; i++) {
        const struct check *check = example->checks->pdata[i];
        struct tally tally = {check,
                              .alternatives = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
        g_ptr_array_add(proceedings->trial->tallies, g_memdup2(&tally, sizeof tally));
        proceedings->needs_untraced |= !check->assertion || !assertion_needs_trace(check->assertion);
        if (check->stated && check->stated->form == STATED_PER_CALL)
            proceedings->trial->per_call = per_call_new(example->source, example->text_line);
    }
}

bool trial_conduct(struct trial *trial, const struct verify_settings *settings, const struct node *node,
                   const struct example *example, GError **error)
{
    *trial = (struct trial){.wording = wording_new(example->source),
                            .orders = g_ptr_array_new_with_free_func(order_free),
                            .tallies = g_ptr_array_new_with_free_func(tally_free)};
    struct proceedings proceedings = {trial, example, example_speaks_of(example, "\\(node:\\w+\\)"),
                                      .error = error};
    uint64_t start_ns = monotonic_ns();
    struct run first;
    bool ok = runner_start(&trial->runner, settings, node, example, &first, error);
    if (ok && !trial->runner.fragment) {
        trial->ending = first.ending;
        trial->status = first.status;
        open_tallies(&proceedings);
        proceedings.early_runs = g_array_new(FALSE, FALSE, sizeof(struct early_run));
        g_array_set_clear_func(proceedings.early_runs, early_run_clear);
        take_in_run(&proceedings, &first, NULL);
        ok = make_regular_runs(&proceedings, start_ns);
        settle_wording(&proceedings);
        if (ok)
            read_statements(trial);
        ok = ok && (trial->ending != ENDED_BY_ITSELF || hunt(&proceedings));
    }
    run_clear(&first);
    return ok;
}

void trial_clear(struct trial *trial)
{
    for (int run = 0; run < trial->traced_runs; run++) {
        g_autofree char *path = trace_path_for(trial, run);
        unlink(path);
    }
    g_ptr_array_unref(trial->tallies);
    g_ptr_array_unref(trial->orders);
    per_call_free(trial->per_call);
    wording_free(trial->wording);
    runner_clear(&trial->runner);
    g_free(trial->race.text);
    g_free(trial->trace_flaw);
}
