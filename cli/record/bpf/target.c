#include "cli/record/bpf/target.h"

#include <errno.h>

#include "cli/base/clock.h"
#include "cli/record/bpf/links.h"
#include "cli/target/process.h"

enum {
    DEFAULT_POOL_SIZE = 4,
    HITS_A_TURN = 2,
};

static constexpr uint64_t CALM_LOOK_NS = 100 * NS_PER_MS;
static constexpr uint64_t ESTIMATE_NS = 300 * NS_PER_MS;
static constexpr uint64_t SEARCH_NS = 500 * NS_PER_MS;
static constexpr uint64_t WEIGH_NS = 100 * NS_PER_MS;

#define FOR_THREADS(thread, target)                                                                          \
    g_autoptr(GList) thread##_list = g_hash_table_get_values((target)->process.threads);                     \
    for (GList *link = thread##_list; link; link = link->next)                                               \
        for (struct traced_thread *thread = link->data; thread; (thread) = NULL)

/* Those that the present level lacks. */
static void start_attaching(struct target *target)
{
    const struct probe_plan *plan = target->build->plan;
    g_autoptr(GArray) requests = g_array_new(FALSE, FALSE, sizeof(struct link_request));
    const struct probe *probes = (const struct probe *)plan->probes->data;
    for (guint i = 0; i < plan->probes->len && probes[i].last_level < target->process.level; i++) {
        struct link_request request = {target->files->fds[probes[i].image], 1,
                                       &g_array_index(plan->offsets, uint64_t, i),
                                       target->build->first_probe + i, probes[i].last_level};
        struct link_request *last =
            i ? &g_array_index(requests, struct link_request, requests->len - 1) : NULL;
        if (last && last->file == request.file && last->last_level == request.last_level)
            last->count++;
        else
            g_array_append_val(requests, request);
    }
    target->attaching = links_open(target->probing->programs, target->process.pid, target->slot,
                                   (const struct link_request *)requests->data, requests->len);
}

struct target *target_new(const struct probing *probing, const struct loaded_plan *build, uint32_t pid,
                          struct node_files *files, uint32_t serial, bool awaits_exec)
{
    struct target *target = g_new(struct target, 1);
    uint32_t slot = serial % MOST_TRACED_PROCESSES;
    struct metrics_layout layout = metrics_layout_for(build->plan->uv_version);
    *target =
        (struct target){.process = {.pid = pid,
                                    .level = LEVEL_COUNT,
                                    .layout = layout,
                                    .clock_offset_ns = clock_offset_ns(pid),
                                    .threads = g_hash_table_new_full(NULL, NULL, NULL, traced_thread_free),
                                    .events = probing->events},
                        .probing = probing,
                        .build = build,
                        .files = files,
                        .shared = &probing->programs->processes[slot],
                        .slot = slot,
                        .links = g_ptr_array_new_with_free_func((GDestroyNotify)links_close),
                        .full_share = -1,
                        .awaits_exec = awaits_exec};
    g_autofree char *pool_size = process_variable(pid, "UV_THREADPOOL_SIZE");
    *target->shared = (struct traced_process){.level = LEVEL_COUNT,
                                              .bias = {files->bias[IMAGE_NODE], files->bias[IMAGE_UV]},
                                              .landmarks = build->plan->landmarks,
                                              .young_space = build->plan->young_space,
                                              .serial = serial,
                                              .idle_offset = layout.idle,
                                              .counts_iterations = layout.has_counts,
                                              .pool_size = pool_size ? g_ascii_strtoull(pool_size, NULL, 10)
                                                                     : DEFAULT_POOL_SIZE};
    governor_start(&target->governor, probing->max_overhead, monotonic_ns());
    start_attaching(target);
    return target;
}

void target_free(struct target *target)
{
    target->shared->level = LEVEL_COUNT;
    g_clear_pointer(&target->attaching, links_close);
    g_ptr_array_unref(target->links);
    g_hash_table_unref(target->process.threads);
    node_files_free(target->files);
    g_free(target);
}

static void tell_level(struct target *target, uint64_t time_ns)
{
    const char *text = level_text(target->process.level);
    traced_emit(&target->process, NULL,
                (struct event){.time_ns = time_ns,
                               .data = text,
                               .size = strlen(text),
                               .type = EVENT_LEVEL,
                               .kind = target->process.level});
}

void target_introduce(struct target *target, uint64_t time_ns)
{
    if (target->is_introduced)
        return;
    target->is_introduced = true;
    const struct probe_plan *plan = target->build->plan;
    struct process_info info = {
        .node_version = plan->node_version, .uv_version = plan->uv_version, .is_bpf = true};
    process_identify(target->process.pid, &info);
    g_autoptr(GString) fields = process_info_encode(&info);
    traced_emit(
        &target->process, NULL,
        (struct event){.time_ns = time_ns, .data = fields->str, .size = fields->len, .type = EVENT_PROCESS});
    tell_level(target, time_ns);
    g_autofree char *missing = roles_describe(plan->missing);
    if (*missing)
        recorder_note(target->probing->recorder, target->process.pid,
                      "in this build of Node, these are missed: %s", missing);
}

static void find_loops(struct target *target)
{
    looks_find_loops(&target->process, target->build->plan->default_loops, target->shared->bias[IMAGE_UV]);
}

void target_flush(struct target *target)
{
    FOR_THREADS(thread, target)
    if (thread->loop && is_sampled(target->process.level))
        looks_tell_totals(&target->process, thread);
}

/* Hands a thread over from probes to counters, or back. */
static void change_source(struct target *target, struct traced_thread *thread, bool was_sampled,
                          uint64_t now_ns)
{
    struct traced *process = &target->process;
    bool was_busy = was_sampled ? !thread->latest.metrics.wait_start_ns : !thread->wait.type;
    if (is_sampled(process->level)) {
        hits_tell_wait(process, thread);
        hits_forget(thread);
        traced_emit(process, thread,
                    (struct event){.time_ns = now_ns,
                                   .value = process->level == LEVEL_SAMPLED,
                                   .type = EVENT_PHASE,
                                   .kind = PHASE_UNKNOWN});
    }
    looks_restart(process, thread, was_busy);
}

static void set_level(struct target *target, enum level level)
{
    struct traced *process = &target->process;
    enum level before = process->level;
    target_flush(target);
    uint64_t now_ns = monotonic_ns();
    if (before >= LEVEL_SAMPLED)
        target->shared->pool_requests = 0;
    target->shared->level = process->level = level;
    for (guint i = target->links->len; i-- > 0;)
        if (!links_keep(target->links->pdata[i], level))
            g_ptr_array_remove_index_fast(target->links, i);
    /* Its first hit will introduce it. */
    if (target->awaits_exec && !target->is_introduced)
        return;
    if (before == LEVEL_COUNT) {
        target_introduce(target, process->looked_ns = now_ns);
        find_loops(target);
        return;
    }
    tell_level(target, now_ns);
    if (!is_sampled(before) && !is_sampled(level))
        return;
    process->looked_ns = now_ns;
    FOR_THREADS(thread, target)
    change_source(target, thread, is_sampled(before), now_ns);
}

bool target_finish_attaching(struct target *target, int64_t timeout_ns, GError **error)
{
    int result = links_wait(target->attaching, timeout_ns);
    if (result == EINPROGRESS) {
        recorder_hurry(target->probing->recorder, NS_PER_MS);
        return true;
    }
    g_ptr_array_add(target->links, g_steal_pointer(&target->attaching));
    errno = result;
    if (result != 0)
        return fail_errno(error, "cannot attach probes");
    set_level(target, LEVEL_FULL);
    return true;
}

static void estimate_full_share(struct target *target, uint64_t now_ns)
{
    uint64_t turns = 0;
    FOR_THREADS(thread, target)
    {
        turns += thread->turns;
        thread->turns = 0;
    }
    target->full_share = (double)(turns * HITS_A_TURN * target->probing->costs.emulated_ns) /
                         (double)(now_ns - target->estimated_ns);
    target->estimated_ns = now_ns;
}

void target_look(struct target *target, uint64_t now_ns)
{
    struct traced *process = &target->process;
    if (!target->is_introduced || (now_ns < target->next_look_ns && !is_sampled(process->level)))
        return;
    target->next_look_ns = now_ns + CALM_LOOK_NS;
    /* With no probes, nothing tells of a worker's start or end. */
    bool has_no_probes = process->level == LEVEL_SAMPLED;
    FOR_THREADS(thread, target)
    if (thread->loop && !looks_follow(process, thread) && has_no_probes && thread->tid != process->pid)
        traced_end_thread(process, thread, now_ns);
    if (has_no_probes && now_ns >= target->next_search_ns) {
        target->next_search_ns = now_ns + SEARCH_NS;
        find_loops(target);
    }
    if (now_ns - target->estimated_ns >= ESTIMATE_NS)
        estimate_full_share(target, now_ns);
}

/* The ring was full. What the threads did after their last hits is lost, so their loops are looked at anew.
 */
static void count_lost(struct target *target, uint64_t lost)
{
    struct traced *process = &target->process;
    process->looked_ns = monotonic_ns();
    FOR_THREADS(thread, target)
    {
        if (!thread->loop || is_sampled(process->level))
            continue;
        hits_forget(thread);
        uint64_t since_ns = MAX(thread->last_hit_ns, thread->totalled.time_ns);
        traced_emit(
            process, thread,
            (struct event){.time_ns = since_ns, .count = lost, .type = EVENT_LOSS, .kind = LOSS_ON_THREAD});
        lost = 0;
        looks_restart(process, thread, false);
    }
    if (lost)
        traced_emit(
            process, NULL,
            (struct event){
                .time_ns = process->looked_ns, .count = lost, .type = EVENT_LOSS, .kind = LOSS_ELSEWHERE});
}

static void govern(struct target *target, uint64_t now_ns)
{
    clockid_t clock;
    if (now_ns - target->governor.weighed_ns >= WEIGH_NS &&
        clock_getcpuclockid((pid_t)target->process.pid, &clock) == 0)
        governor_weigh(&target->governor, clock_ns(clock), now_ns);
    enum level level = target->process.level;
    uint64_t cost_ns[LEVEL_COUNT];
    memcpy(cost_ns, target->shared->cost_ns, sizeof cost_ns);
    enum level chosen = governor_choose(&target->governor, level, cost_ns, target->full_share, now_ns);
    if (chosen > level)
        set_level(target, chosen);
    else if (chosen < level &&
             probe_plan_fits(target->build->plan, target->process.pid, target->shared->bias, NULL))
        start_attaching(target);
}

void target_settle(struct target *target, uint64_t now_ns)
{
    g_autoptr(GError) error = NULL;
    if (target->attaching && !target->ended_ns && !target_finish_attaching(target, 0, &error))
        recorder_note(target->probing->recorder, target->process.pid, "%s", error->message);
    if (!target->is_introduced)
        return;
    if (target->shared->lost)
        count_lost(target, __atomic_exchange_n(&target->shared->lost, 0, __ATOMIC_SEQ_CST));
    if (!target->attaching && !target->ended_ns)
        govern(target, now_ns);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, target->process.threads);
    for (struct traced_thread *thread; g_hash_table_iter_next(&iterator, NULL, (void **)&thread);) {
        looks_check_wait(&target->process, thread);
        hits_tell_wait(&target->process, thread);
    }
}
