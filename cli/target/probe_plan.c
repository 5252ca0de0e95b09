#include "cli/target/probe_plan.h"

#include <errno.h>

#include "cli/target/memory.h"
#include "preload/uv_layout.h"

/* Hit in every iteration or callback, for what the model can infer or do without. */
static constexpr role_set UNPROBED =
    ROLE_BIT(SITE_LOOP_CLOSE) | ROLE_BIT(SITE_MESSAGE) | ROLE_BIT(SITE_TIMERS) | ROLE_BIT(SITE_IDLE) |
    ROLE_BIT(SITE_PREPARE) | ROLE_BIT(SITE_CHECK) | ROLE_BIT(SITE_WATCHER_CALLBACK) |
    ROLE_BIT(SITE_DRAIN_TICKS) | ROLE_BIT(SITE_DRAIN_MICROTASKS) | ROLE_BIT(SITE_EPOLL_WAIT) |
    ROLE_BIT(SITE_WRITE) | ROLE_BIT(SITE_WRITEV) | ROLE_BIT(SITE_DUP);

struct planner {
    struct probe_plan *plan;
    const struct site *site;
    const struct code *code;
};

static struct probe *probe_at(const struct planner *planner, const struct spot *spot)
{
    GArray *probes = planner->plan->probes;
    for (guint i = 0; i < probes->len; i++) {
        struct probe *probe = &g_array_index(probes, struct probe, i);
        if (probe->image == planner->site->image && probe->address == spot->address)
            return probe;
    }
    const struct recipe none = {.branch = BRANCH_ALWAYS, .role = ROLE_NONE};
    struct probe probe = {.address = spot->address,
                          .recipes = {none, none},
                          .image = planner->site->image,
                          .is_stepped = spot->is_stepped};
    g_array_append_val(probes, probe);
    return &g_array_index(probes, struct probe, probes->len - 1);
}

static void add_probe(const struct planner *planner, struct spot spot, uint8_t role, enum level last_level)
{
    struct probe *probe = probe_at(planner, &spot);
    spot.recipe.role = role;
    probe->recipes[probe->recipes[0].role != ROLE_NONE] = spot.recipe;
    probe->last_level = MAX(probe->last_level, last_level);
}

static struct spot spot_at(const struct planner *planner, size_t index)
{
    return code_spot_at(planner->code, &planner->site->function->instructions[index]);
}

static struct spot spot_from(const struct planner *planner, size_t index, bool keeps_arguments)
{
    struct spot spot;
    return code_spot_from(planner->code, planner->site->function, index, keeps_arguments, &spot)
               ? spot
               : spot_at(planner, index);
}

static bool runs_timers(const struct site *site)
{
    return site->role == SITE_HANDLE_CALLBACK && function_uses_offset(site->function, LOOP_TIMER_HEAP);
}

static void add_before(const struct planner *planner, size_t index, uint8_t role, enum level last_level)
{
    bool needs_argument = role != SITE_IMMEDIATES && role != SITE_NATIVE_IMMEDIATE &&
                          role != SITE_CLOSE_CALLBACK && role != ROLE_GC_END;
    g_autoptr(GArray) spots = g_array_new(FALSE, FALSE, sizeof(struct spot));
    code_spots_before(planner->code, planner->site->function, index, needs_argument, spots);
    /* The test for a due timer is made in every iteration, and passed once a millisecond at most. */
    if (runs_timers(planner->site) && g_array_index(spots, struct spot, 0).recipe.branch != BRANCH_ALWAYS) {
        add_probe(planner, spot_at(planner, index), role, last_level);
        return;
    }
    for (guint i = 0; i < spots->len; i++)
        add_probe(planner, g_array_index(spots, struct spot, i), role, last_level);
}

static void plan_entry(const struct planner *planner)
{
    const struct site *site = planner->site;
    add_probe(planner, spot_from(planner, 0, true), site->role, LEVEL_POOL_AND_GC);
    for (size_t i = 0; i < site->function->count; i++) {
        if (!code_is_return(planner->code, &site->function->instructions[i]))
            continue;
        /* The branches that lead out of uv_run are passed in every iteration. */
        if (site->role == SITE_RUN)
            add_probe(planner, spot_at(planner, i), ROLE_RUN_END, LEVEL_POOL_AND_GC);
        else if (site->role == SITE_GC)
            add_before(planner, i, ROLE_GC_END, LEVEL_POOL_AND_GC);
    }
}

