#include "cli/record/bpf/programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bpf/probes.skel.h"
#include "cli/record/bpf/links.h"
#include "cli/record/bpf/requirements.h"

struct loaded {
    struct programs programs;
    struct programs_options options;
    struct probes_bpf *skeleton;
    struct ring_buffer *hits, *execs;
};

static int print_if_asked(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level != LIBBPF_DEBUG && g_getenv("UVTRACE_BPF_LOG") ? vfprintf(stderr, format, arguments) : 0;
}

static int pass_hit(void *context, void *data, size_t size)
{
    const struct programs_options *options = context;
    options->on_hit(options->context, data, size);
    return 0;
}

static int pass_exec(void *context, void *data, size_t)
{
    const struct programs_options *options = context;
    options->on_exec(options->context, *(const uint32_t *)data);
    return 0;
}

static bool has_multi_links(void)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, G_N_ELEMENTS(nothing), &options);
    if (program < 0)
        return false;
    bool has_them = links_can_be_multi(program);
    close(program);
    return has_them;
}

/* 0, or a negative errno. */
static int load_skeleton(struct loaded *loaded, bool may_sleep)
{
    probes_bpf__destroy(loaded->skeleton);
    struct probes_bpf *skeleton = loaded->skeleton = probes_bpf__open();
    struct stat namespace;
    if (!skeleton || stat("/proc/self/ns/pid", &namespace) != 0)
        return -errno;
    skeleton->rodata->collector_namespace = namespace.st_ino;
    skeleton->rodata->follows_all = loaded->options.follows_all;
    skeleton->rodata->may_sleep = may_sleep;
    bpf_map__set_max_entries(skeleton->maps.hits, loaded->options.ring_size);
    bpf_program__set_flags(skeleton->progs.on_probe, may_sleep ? BPF_F_SLEEPABLE : 0);
    if (loaded->programs.has_multi_links)
        bpf_program__set_expected_attach_type(skeleton->progs.on_probe,
                                              (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
    return probes_bpf__load(skeleton);
}

static int start(struct loaded *loaded)
{
    bool acts_as_old = g_getenv("UVTRACE_BPF_BASIC") != NULL;
    loaded->programs.has_multi_links = !acts_as_old && has_multi_links();
    /* Uprobes may sleep from Linux 6.0. */
    int result = acts_as_old ? -EINVAL : load_skeleton(loaded, true);
    if (result != 0 && (result = load_skeleton(loaded, false)) != 0)
        return result;
    struct probes_bpf *skeleton = loaded->skeleton;
    if (!(skeleton->links.on_exec = bpf_program__attach(skeleton->progs.on_exec)) ||
        !(skeleton->links.on_task_exit = bpf_program__attach(skeleton->progs.on_task_exit)) ||
        !(loaded->hits =
              ring_buffer__new(bpf_map__fd(skeleton->maps.hits), pass_hit, &loaded->options, NULL)) ||
        !(loaded->execs =
              ring_buffer__new(bpf_map__fd(skeleton->maps.execs), pass_exec, &loaded->options, NULL)))
        return -errno;
    loaded->programs.probes = skeleton->bss->probes;
    loaded->programs.processes = skeleton->bss->processes;
    loaded->programs.probe_fd = bpf_program__fd(skeleton->progs.on_probe);
    loaded->programs.execs_fd = bpf_map__fd(skeleton->maps.execs);
    return 0;
}

struct programs *programs_load(const struct programs_options *options, GError **error)
{
    if (!requirements_are_met(error))
        return NULL;
    libbpf_set_strict_mode(LIBBPF_STRICT_ALL);
    libbpf_set_print(print_if_asked);
    struct loaded *loaded = g_new0(struct loaded, 1);
    loaded->options = *options;
    int result = start(loaded);
    if (result == 0)
        return &loaded->programs;
    programs_free(&loaded->programs);
    requirements_explain_refusal(-result, error);
    return NULL;
}

void programs_free(struct programs *programs)
{
    struct loaded *loaded = (struct loaded *)programs;
    ring_buffer__free(loaded->hits);
    ring_buffer__free(loaded->execs);
    probes_bpf__destroy(loaded->skeleton);
    g_free(loaded);
}

void programs_read_hits(struct programs *programs)
{
    ring_buffer__consume(((struct loaded *)programs)->hits);
}

void programs_read_execs(struct programs *programs)
{
    ring_buffer__consume(((struct loaded *)programs)->execs);
}

static int followed_fd(struct programs *programs)
{
    return bpf_map__fd(((struct loaded *)programs)->skeleton->maps.followed);
}

void programs_follow(struct programs *programs, uint32_t pid)
{
    bpf_map_update_elem(followed_fd(programs), &pid, &(bool){false}, BPF_NOEXIST);
}

bool programs_unfollow(struct programs *programs, uint32_t pid)
{
    bool was_killed = false;
    bpf_map_lookup_elem(followed_fd(programs), &pid, &was_killed);
    bpf_map_delete_elem(followed_fd(programs), &pid);
    return was_killed;
}
