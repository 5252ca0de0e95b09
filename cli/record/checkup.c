#include "cli/record/checkup.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/record/bpf/calibration.h"
#include "cli/record/bpf/links.h"
#include "cli/record/choice.h"
#include "cli/record/sampler_perf.h"
#include "cli/record/shim_attach.h"
#include "cli/record/shim_listener.h"
#include "cli/target/memory.h"
#include "cli/target/plan.h"
#include "cli/target/probe_plan.h"
#include "cli/target/v8/layout.h"

enum {
    WRAPPER_PATIENCE_S = 10,
    SMALLEST_RING_SIZE = 1 << 16,
};

struct known_build {
    uint32_t node_version, uv_version;
    struct plan *patches;
    struct probe_plan *probes;
    bool is_static;
    GError *unreadable, *no_probes, *no_stacks;
};

struct examiner {
    GHashTable *builds; /* identity -> struct known_build */
    bool has_tried_kernel;
    GError *no_bpf;
    struct hit_costs costs;
};

static void free_build(void *data)
{
    struct known_build *build = data;
    g_free(build->patches);
    probe_plan_free(build->probes);
    g_clear_error(&build->unreadable);
    g_clear_error(&build->no_probes);
    g_clear_error(&build->no_stacks);
    g_free(build);
}

struct examiner *examiner_new(void)
{
    struct examiner *examiner = g_new0(struct examiner, 1);
    examiner->builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_build);
    return examiner;
}

void examiner_free(struct examiner *examiner)
{
    g_hash_table_unref(examiner->builds);
    g_clear_error(&examiner->no_bpf);
    g_free(examiner);
}

static const struct known_build *know_build(struct examiner *examiner, const struct node_files *files)
{
    struct known_build *known = g_hash_table_lookup(examiner->builds, files->identity);
    if (known)
        return known;
    g_hash_table_insert(examiner->builds, g_strdup(files->identity), known = g_new0(struct known_build, 1));
    g_autoptr(NodeBuild) build = node_files_open_build(files, &known->unreadable);
    if (!build)
        return known;
    known->node_version = build->node_version;
    known->uv_version = build->uv_version;
    known->is_static = !files->is_shared && !elf_image_interpreter(build->images[IMAGE_NODE]);
    node_build_find_sites(build);
    known->patches = plan_make(build);
    known->probes = probe_plan_make(build, &known->no_probes);
    struct v8_layout layout;
    if (!build->code[IMAGE_NODE])
        fail_with(&known->no_stacks, "uvtrace reads only x86-64 stacks");
    else
        v8_layout_read(build->images[IMAGE_NODE], &layout, &known->no_stacks);
    return known;
}

/* Loads the real programs, and tries them on uvtrace itself. */
static const GError *try_kernel(struct examiner *examiner)
{
    if (examiner->has_tried_kernel)
        return examiner->no_bpf;
    examiner->has_tried_kernel = true;
    struct programs *programs =
        programs_load(&(struct programs_options){.ring_size = SMALLEST_RING_SIZE}, &examiner->no_bpf);
    if (programs) {
        calibrate(programs, &examiner->costs, &examiner->no_bpf);
        links_finish();
        programs_free(programs);
    }
    return examiner->no_bpf;
}

static G_GNUC_PRINTF(2, 3) struct check check_of(enum check_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct check check = {status, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    return check;
}

/* The dynamic linker then ignores LD_PRELOAD, for all but root. */
static bool gains_privilege(const char *path)
{
    struct stat status;
    return geteuid() != 0 && stat(path, &status) == 0 &&
           (status.st_mode & (S_ISUID | S_ISGID) || getxattr(path, "security.capability", NULL, 0) > 0);
}

static struct check check_launch(const struct node_files *files, const struct known_build *build)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *shim = shim_locate(&error);
    const char *problem = build->patches->problem;
    if (!build->patches->patch_count)
        return check_of(CHECK_NO, "the program would run untouched, %s", problem);
    if (files->uses_musl)
        return check_of(CHECK_NO, "the shim needs glibc, and this Node is built for musl; eBPF does not, so "
                                  "use -p PID or --backend bpf");
    if (build->is_static || gains_privilege(files->executable))
        return check_of(CHECK_NO, "this Node ignores LD_PRELOAD, as it %s; use -p PID or --backend bpf",
                        build->is_static ? "is linked statically"
                                         : "is set-user-ID or has file capabilities");
    if (!shim)
        return check_of(CHECK_NO, "%s", error->message);
    return *problem ? check_of(CHECK_PARTLY, "%s", problem)
                    : check_of(CHECK_YES, "uvtrace record -- CMD, with %s", shim);
}

static struct check check_shim(uint32_t pid)
{
    g_autofree char *problem = NULL;
    enum shim_state state = shim_probe(pid, &problem);
    return state == SHIM_HOOKED || state == SHIM_STARTING
               ? check_of(CHECK_YES,
                          "it carries the shim: uvtrace record -p %u, or snapshot for its recent past", pid)
               : check_of(CHECK_NO, "%s", problem);
}

