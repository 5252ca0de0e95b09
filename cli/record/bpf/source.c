#include "cli/record/bpf/source.h"

#include <sys/resource.h>

#include "cli/base/clock.h"
#include "cli/record/bpf/links.h"
#include "cli/record/bpf/target.h"
#include "cli/record/event_list.h"

enum {
    GOVERNED_RING_SIZE = 4 << 20,
    UNGOVERNED_RING_SIZE = 8 << 20,
    CALIBRATION_PROBES = 2,
    MOST_IDENTITIES = 4096,
};

static constexpr int64_t BRIEF_WAIT_NS = 10 * NS_PER_MS;

struct bpf_source {
    struct recorder_part part;
    struct bpf_source_options options;
    struct probing probing;
    struct event_stream stream;
    GPtrArray *builds; /* struct loaded_plan */
    GHashTable *plans; /* identity of the files -> one of those */
    GPtrArray *targets;
    struct target *by_slot[MOST_TRACED_PROCESSES];
    uint32_t last_serial, probe_count;
};

static void on_hit(void *context, const struct hit *hit, size_t size)
{
    const struct bpf_source *source = context;
    struct target *target = source->by_slot[hit->serial % MOST_TRACED_PROCESSES];
    if (!target || target->shared->serial != hit->serial)
        return;
    target_introduce(target, hit->time_ns);
    hits_feed(&target->process, hit, size);
}

static void on_exec(void *context, uint32_t pid)
{
    const struct bpf_source *source = context;
    source->options.on_exec(source->options.context, pid);
}

static void read_execs(void *context, int)
{
    programs_read_execs(((struct bpf_source *)context)->probing.programs);
}

static void remove_target(struct bpf_source *source, struct target *target)
{
    if (target->is_introduced) {
        target_flush(target);
        traced_emit(&target->process, NULL,
                    (struct event){.time_ns = target->ended_ns, .type = EVENT_PROCESS_END});
    }
    source->by_slot[target->slot] = NULL;
    g_ptr_array_remove(source->targets, target);
}

static void collect(struct recorder_part *part, uint64_t horizon_ns)
{
    struct bpf_source *source = (struct bpf_source *)part;
    GPtrArray *targets = source->targets;
    for (guint i = 0; i < targets->len; i++)
        if (!((struct target *)targets->pdata[i])->ended_ns)
            target_look(targets->pdata[i], horizon_ns);
    programs_read_hits(source->probing.programs);
    uint64_t now_ns = monotonic_ns();
    for (guint i = targets->len; i-- > 0;) {
        struct target *target = targets->pdata[i];
        target_settle(target, now_ns);
        if (target->ended_ns)
            remove_target(source, target);
    }
    GArray *events = source->probing.events;
    if (!events->len)
        return;
    source->stream.next = (struct event *)events->data;
    source->stream.end = source->stream.next + events->len;
    recorder_merge(source->probing.recorder, &source->stream);
}

static void drop_delivered(struct recorder_part *part, uint64_t)
{
    struct bpf_source *source = (struct bpf_source *)part;
    GArray *events = source->probing.events;
    if (source->stream.next)
        g_array_remove_range(events, 0, source->stream.next - (struct event *)events->data);
    source->stream.next = NULL;
}

static void flush_targets(struct recorder_part *part)
{
    const GPtrArray *targets = ((struct bpf_source *)part)->targets;
    for (guint i = 0; i < targets->len; i++)
        target_flush(targets->pdata[i]);
}

static void free_source(struct recorder_part *part)
{
    struct bpf_source *source = (struct bpf_source *)part;
    g_ptr_array_unref(source->targets);
    links_finish();
    if (source->probing.programs)
        programs_free(source->probing.programs);
    g_hash_table_unref(source->plans);
    g_ptr_array_unref(source->builds);
    g_array_unref(source->probing.events);
    g_free(source);
}

static void free_plan(void *loaded)
{
    probe_plan_free(((struct loaded_plan *)loaded)->plan);
    g_free(loaded);
}

