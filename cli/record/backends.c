#include "cli/record/backends.h"

#include "cli/base/clock.h"
#include "cli/record/bpf/source.h"
#include "cli/record/choice.h"
#include "cli/record/family.h"
#include "cli/record/shim_attach.h"
#include "cli/record/shim_listener.h"
#include "cli/target/process.h"

/* As in `node app.js & uvtrace record -p $!`, a process this young may be yet to start Node. */
static constexpr uint64_t YOUNG_NS = 1500 * NS_PER_MS;

struct backends {
    struct session *session;
    struct family *family;
    struct shim_source *shims;
    struct bpf_source *probes;
    GError *no_probes;  /* why there are none */
    GHashTable *traced; /* pid -> the mark of its latest exec */
    bool is_starting, was_killed;
    GError *failure; /* the first while starting */
};

static void on_exec(void *context, uint32_t pid)
{
    family_notice_exec(((struct backends *)context)->family, pid);
}

static bool load_probes(struct backends *backends, GError **error)
{
    const struct session_options *options = &backends->session->options;
    if (!backends->probes && !backends->no_probes) {
        struct bpf_source_options wanted = {options->max_overhead, options->follows_all, on_exec, backends};
        backends->probes = bpf_source_new(backends->session->recorder, &wanted, &backends->no_probes);
        for (guint i = 0; backends->probes && options->pids && i < options->pids->len; i++)
            bpf_source_follow(backends->probes, g_array_index(options->pids, uint32_t, i));
    }
    return backends->probes || fail_with(error, "%s; or " PRELOAD_ADVICE, backends->no_probes->message);
}

static bool attach_shim(struct backends *backends, uint32_t pid, GError **error)
{
    struct recorder *recorder = backends->session->recorder;
    if (!backends->shims)
        backends->shims = shim_source_new(recorder);
    if (!shim_attach(backends->shims, pid, error))
        return false;
    if (backends->session->options.backend == BACKEND_BPF)
        recorder_note(recorder, pid, "it carries the shim, which is used in place of eBPF");
    return true;
}

static bool attach_probes(struct backends *backends, uint32_t pid, struct node_files *given, GError **error)
{
    g_autoptr(NodeFiles) files = given;
    if (!load_probes(backends, error))
        return false;
    bpf_source_follow(backends->probes, pid);
    return bpf_source_attach(backends->probes, pid, g_steal_pointer(&files),
                             backends->is_starting ? ATTACH_NOW : ATTACH_SOON, error);
}

static void report(struct backends *backends, uint32_t pid, const GError *error)
{
    if (backends->is_starting && !backends->failure && !backends->session->options.follows_all)
        fail_with(&backends->failure, "cannot trace pid %u: %s", pid, error->message);
    else if (process_is_running(pid) && !backends->failure)
        notice("pid %u is not traced: %s", pid, error->message);
}

static bool on_found(void *context, uint32_t pid, struct node_files *given)
{
    struct backends *backends = context;
    g_autoptr(NodeFiles) files = given;
    /* A scan and the kernel may both tell of one exec. */
    void *exec = GSIZE_TO_POINTER(process_exec_mark(pid));
    if (g_hash_table_lookup(backends->traced, GUINT_TO_POINTER(pid)) == exec)
        return true;
    g_autoptr(GError) error = NULL;
    enum choice choice = choose_backend(pid, files, backends->session->options.backend, &error);
    if (choice == CHOICE_LATER)
        return false;
    g_hash_table_insert(backends->traced, GUINT_TO_POINTER(pid), exec);
    if (choice == CHOICE_SHIM)
        attach_shim(backends, pid, &error);
    else if (choice == CHOICE_BPF)
        attach_probes(backends, pid, g_steal_pointer(&files), &error);
    if (error)
        report(backends, pid, error);
    return true;
}

static void on_ended(void *context, uint32_t pid, bool is_last)
{
    struct backends *backends = context;
    const struct session_options *options = &backends->session->options;
    g_hash_table_remove(backends->traced, GUINT_TO_POINTER(pid));
    bool was_killed = backends->probes && bpf_source_forget(backends->probes, pid);
    was_killed |= backends->shims && shim_source_was_killed(backends->shims, pid);
    for (guint i = 0; options->pids && i < options->pids->len; i++)
        backends->was_killed |= was_killed && g_array_index(options->pids, uint32_t, i) == pid;
    if (is_last && options->pids)
        recorder_stop(backends->session->recorder,
                      backends->was_killed ? ENDING_TARGET_KILLED : ENDING_COMPLETE);
}