static struct check check_probes(struct examiner *examiner, const struct checkup *checkup,
                                 const struct known_build *build)
{
    if (checkup->pid && checkup->checks[CHECK_PRELOAD].status == CHECK_YES)
        return check_of(CHECK_NO, "not needed, and not safe on code that the shim has patched");
    if (!build->probes)
        return check_of(CHECK_NO, "%s", build->no_probes->message);
    if (try_kernel(examiner))
        return check_of(CHECK_NO, "%s%s", examiner->no_bpf->message,
                        checkup->files->uses_musl ? "" : "; or " PRELOAD_ADVICE);
    g_autoptr(GError) error = NULL;
    if (checkup->pid && !probe_plan_fits(build->probes, checkup->pid, checkup->files->bias, &error))
        return check_of(CHECK_NO, "%s", error->message);
    g_autofree char *missing = roles_describe(build->probes->missing);
    g_autofree char *pid = checkup->pid ? g_strdup_printf("%u", checkup->pid) : g_strdup("PID");
    return *missing ? check_of(CHECK_PARTLY, "in this build of Node, these are missed: %s", missing)
                    : check_of(CHECK_YES, "uvtrace record -p %s; a probe costs about %.1f µs here", pid,
                               examiner->costs.emulated_ns / 1e3);
}

static struct check check_stacks(const struct checkup *checkup, const struct known_build *build)
{
    if (build->no_stacks)
        return check_of(CHECK_NO, "%s", build->no_stacks->message);
    pid_t pid = checkup->pid ? (pid_t)checkup->pid : getpid();
    char byte;
    uint64_t address = checkup->pid ? checkup->files->bias[IMAGE_NODE] + build->patches->landmarks.node_start
                                    : (uint64_t)&pid;
    if (memory_copy(pid, address, &byte, 1) != 1)
        return check_of(CHECK_NO,
                        "the process's memory may not be read; run uvtrace as root or with CAP_SYS_PTRACE");
    struct perf_sampler *perf = perf_sampler_open(pid);
    if (!perf)
        return check_of(
            CHECK_PARTLY,
            "perf events are denied, so a stalled thread is stopped for an instant with ptrace, "
            "if that is allowed; run uvtrace as root, or set kernel.perf_event_paranoid to 2 or less");
    perf_sampler_close(perf);
    return check_of(CHECK_YES, "from perf events, which stop nothing");
}

struct checkup *checkup_make(struct examiner *examiner, uint32_t pid, struct node_files *files)
{
    const struct known_build *build = know_build(examiner, files);
    struct checkup *checkup = g_new(struct checkup, 1);
    *checkup = (struct checkup){
        .pid = pid, .files = files, .node_version = build->node_version, .uv_version = build->uv_version};
    if (build->unreadable) {
        for (int topic = 0; topic < CHECK_COUNT; topic++)
            checkup->checks[topic] = check_of(CHECK_NO, "%s", build->unreadable->message);
        return checkup;
    }
    checkup->checks[CHECK_PRELOAD] = pid ? check_shim(pid) : check_launch(files, build);
    checkup->checks[CHECK_BPF] = check_probes(examiner, checkup, build);
    checkup->checks[CHECK_STACKS] = check_stacks(checkup, build);
    return checkup;
}

void checkup_free(struct checkup *checkup)
{
    for (int topic = 0; topic < CHECK_COUNT; topic++)
        g_free(checkup->checks[topic].detail);
    node_files_free(checkup->files);
    g_free(checkup);
}

const char *checkup_backend(const struct checkup *checkup)
{
    return checkup->checks[CHECK_PRELOAD].status ? "preload"
           : checkup->checks[CHECK_BPF].status   ? "bpf"
                                                 : NULL;
}

static void limit_time(void *)
{
    alarm(WRAPPER_PATIENCE_S);
}

struct node_files *node_behind(const char *name, GError **error)
{
    g_autofree char *path = g_find_program_in_path(name), *output = NULL;
    if (!path) {
        fail_with(error,
                  strchr(name, '/') ? "%s is not a program that can be run"
                                    : "there is no %s on PATH; name one with --node PATH",
                  name);
        return NULL;
    }
    struct node_files *files = node_files_of_program(path);
    if (files)
        return files;
    if (g_spawn_sync(NULL, (char *[]){path, "-p", "process.execPath", NULL}, NULL, G_SPAWN_STDERR_TO_DEV_NULL,
                     limit_time, NULL, &output, NULL, NULL, NULL)) {
        /* A wrapper may print something of its own first. */
        const char *last_line = strrchr(g_strchomp(output), '\n');
        files = node_files_of_program(last_line ? last_line + 1 : output);
    }
    if (!files)
        fail_with(error, "%s is not Node.js, nor a wrapper that runs it; or its libraries are missing", path);
    return files;
}