/* A read that reports the end or a failure, as its constant size tells, branches off the way of every read.
 */
static bool is_rare_read(const struct planner *planner)
{
    const struct site *site = planner->site;
    return (site->role == SITE_READ_CALLBACK || site->role == SITE_UDP_READ_CALLBACK) &&
           code_call_facts(planner->code, site->function, site->index).constants[1];
}

/* After a timer, an immediate or a close, libuv does next to nothing before it comes to another probe. */
static bool ends_at_next_probe(const struct site *site)
{
    return site->role == SITE_IMMEDIATES || site->role == SITE_NATIVE_IMMEDIATE ||
           site->role == SITE_CLOSE_CALLBACK || runs_timers(site);
}

static void plan_callback(const struct planner *planner)
{
    const struct site *site = planner->site;
    /* A delivery ends a pool request too. */
    enum level last_level = site->role == SITE_WORK_DONE ? LEVEL_POOL_AND_GC : LEVEL_NO_ENDS;
    if (is_rare_read(planner))
        add_probe(planner, spot_at(planner, site->index), site->role, last_level);
    else
        add_before(planner, site->index, site->role, last_level);
    struct spot end;
    if (site->function->instructions[site->index].flow != FLOW_CALL || ends_at_next_probe(site) ||
        !code_spot_from(planner->code, site->function, site->index + 1, false, &end))
        return;
    /* It would be hit for every read, or for every handle that has nothing to say. */
    if (end.is_shared && (site->role == SITE_READ_CALLBACK || site->role == SITE_HANDLE_CALLBACK))
        return;
    struct probe *probe = probe_at(planner, &end);
    probe->ends_callback = true;
    if (site->role == SITE_WORK_DONE)
        probe->last_level = last_level;
}

static void plan_site(const struct planner *planner)
{
    const struct site *site = planner->site;
    if (site_is_entry(site->role)) {
        plan_entry(planner);
    } else if (site->role == SITE_POLL) {
        add_probe(planner, spot_at(planner, site->index), SITE_POLL, LEVEL_NO_ENDS);
    } else if (site->role != SITE_WORK_RUN) {
        plan_callback(planner);
    } else if (site->index + 1 < site->function->count) {
        add_before(planner, site->index, SITE_WORK_RUN, LEVEL_POOL_AND_GC);
        add_probe(planner, spot_from(planner, site->index + 1, false), ROLE_WORK_FINISH, LEVEL_POOL_AND_GC);
    }
}

static void keep_code(const struct planner *planner)
{
    struct address_range range = planner->site->function->range;
    GArray *kept = planner->plan->code;
    for (guint i = 0; i < kept->len; i++)
        if (g_array_index(kept, struct probed_code, i).address == range.start &&
            g_array_index(kept, struct probed_code, i).image == planner->site->image)
            return;
    size_t available;
    const uint8_t *bytes = elf_image_bytes(code_image(planner->code), range.start, &available);
    struct probed_code code = {planner->site->image, range.start,
                               g_bytes_new(bytes, MIN(available, range.end - range.start))};
    g_array_append_val(kept, code);
}

static void clear_code(void *code)
{
    g_bytes_unref(((struct probed_code *)code)->bytes);
}

static void find_default_loops(struct code *code, GArray *candidates)
{
    const struct function *function =
        code_function(code, elf_image_export(code_image(code), "uv_default_loop"));
    for (size_t i = 0; function && i < function->count; i++)
        if (function->instructions[i].reference)
            g_array_append_val(candidates, function->instructions[i].reference);
}

static int by_level_and_image(const void *left_probe, const void *right_probe)
{
    const struct probe *left = left_probe, *right = right_probe;
    return left->last_level != right->last_level ? left->last_level - right->last_level
                                                 : left->image - right->image;
}

