#include "cli/view/metrics/fleet.h"

#include "cli/base/clock.h"
#include "cli/target/service.h"
#include "cli/view/metrics/exposition.h"

enum {
    MOST_GROUPS = 1000 /* further services count as "other" */
};

/* A container has a new id after each deployment, so groups that stay empty must go. */
static constexpr uint64_t EMPTY_GROUP_KEPT_NS = 3600 * NS_PER_S;

struct fleet {
    struct recorder_part part;
    const struct model *model;
    struct diagnosis *diagnosis;
    GPtrArray *groups;
    GHashTable *loops; /* struct loop_stats -> struct fleet_loop */
    uint64_t threshold_ns, now_ns, next_second_ns;
    size_t oldest_second; /* in each loop's history */
};

static void free_group(void *data)
{
    struct fleet_group *group = data;
    g_ptr_array_unref(group->loops);
    g_free(group->labels);
    g_free(group);
}

static struct fleet_group *group_named(struct fleet *fleet, const char *service, const char *container,
                                       bool is_main)
{
    g_autofree char *labels = exposition_labels(service, container, is_main ? "main" : "worker");
    for (guint i = 0; i < fleet->groups->len; i++)
        if (strcmp(((struct fleet_group *)fleet->groups->pdata[i])->labels, labels) == 0)
            return fleet->groups->pdata[i];
    if (fleet->groups->len >= MOST_GROUPS && (*container || strcmp(service, "other") != 0))
        return group_named(fleet, "other", "", is_main);
    struct fleet_group *group = g_new0(struct fleet_group, 1);
    group->labels = g_steal_pointer(&labels);
    group->is_main = is_main;
    group->loops = g_ptr_array_new();
    g_ptr_array_add(fleet->groups, group);
    return group;
}

static struct fleet_loop *loop_for(struct fleet *fleet, const struct loop_stats *stats)
{
    struct fleet_loop *loop = g_hash_table_lookup(fleet->loops, stats);
    if (loop)
        return loop;
    g_autofree char *service = process_service(stats->pid), *container = process_container(stats->pid);
    loop = g_new0(struct fleet_loop, 1);
    loop->stats = stats;
    loop->group = group_named(fleet, service, container ? container : "", stats->tid == stats->pid);
    loop->group->last_alive_ns = fleet->now_ns;
    guint place;
    if (g_ptr_array_find(loop->group->loops, NULL, &place))
        loop->group->loops->pdata[place] = loop;
    else
        g_ptr_array_add(loop->group->loops, loop);
    g_hash_table_insert(fleet->loops, (void *)stats, loop);
    return loop;
}

static void on_found(void *context, struct finding *finding)
{
    struct fleet *fleet = context;
    const GPtrArray *loops = diagnosis_loops(fleet->diagnosis);
    for (guint i = 0; i < loops->len; i++) {
        const struct loop_stats *stats = loops->pdata[i];
        if (stats->pid == finding->pid && stats->tid == finding->tid) {
            struct fleet_group *group = loop_for(fleet, stats)->group;
            group->stalls[finding->cause]++;
            group->stall_ns[finding->cause] += finding->dur_ns;
            break;
        }
    }
    finding_free(finding);
}

static void on_loop_ended(void *context, const struct loop_stats *stats, GBytes *)
{
    struct fleet *fleet = context;
    struct fleet_loop *loop = loop_for(fleet, stats);
    guint place;
    g_ptr_array_find(loop->group->loops, loop, &place);
    loop->group->loops->pdata[place] = NULL;
    loop_totals_add(&loop->group->ended, &stats->totals);
    g_hash_table_remove(fleet->loops, stats);
}

static void pass_second(struct fleet *fleet)
{
    const GPtrArray *loops = diagnosis_loops(fleet->diagnosis);
    for (guint i = 0; i < loops->len; i++) {
        struct fleet_loop *loop = loop_for(fleet, loops->pdata[i]);
        struct loop_totals totals;
        diagnosis_totals(fleet->diagnosis, loop->stats, fleet->now_ns, &totals);
        loop->history[fleet->oldest_second].busy_ns = loop_busy_ns(&totals);
        loop->history[fleet->oldest_second].idle_ns = totals.idle_ns;
        loop->group->last_alive_ns = fleet->now_ns;
    }
    fleet->oldest_second = (fleet->oldest_second + 1) % UTILIZATION_WINDOW_S;
    for (guint i = fleet->groups->len; i-- > 0;)
        if (((struct fleet_group *)fleet->groups->pdata[i])->last_alive_ns + EMPTY_GROUP_KEPT_NS <
            fleet->now_ns)
            g_ptr_array_remove_index(fleet->groups, i);
}

