#include "cli/diagnose/pool_jam.h"

#include "cli/base/clock.h"
#include "cli/base/text.h"

enum {
    KEPT_RUNS = 64,
    KEPT_SUBMITS = 48,
};

static constexpr uint64_t SETTLE_NS = 250 * NS_PER_MS;

/* A request's time on a thread. */
struct run {
    uint64_t id, submitted_ns; /* 0 if that was before the recording */
    uint64_t start_ns, end_ns;
    uint8_t kind;
};

struct submit {
    struct stack_sample *sample;
    uint8_t kind;
};

struct jam_kind {
    uint64_t held_ns, holders, unseen_holders;
    uint64_t waiters, longest_wait_ns;
    bool is_still_waiting;
};

struct jam {
    uint64_t start_ns, end_ns; /* from the first long waiter's submit to the last one's start */
    uint32_t tid;
    bool unfinished;
    struct jam_kind kinds[EVENT_KIND_LIMIT];
    uint64_t submit_held_ns[KEPT_SUBMITS];
};

struct pool_history {
    uint64_t threshold_ns, distrusted_ns, next_check_ns;
    struct run runs[KEPT_RUNS]; /* the latest, since those that fill the pool end before any waiter does */
    struct submit submits[KEPT_SUBMITS];
    uint64_t run_count;
    struct jam *jam;
};

struct pool_history *pool_history_new(uint64_t threshold_ns)
{
    struct pool_history *history = g_new0(struct pool_history, 1);
    history->threshold_ns = threshold_ns;
    return history;
}

void pool_history_free(struct pool_history *history)
{
    for (int i = 0; i < KEPT_SUBMITS; i++)
        stack_sample_free(history->submits[i].sample);
    g_free(history->jam);
    g_free(history);
}

/* The first few stay for a minute: they took the last free threads, and may hold them for long. */
static int place_for_submit(const struct pool_history *history, uint64_t time_ns)
{
    int oldest = KEPT_SUBMITS / 2;
    for (int i = 0; i < KEPT_SUBMITS; i++) {
        const struct stack_sample *sample = history->submits[i].sample;
        if (!sample || (!history->jam && time_since(sample->time_ns, time_ns) > 60 * NS_PER_S))
            return i;
        if (i > oldest && sample->time_ns < history->submits[oldest].sample->time_ns)
            oldest = i;
    }
    return oldest;
}

void pool_history_add_submit(struct pool_history *history, uint8_t kind, struct stack_sample *sample)
{
    int place = place_for_submit(history, sample->time_ns);
    stack_sample_free(history->submits[place].sample);
    history->submits[place] = (struct submit){sample, kind};
    if (history->jam)
        history->jam->submit_held_ns[place] = 0;
}

void pool_history_distrust(struct pool_history *history, uint64_t time_ns)
{
    history->distrusted_ns = time_ns;
}

bool pool_history_has_jam(const struct pool_history *history)
{
    return history->jam != NULL;
}

/* For a request that is still open, `now_ns` stands in for what has not happened. */
static struct run run_of(const struct span *request, uint64_t now_ns)
{
    const struct work_times *times = &request->work;
    struct run run = {.id = request->id, .kind = request->kind % EVENT_KIND_LIMIT};
    if (!times->pool_tid)
        return run;
    run.submitted_ns = times->queued_ns >= 0 ? request->start_ns : 0;
    run.start_ns = request->start_ns + MAX(times->queued_ns, 0);
    run.end_ns = times->ran_ns >= 0 ? run.start_ns + times->ran_ns : now_ns;
    /* Only its end was seen. */
    if (times->ran_ns < 0 && times->held_ns >= 0) {
        run.end_ns = run.start_ns;
        run.start_ns = 1;
    }
    return run;
}

static void add_holder(const struct pool_history *history, struct jam *jam, const struct run *run)
{
    uint64_t held_ns =
        run->start_ns <= jam->end_ns ? time_since(MAX(run->start_ns, jam->start_ns), run->end_ns) : 0;
    if (!held_ns)
        return;
    struct jam_kind *kind = &jam->kinds[run->kind];
    kind->held_ns += held_ns;
    kind->holders++;
    kind->unseen_holders += !run->submitted_ns;
    for (int i = 0; i < KEPT_SUBMITS && history->submits[i].sample; i++)
        if (history->submits[i].sample->request == run->id &&
            history->submits[i].sample->time_ns == run->submitted_ns)
            jam->submit_held_ns[i] += held_ns;
}

