#include "cli/record/choice.h"

#include "cli/base/clock.h"
#include "cli/record/bpf/requirements.h"
#include "cli/record/shim_attach.h"
#include "cli/target/process.h"

enum choice choose_backend(uint32_t pid, const struct node_files *files, enum backend wanted, GError **error)
{
    g_autofree char *problem = NULL;
    enum shim_state shim = shim_probe(pid, &problem);
    if (shim == SHIM_STARTING || (shim == SHIM_ABSENT && files->maps_shim && process_age_ns(pid) < NS_PER_S))
        return CHOICE_LATER;
    /* Even if eBPF was asked for: the shim has patched the code, where a probe would do harm. */
    if (shim == SHIM_HOOKED)
        return CHOICE_SHIM;
    if (wanted != BACKEND_PRELOAD)
        return CHOICE_BPF;
    fail_with(error, "%s; leave out --backend preload to use eBPF, or " PRELOAD_ADVICE, problem);
    return CHOICE_NONE;
}

bool check_pid(uint32_t pid, GError **error)
{
    g_autofree char *status = process_read(pid, "status", NULL);
    g_autofree char *leader = process_status_field(status, "Tgid");
    if (!leader || !process_is_running(pid))
        return fail_with(error, "no such process: %u; 'uvtrace ps' lists the Node processes", pid);
    if (g_ascii_strtoull(leader, NULL, 10) != pid)
        return fail_with(error, "%u is a thread; give its process, with -p %s", pid, leader);
    g_autoptr(NodeFiles) files = NULL;
    if (node_files_of_process(pid, &files) == NODE_DENIED)
        return fail_with(error, "no privilege to read pid %u or its files: " CAPABILITY_ADVICE, pid);
    return true;
}

bool fail_not_node(uint32_t pid, GError **error)
{
    struct process_info info = {};
    process_identify(pid, &info);
    return fail_with(
        error, "pid %u (%s) is not Node.js, nor is any process below it; 'uvtrace ps' lists those that are",
        pid, info.name);
}