static void plan_sites(struct probe_plan *plan, const struct node_build *build)
{
    plan->missing = roles_not_found(build) | ROLE_BIT(SITE_GC);
    plan->missing &= ~UNPROBED;
    for (guint i = 0; i < build->sites->len; i++) {
        const struct site *site = &g_array_index(build->sites, struct site, i);
        plan->missing &= ~ROLE_BIT(site->role);
        if (UNPROBED & ROLE_BIT(site->role))
            continue;
        struct planner planner = {plan, site, build->code[site->image]};
        plan_site(&planner);
        keep_code(&planner);
    }
    g_array_sort(plan->probes, by_level_and_image);
    g_array_set_size(plan->offsets, plan->probes->len);
    for (guint i = 0; i < plan->probes->len; i++) {
        const struct probe *probe = &g_array_index(plan->probes, struct probe, i);
        elf_image_offset_of(build->images[probe->image], probe->address,
                            &g_array_index(plan->offsets, uint64_t, i));
    }
}

struct probe_plan *probe_plan_make(struct node_build *build, GError **error)
{
    if (!build->code[IMAGE_NODE] || !build->code[IMAGE_UV]) {
        fail_with(error, "uvtrace knows only x86-64 machine code");
        return NULL;
    }
    if (!build->sites->len)
        node_build_find_sites(build);
    node_build_find_probe_sites(build);
    g_autoptr(ProbePlan) plan = g_new(struct probe_plan, 1);
    *plan = (struct probe_plan){.node_version = build->node_version,
                                .uv_version = build->uv_version,
                                .landmarks = build->landmarks,
                                .young_space = build->young_space,
                                .probes = g_array_new(FALSE, FALSE, sizeof(struct probe)),
                                .offsets = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
                                .code = g_array_new(FALSE, FALSE, sizeof(struct probed_code)),
                                .default_loops = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    g_array_set_clear_func(plan->code, clear_code);
    plan_sites(plan, build);
    find_default_loops(build->code[IMAGE_UV], plan->default_loops);
    if (can_trace_without(plan->missing))
        return g_steal_pointer(&plan);
    g_autofree char *what = roles_describe(plan->missing);
    fail_with(error, "this build of Node offers no place to probe %s", what);
    return NULL;
}

void probe_plan_free(struct probe_plan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->probes);
    g_array_unref(plan->offsets);
    g_array_unref(plan->code);
    g_array_unref(plan->default_loops);
    g_free(plan);
}

static bool have_same_words(const GArray *left, const GArray *right)
{
    return left->len == right->len &&
           (!left->len || memcmp(left->data, right->data, left->len * sizeof(uint64_t)) == 0);
}

/* The probes follow from the code. */
bool probe_plans_are_equal(const struct probe_plan *left, const struct probe_plan *right)
{
    bool are_equal = left->node_version == right->node_version && left->uv_version == right->uv_version &&
                     memcmp(&left->landmarks, &right->landmarks, sizeof left->landmarks) == 0 &&
                     have_same_words(left->offsets, right->offsets) &&
                     have_same_words(left->default_loops, right->default_loops) &&
                     left->code->len == right->code->len;
    for (guint i = 0; are_equal && i < left->code->len; i++) {
        const struct probed_code *one = &g_array_index(left->code, struct probed_code, i),
                                 *other = &g_array_index(right->code, struct probed_code, i);
        are_equal = one->image == other->image && one->address == other->address &&
                    g_bytes_equal(one->bytes, other->bytes);
    }
    return are_equal;
}

bool probe_plan_fits(const struct probe_plan *plan, uint32_t pid, const uint64_t bias[IMAGE_COUNT],
                     GError **error)
{
    for (guint i = 0; i < plan->code->len; i++) {
        const struct probed_code *code = &g_array_index(plan->code, struct probed_code, i);
        size_t size;
        const uint8_t *planned = g_bytes_get_data(code->bytes, &size);
        g_autofree uint8_t *actual = g_malloc(size);
        if (memory_copy((pid_t)pid, code->address + bias[code->image], actual, size) != (ssize_t)size)
            return errno == EPERM
                       ? fail_with(
                             error,
                             "its memory may not be read: run uvtrace with sudo, or grant it CAP_SYS_PTRACE")
                       : fail_errno(error, "cannot read its memory");
        /* A breakpoint is another tracer's probe, which the kernel shares. */
        for (size_t at = 0; at < size; at++)
            if (actual[at] != planned[at] && actual[at] != CODE_BREAKPOINT)
                return fail_with(error, "its code has been patched in memory, so probes would not be safe");
    }
    return true;
}