/* 0 unless it waited for the threshold. */
static uint64_t long_wait_ns(const struct pool_history *history, const struct span *request, uint64_t now_ns,
                             bool is_open)
{
    uint64_t wait_ns = request->work.pool_tid ? (uint64_t)MAX(request->work.queued_ns, 0)
                       : is_open              ? time_since(request->start_ns, now_ns)
                                              : 0;
    return wait_ns >= history->threshold_ns && request->start_ns >= history->distrusted_ns ? wait_ns : 0;
}

static void add_waiter(struct jam *jam, const struct span *request, uint64_t wait_ns)
{
    if (!jam->start_ns || request->start_ns < jam->start_ns) {
        jam->start_ns = request->start_ns;
        jam->tid = request->tid;
    }
    jam->end_ns = MAX(jam->end_ns, request->start_ns + wait_ns);
    jam->unfinished |= !request->work.pool_tid;
    struct jam_kind *kind = &jam->kinds[request->kind % EVENT_KIND_LIMIT];
    kind->waiters++;
    if (wait_ns > kind->longest_wait_ns) {
        kind->longest_wait_ns = wait_ns;
        kind->is_still_waiting = !request->work.pool_tid;
    }
}

static void add_kept_runs(const struct pool_history *history, struct jam *jam)
{
    for (uint64_t i = 0; i < MIN(history->run_count, KEPT_RUNS); i++)
        add_holder(history, jam, &history->runs[i]);
}

/* The stacks of the requests that held threads; failing that, of their kind from about that time. */
static void profile_submits(const struct pool_history *history, const struct jam *jam, uint8_t kind,
                            bool needs_holder, struct profile *profile)
{
    for (int i = 0; i < KEPT_SUBMITS && history->submits[i].sample; i++) {
        const struct submit *submit = &history->submits[i];
        uint64_t time_ns = submit->sample->time_ns;
        bool is_near = time_ns <= jam->end_ns && time_since(time_ns, jam->start_ns) < NS_PER_S;
        if (submit->kind != kind || !(needs_holder ? jam->submit_held_ns[i] != 0 : is_near))
            continue;
        struct stack_sample *sample = sample_copy(submit->sample);
        sample->weight_ns = jam->submit_held_ns[i];
        profile_add(profile, sample, UINT64_MAX);
    }
}

static void add_victims(const struct pool_history *history, const struct jam *jam, struct finding *finding)
{
    for (int kind = 0; kind < EVENT_KIND_LIMIT; kind++) {
        const struct jam_kind *waiting = &jam->kinds[kind];
        if (!waiting->waiters)
            continue;
        struct profile profile = {};
        g_autoptr(Finding) submitter = finding_new();
        profile_submits(history, jam, kind, false, &profile);
        profile_blame(&profile, &(struct blame_options){.blame = BLAME_SUBMITTER}, submitter);
        profile_release(&profile);
        bool is_named = submitter->culprit != NULL;
        g_autofree char *place = is_named ? frame_text(submitter->culprit) : g_strdup("");
        g_autofree char *detail =
            g_strconcat(callback_kind_name(kind), is_named ? " from " : "", place, ", queued", NULL);
        struct victim victim = {VICTIM_WORK, waiting->is_still_waiting ? BOUND_AT_LEAST : BOUND_NONE,
                                waiting->longest_wait_ns, waiting->waiters, ""};
        g_strlcpy(victim.detail, detail, sizeof victim.detail);
        finding_add_victim(finding, &victim);
    }
}

static struct finding *explain(const struct pool_history *history, const struct jam *jam)
{
    struct finding *finding = finding_new();
    finding_set_time(finding, jam->start_ns, jam->end_ns);
    finding->cause = CAUSE_THREADPOOL_SATURATION;
    finding->tid = jam->tid;
    finding->unfinished = jam->unfinished;
    finding->advice = "run fewer of these at once than the pool has threads, or raise UV_THREADPOOL_SIZE";
    add_victims(history, jam, finding);