static void free_backends(void *context)
{
    struct backends *backends = context;
    g_clear_error(&backends->no_probes);
    g_clear_error(&backends->failure);
    g_hash_table_unref(backends->traced);
    g_free(backends);
}

/* The recorder owns the result. */
static struct backends *backends_new(struct session *session)
{
    struct backends *backends = g_new(struct backends, 1);
    *backends = (struct backends){.session = session, .traced = g_hash_table_new(NULL, NULL)};
    backends->family = family_new(session->recorder, session->options.follows_all,
                                  &(struct family_listener){backends, on_found, on_ended, free_backends});
    return backends;
}

/* The command itself, or else the Node that a script such as npm will find. */
static struct node_files *likely_node(const char *command)
{
    g_autofree char *path = g_find_program_in_path(command), *node = g_find_program_in_path("node");
    struct node_files *files = path ? node_files_of_program(path) : NULL;
    return files || !node ? files : node_files_of_program(node);
}

static bool probe_command(void *context, uint32_t pid, GError **error)
{
    struct backends *backends = context;
    if (!load_probes(backends, NULL))
        return fail_with(error, "%s; or leave out --backend bpf", backends->no_probes->message);
    family_add_root(backends->family, pid);
    bpf_source_follow(backends->probes, pid);
    /* If this fails, or the guess is wrong, the command is found like any of its children. */
    struct node_files *files = likely_node(backends->session->options.command[0]);
    if (files)
        bpf_source_attach(backends->probes, pid, files, ATTACH_BEFORE_EXEC, NULL);
    return true;
}

static void prepare_probed_child(void *context)
{
    const struct session_options *options = &((struct backends *)context)->session->options;
    if (options->prepare_child)
        options->prepare_child(options->child_context);
}

bool backends_launch(struct session *session, GError **error)
{
    const struct session_options *options = &session->options;
    if (options->backend == BACKEND_BPF) {
        struct launch_options launch = {.command = options->command,
                                        .prepare_child = prepare_probed_child,
                                        .prepare_parent = probe_command,
                                        .context = backends_new(session)};
        return launch_start(&session->launch, &launch, &session->signals, error);
    }
    g_auto(GStrv) environment =
        shim_listen(session->recorder, options->js_detail, options->capture_output, error);
    struct launch_options launch = {.command = options->command,
                                    .environment = environment,
                                    .prepare_child = options->prepare_child,
                                    .context = options->child_context};
    return environment && launch_start(&session->launch, &launch, &session->signals, error);
}

static bool has_node_below(const struct backends *backends, uint32_t root)
{
    g_autoptr(GList) pids = g_hash_table_get_keys(backends->traced);
    for (const GList *pid = pids; pid; pid = pid->next)
        if (process_descends_from(GPOINTER_TO_UINT(pid->data), root))
            return true;
    return false;
}

static bool wait_for_node(struct backends *backends, uint32_t root, GError **error)
{
    while (!backends->failure && !has_node_below(backends, root)) {
        if (!check_pid(root, error))
            return false;
        if (!family_retry(backends->family) && process_age_ns(root) > YOUNG_NS &&
            !has_node_below(backends, root))
            return fail_not_node(root, error);
        g_usleep(2000);
        family_scan(backends->family);
    }
    return true;
}

bool backends_attach(struct session *session, GError **error)
{
    const GArray *pids = session->options.pids;
    for (guint i = 0; pids && i < pids->len; i++)
        if (!check_pid(g_array_index(pids, uint32_t, i), error))
            return false;
    struct backends *backends = backends_new(session);
    /* Without eBPF, those that carry the shim can still be followed. */
    if (!pids && session->options.backend != BACKEND_PRELOAD && !load_probes(backends, NULL) &&
        session->options.backend == BACKEND_BPF)
        return fail_with(error, "%s", backends->no_probes->message);
    for (guint i = 0; pids && i < pids->len; i++)
        family_add_root(backends->family, g_array_index(pids, uint32_t, i));
    backends->is_starting = true;
    family_scan(backends->family);
    for (guint i = 0; pids && i < pids->len; i++)
        if (!wait_for_node(backends, g_array_index(pids, uint32_t, i), error))
            return false;
    backends->is_starting = false;
    return !backends->failure || fail_with(error, "%s", backends->failure->message);
}