/* An older kernel takes a descriptor for each probe. A launched command was forked before this. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

struct bpf_source *bpf_source_new(struct recorder *recorder, const struct bpf_source_options *options,
                                  GError **error)
{
    struct bpf_source *source = g_new(struct bpf_source, 1);
    *source = (struct bpf_source){
        .part = {.collect = collect, .cycle = drop_delivered, .stopping = flush_targets, .free = free_source},
        .options = *options,
        .probing = {.recorder = recorder, .max_overhead = options->max_overhead, .events = event_list_new()},
        .builds = g_ptr_array_new_with_free_func(free_plan),
        .plans = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .targets = g_ptr_array_new_with_free_func((GDestroyNotify)target_free),
        .probe_count = CALIBRATION_PROBES};
    struct programs_options load = {options->max_overhead ? GOVERNED_RING_SIZE : UNGOVERNED_RING_SIZE,
                                    options->follows_all, source, on_hit, on_exec};
    struct programs *programs = source->probing.programs = programs_load(&load, error);
    if (!programs || !calibrate(programs, &source->probing.costs, error)) {
        free_source(&source->part);
        return NULL;
    }
    allow_many_descriptors();
    recorder_add(recorder, &source->part);
    recorder_watch(recorder, programs->execs_fd, read_execs, source);
    return source;
}

/* One build has another identity in each container that runs it. */
static struct loaded_plan *load_plan(struct bpf_source *source, struct probe_plan *given, GError **error)
{
    g_autoptr(ProbePlan) plan = given;
    for (guint i = 0; i < source->builds->len; i++)
        if (probe_plans_are_equal(((struct loaded_plan *)source->builds->pdata[i])->plan, plan))
            return source->builds->pdata[i];
    if (plan->probes->len > MOST_PROBES - source->probe_count) {
        fail_with(error, "too many different builds of Node are traced");
        return NULL;
    }
    struct loaded_plan *loaded = g_new(struct loaded_plan, 1);
    loaded->first_probe = source->probe_count;
    for (guint i = 0; i < plan->probes->len; i++) {
        struct probe probe = g_array_index(plan->probes, struct probe, i);
        probe.cost_ns =
            probe.is_stepped ? source->probing.costs.stepped_ns : source->probing.costs.emulated_ns;
        source->probing.programs->probes[source->probe_count++] = probe;
    }
    loaded->plan = g_steal_pointer(&plan);
    g_ptr_array_add(source->builds, loaded);
    return loaded;
}

static const struct loaded_plan *plan_for(struct bpf_source *source, const struct node_files *files,
                                          GError **error)
{
    struct loaded_plan *loaded = g_hash_table_lookup(source->plans, files->identity);
    if (loaded)
        return loaded;
    g_autoptr(NodeBuild) build = node_files_open_build(files, error);
    struct probe_plan *plan = build ? probe_plan_make(build, error) : NULL;
    if (!plan || !(loaded = load_plan(source, plan, error)))
        return NULL;
    if (g_hash_table_size(source->plans) == MOST_IDENTITIES)
        g_hash_table_remove_all(source->plans);
    g_hash_table_insert(source->plans, g_strdup(files->identity), loaded);
    return loaded;
}

static struct target *find_target(const struct bpf_source *source, uint32_t pid)
{
    for (guint i = 0; i < source->targets->len; i++) {
        struct target *target = source->targets->pdata[i];
        if (target->process.pid == pid && !target->ended_ns)
            return target;
    }
    return NULL;
}

/* Slots are taken in turn, so that the probes of a slot's last user are long gone. The first is
 * calibration's. */
static uint32_t take_serial(struct bpf_source *source)
{
    uint32_t slot;
    do
        slot = ++source->last_serial % MOST_TRACED_PROCESSES;
    while (slot == 0 || source->by_slot[slot]);
    return source->last_serial;
}

bool bpf_source_attach(struct bpf_source *source, uint32_t pid, struct node_files *given,
                       enum attach_time time, GError **error)
{
    g_autoptr(NodeFiles) files = given;
    struct target *target = find_target(source, pid);
    if (target && target->awaits_exec && strcmp(target->files->identity, files->identity) == 0) {
        target->awaits_exec = false;
        return true;
    }
    if (target)
        target->ended_ns = monotonic_ns();
    if (source->targets->len >= MOST_TRACED_PROCESSES - 1)
        return fail_with(error, "eBPF traces at most %d processes at once", MOST_TRACED_PROCESSES - 1);
    const struct loaded_plan *build = plan_for(source, files, error);
    if (!build || (time != ATTACH_BEFORE_EXEC && !probe_plan_fits(build->plan, pid, files->bias, error)))
        return false;
    target = target_new(&source->probing, build, pid, g_steal_pointer(&files), take_serial(source),
                        time == ATTACH_BEFORE_EXEC);
    g_ptr_array_add(source->targets, source->by_slot[target->slot] = target);
    if (target_finish_attaching(target, time == ATTACH_SOON ? BRIEF_WAIT_NS : LINKS_PATIENCE_NS, error))
        return true;
    remove_target(source, target);
    return false;
}

void bpf_source_follow(struct bpf_source *source, uint32_t pid)
{
    programs_follow(source->probing.programs, pid);
}

bool bpf_source_forget(struct bpf_source *source, uint32_t pid)
{
    struct target *target = find_target(source, pid);
    if (target)
        target->ended_ns = monotonic_ns();
    return programs_unfollow(source->probing.programs, pid);
}