    uint8_t most = 0;
    uint64_t all_ns = 0;
    for (int kind = 0; kind < EVENT_KIND_LIMIT; kind++) {
        all_ns += jam->kinds[kind].held_ns;
        most = jam->kinds[kind].held_ns > jam->kinds[most].held_ns ? kind : most;
    }
    const struct jam_kind *holding = &jam->kinds[most];
    /* Short requests go uncounted until the first long waiter ends, so many waiters are evidence too. */
    if (all_ns * 4 < finding->dur_ns && holding->waiters < KEPT_RUNS) {
        finding->what = g_strdup("requests that were not seen");
        finding->no_culprit =
            g_strdup("they were submitted before the recording, or the pool's threads got no CPU");
        return finding;
    }
    finding->what = g_strdup_printf("%s requests", callback_kind_name(most));
    finding->evidence =
        g_strdup_printf("%s of them took %.0f%% of the threads' time, %s each",
                        text_count(holding->holders).text, 100.0 * (double)holding->held_ns / (double)all_ns,
                        text_duration(holding->held_ns / MAX(holding->holders, 1)).text);
    if (most == CALLBACK_DNS_LOOKUP)
        finding->advice = "cache lookups, keep connections alive, or use dns.resolve, which needs no thread";
    struct profile profile = {};
    profile_submits(history, jam, most, true, &profile);
    bool are_unseen = holding->unseen_holders * 2 > holding->holders;
    if (!profile.samples && !are_unseen)
        profile_submits(history, jam, most, false, &profile);
    if (!profile.samples && are_unseen)
        finding->no_culprit = g_strdup("they were submitted before the recording");
    else
        profile_blame(&profile, &(struct blame_options){.blame = BLAME_SUBMITTER}, finding);
    profile_release(&profile);
    return finding;
}

static struct finding *end_jam(struct pool_history *history)
{
    g_autofree struct jam *jam = g_steal_pointer(&history->jam);
    return explain(history, jam);
}

struct finding *pool_history_add(struct pool_history *history, const struct span *request)
{
    uint64_t now_ns = span_end_ns(request),
             wait_ns = long_wait_ns(history, request, now_ns, request->unfinished);
    struct finding *earlier =
        wait_ns && history->jam && request->start_ns > history->jam->end_ns + history->threshold_ns
            ? end_jam(history)
            : NULL;
    if (wait_ns) {
        bool is_new = !history->jam;
        if (is_new)
            history->jam = g_new0(struct jam, 1);
        add_waiter(history->jam, request, wait_ns);
        if (is_new)
            add_kept_runs(history, history->jam);
        history->next_check_ns = now_ns + SETTLE_NS;
    }
    struct run run = run_of(request, now_ns);
    if (history->jam)
        add_holder(history, history->jam, &run);
    if (run.end_ns)
        history->runs[history->run_count++ % KEPT_RUNS] = run;
    return earlier;
}

#define FOR_REQUESTS(process, request)                                                                       \
    GHashTableIter iterator;                                                                                 \
    g_hash_table_iter_init(&iterator, (process)->works);                                                     \
    for (const struct span *request; g_hash_table_iter_next(&iterator, NULL, (void **)&request);)

static void add_open_holders(const struct pool_history *history, struct jam *jam,
                             const struct model_process *process)
{
    FOR_REQUESTS(process, request)
    {
        struct run run = run_of(request, jam->end_ns);
        add_holder(history, jam, &run);
    }
}

static bool jam_goes_on(const struct pool_history *history, const struct model_process *process,
                        uint64_t now_ns)
{
    FOR_REQUESTS(process, request)
    if (request->start_ns <= history->jam->end_ns + history->threshold_ns &&
        long_wait_ns(history, request, now_ns, true))
        return true;
    return false;
}

struct finding *pool_history_settle(struct pool_history *history, const struct model_process *process,
                                    uint64_t now_ns, bool is_final)
{
    if (!history->jam || (!is_final && now_ns < history->next_check_ns))
        return NULL;
    history->next_check_ns = now_ns + SETTLE_NS;
    if (!is_final && jam_goes_on(history, process, now_ns))
        return NULL;
    if (process)
        add_open_holders(history, history->jam, process);
    return end_jam(history);
}

struct finding *pool_history_ongoing(const struct pool_history *history, const struct model_process *process,
                                     uint64_t now_ns)
{
    g_autofree struct jam *jam = history->jam ? g_memdup2(history->jam, sizeof *jam) : g_new0(struct jam, 1);
    FOR_REQUESTS(process, request)
    {
        uint64_t wait_ns = long_wait_ns(history, request, now_ns, true);
        if (wait_ns)
            add_waiter(jam, request, wait_ns);
    }
    if (!jam->unfinished)
        return NULL;
    if (!history->jam)
        add_kept_runs(history, jam);
    add_open_holders(history, jam, process);
    return explain(history, jam);
}