static void on_cycle(struct recorder_part *part, uint64_t horizon_ns)
{
    struct fleet *fleet = (struct fleet *)part;
    fleet->now_ns = horizon_ns;
    diagnosis_advance(fleet->diagnosis, horizon_ns);
    /* New loops come last. They are named at once, since a process may not live long. */
    const GPtrArray *loops = diagnosis_loops(fleet->diagnosis);
    for (guint i = g_hash_table_size(fleet->loops) < loops->len ? 0 : loops->len; i < loops->len; i++)
        loop_for(fleet, loops->pdata[i]);
    if (horizon_ns >= fleet->next_second_ns) {
        fleet->next_second_ns = horizon_ns + NS_PER_S;
        pass_second(fleet);
    }
}

static void add_pool(const struct fleet *fleet, struct fleet_group *group, const struct live_loop *loop)
{
    struct pool_depth depth = loop->pool;
    group->has_unseen_pool |= !live_loop_has_pool_and_gc(loop);
    group->pool_queued += depth.queued;
    group->pool_running += depth.running;
    if (depth.oldest_queued_ns && depth.oldest_queued_ns < fleet->now_ns)
        group->longest_queued_ns = MAX(group->longest_queued_ns, fleet->now_ns - depth.oldest_queued_ns);
}

static void update_loop(const struct fleet *fleet, struct fleet_loop *loop, struct loop_totals *sum)
{
    struct loop_totals totals;
    diagnosis_totals(fleet->diagnosis, loop->stats, fleet->now_ns, &totals);
    loop_totals_add(sum, &totals);
    double busy = MAX((double)loop_busy_ns(&totals) - (double)loop->history[fleet->oldest_second].busy_ns, 0);
    double idle = MAX((double)totals.idle_ns - (double)loop->history[fleet->oldest_second].idle_ns, 0);
    loop->utilization = busy + idle > 0 ? busy / (busy + idle) : UNKNOWN;
    loop->now = live_loop_look(fleet->model, loop->stats, fleet->threshold_ns, fleet->now_ns);
}

static void update_group(const struct fleet *fleet, struct fleet_group *group)
{
    struct loop_totals sum = group->ended;
    group->loop_count = group->pool_queued = group->pool_running = group->longest_queued_ns = 0;
    group->has_unseen_pool = false;
    for (guint i = 0; i < group->loops->len; i++) {
        struct fleet_loop *loop = group->loops->pdata[i];
        if (!loop)
            continue;
        group->loop_count++;
        update_loop(fleet, loop, &sum);
        add_pool(fleet, group, &loop->now);
    }
    totals_keep_rising(&sum, &group->totals);
    group->totals = sum;
}

const GPtrArray *fleet_update(struct fleet *fleet)
{
    for (guint i = 0; i < fleet->groups->len; i++)
        update_group(fleet, fleet->groups->pdata[i]);
    return fleet->groups;
}

static void on_free(struct recorder_part *part)
{
    struct fleet *fleet = (struct fleet *)part;
    diagnosis_free(fleet->diagnosis);
    g_hash_table_unref(fleet->loops);
    g_ptr_array_unref(fleet->groups);
    g_free(fleet);
}

struct fleet *fleet_new(struct session *session)
{
    struct fleet *fleet = g_new(struct fleet, 1);
    *fleet = (struct fleet){.part = {.cycle = on_cycle, .free = on_free},
                            .model = recorder_model(session->recorder),
                            .groups = g_ptr_array_new_with_free_func(free_group),
                            .loops = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            .threshold_ns = session->options.threshold_ms * NS_PER_MS};
    fleet->diagnosis =
        diagnosis_new(recorder_model(session->recorder),
                      &(struct diagnosis_options){.threshold_ms = session->options.threshold_ms,
                                                  .context = fleet,
                                                  .found = on_found,
                                                  .loop_ended = on_loop_ended});
    recorder_add(session->recorder, &fleet->part);
    return fleet;
}
