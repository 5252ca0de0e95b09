#include "cli/target/stack_reader.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/base/clock.h"
#include "cli/target/script_maps.h"
#include "cli/target/stack_walk.h"
#include "cli/target/v8/isolate.h"
#include "cli/target/v8/progress.h"
#include "cli/target/v8/timer_lists.h"

enum {
    MAX_BINARIES = 512,
    MAX_THREADS = 4096,
    EXIT_FRAME_COPY = 32 << 10,
};

static constexpr uint64_t FRESH_NS = 5 * NS_PER_MS;
static constexpr uint64_t SEARCH_AGAIN_NS = 50 * NS_PER_MS;
static constexpr uint64_t READ_TIMERS_AGAIN_NS = 40 * NS_PER_MS;

struct known_thread {
    uint64_t stack_end, isolate, searched_ns, timers_read_ns;
    struct v8_builtin_places builtins;
    struct progress_counters counters;
};

struct known_process {
    struct address_space *space;
    struct v8_build *build;
    GError *failure; /* why there is no build */
    uint64_t bias;
    GHashTable *threads; /* tid -> struct known_thread */
};

struct stack_reader {
    GHashTable *binaries;
    GHashTable *builds;    /* struct binary -> struct v8_build */
    GHashTable *processes; /* pid -> struct known_process */
    struct memory *memory;
    struct v8_scripts *scripts;
    struct script_maps *maps;
    struct frame_memo *memo;
    struct v8_code_hints hints;
    struct v8_owner_hints owners;
    uint8_t exit_frame_copy[EXIT_FRAME_COPY];
};

static void free_process(void *pointer)
{
    struct known_process *process = pointer;
    address_space_free(process->space);
    g_clear_error(&process->failure);
    g_hash_table_unref(process->threads);
    g_free(process);
}

struct stack_reader *stack_reader_new(void (*note)(void *context, pid_t pid, const char *text), void *context)
{
    struct stack_reader *reader = g_new0(struct stack_reader, 1);
    reader->binaries = binary_cache_new();
    reader->builds = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)v8_build_free);
    reader->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    reader->memory = process_memory_new();
    reader->scripts = v8_scripts_new();
    reader->maps = script_maps_new(note, context);
    reader->memo = frame_memo_new();
    return reader;
}

void stack_reader_free(struct stack_reader *reader)
{
    if (!reader)
        return;
    g_hash_table_unref(reader->processes);
    g_hash_table_unref(reader->builds);
    g_hash_table_unref(reader->binaries);
    g_free(reader->memory);
    v8_scripts_free(reader->scripts);
    script_maps_free(reader->maps);
    frame_memo_free(reader->memo);
    g_free(reader);
}

void stack_reader_forget(struct stack_reader *reader, pid_t pid)
{
    g_hash_table_remove(reader->processes, GINT_TO_POINTER(pid));
}

static bool may_be_read(pid_t pid, const struct address_space *space, GError **error)
{
    GArray *modules = address_space_modules(space);
    uint8_t byte;
    /* With no mapping to go by, the attempt still tells a refusal from a process that has ended. */
    if (memory_copy(pid, modules->len ? g_array_index(modules, struct module, 0).range.start : 0, &byte, 1) ==
        1)
        return true;
    g_set_error(error, G_FILE_ERROR,
                errno == ESRCH || errno == EFAULT ? G_FILE_ERROR_NOENT : G_FILE_ERROR_PERM,
                "the process's memory may not be read; run uvtrace as root or with CAP_SYS_PTRACE (Docker: "
                "--cap-add SYS_PTRACE), or as the process's own user with kernel.yama.ptrace_scope=0");
    return false;
}

static void find_build(struct stack_reader *reader, struct known_process *process)
{
    GArray *modules = address_space_modules(process->space);
    for (guint i = 0; i < modules->len; i++) {
        struct module *module = &g_array_index(modules, struct module, i);
        struct binary *binary = address_space_binary(process->space, module);
        if (!binary)
            continue;
        process->bias = module->bias;
        process->build = g_hash_table_lookup(reader->builds, binary);
        if (!process->build && !v8_layout_is_in(binary_image(binary)))
            continue;
        if (!process->build && (process->build = v8_build_read(binary, &process->failure)))
            g_hash_table_insert(reader->builds, binary, process->build);
        return;
    }
    fail_with(&process->failure,
              "no file of the process that can be opened exports V8's v8dbg_* constants; if "
              "libnode.so was deleted or upgraded, run uvtrace as root");
}

static struct known_process *meet_process(struct stack_reader *reader, pid_t pid, GError **error)
{
    if (g_hash_table_size(reader->binaries) > MAX_BINARIES) {
        g_hash_table_remove_all(reader->processes);
        g_hash_table_remove_all(reader->builds);
        g_hash_table_remove_all(reader->binaries);
    }
    struct address_space *space = address_space_new(pid, reader->binaries);
    if (!may_be_read(pid, space, error)) {
        address_space_free(space);
        return NULL;
    }
    struct known_process *process = g_new0(struct known_process, 1);
    process->space = space;
    process->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_insert(reader->processes, GINT_TO_POINTER(pid), process);
    find_build(reader, process);
    return process;
}

static struct known_process *find_process(struct stack_reader *reader, pid_t pid, GError **error)
{
    process_memory_reset(reader->memory, pid);
    struct known_process *process = g_hash_table_lookup(reader->processes, GINT_TO_POINTER(pid));
    if (!process)
        process = meet_process(reader, pid, error);
    if (process && process->failure) {
        g_propagate_error(error, g_error_copy(process->failure));
        return NULL;
    }
    return process;
}

static uint64_t find_stack_end(const struct known_process *process, const struct js_thread *thread)
{
    if (thread->tid == thread->pid)
        return address_space_main_stack(process->space);
    /* glibc keeps the list's head in the thread's descriptor, right above its stack. */
    uint64_t head = 0;
    syscall(SYS_get_robust_list, thread->tid, &head, &(size_t){});
    return head ? head : thread->loop_address;
}

static struct known_thread *find_thread(struct stack_reader *reader, struct known_process *process,
                                        const struct js_thread *thread)
{
    struct known_thread *known = g_hash_table_lookup(process->threads, GINT_TO_POINTER(thread->tid));
    if (known && (known->isolate ? v8_isolate_runs_on(reader->memory, known->isolate, known->stack_end)
                                 : monotonic_ns() < known->searched_ns + SEARCH_AGAIN_NS))
        return known;
    if (g_hash_table_size(process->threads) > MAX_THREADS)
        g_hash_table_remove_all(process->threads);
    known = g_new0(struct known_thread, 1);
    g_hash_table_insert(process->threads, GINT_TO_POINTER(thread->tid), known);
    known->searched_ns = monotonic_ns();
    known->stack_end = find_stack_end(process, thread);
    known->isolate = v8_isolate_find(reader->memory, known->stack_end);

    struct v8_build *build = process->build;
    if (known->isolate && !build->builtins)
        build->builtins = v8_builtins_read(build->binary, process->bias, reader->memory, known->isolate);
    if (known->isolate && build->builtins)
        known->builtins = v8_builtins_locate(build->builtins, process->bias, reader->memory, known->isolate);
    /* All that took a while. */
    process_memory_reset(reader->memory, thread->pid);
    return known;
}

/* The frames of JS stand still while the native code that it called runs, so nothing need be stopped. */
static struct stack_copy copy_from_exit_frame(struct stack_reader *reader, pid_t pid, uint64_t slot,
                                              uint64_t fp)
{
    uint64_t start = unwinder_exit_stack(reader->memory, fp), still = 0;
    ssize_t size = fp ? memory_copy(pid, start, reader->exit_frame_copy, EXIT_FRAME_COPY) : 0;
    if (size <= 0 || memory_copy(pid, slot, &still, sizeof still) <= 0 || still != fp)
        return stack_copy_of(0, NULL, 0, NULL);
    return stack_copy_of(start, reader->exit_frame_copy, size, reader->memory);
}

bool sample_time_is_fresh(uint64_t time_ns)
{
    return monotonic_ns() <= time_ns + FRESH_NS;
}

/* Counters that are read late would put callbacks at the wrong time. */
static void read_progress(struct memory *memory, const struct known_thread *known,
                          struct stack_sample *sample)
{
    struct js_progress progress = progress_read(memory, &known->counters);
    if (sample_time_is_fresh(sample->time_ns))
        sample->progress = progress;
}

bool stack_reader_read(struct stack_reader *reader, const struct js_thread *thread,
                       const struct thread_capture *capture, struct stack_sample *sample, GError **error)
{
    struct known_process *process = find_process(reader, thread->pid, error);
    if (!process)
        return false;
    struct known_thread *known = find_thread(reader, process, thread);
    const struct v8_build *build = process->build;
    struct memory *memory = reader->memory;
    uint64_t exit_slot = v8_isolate_exit_slot(build, known->isolate), exit_frame = 0;
    /* Meeting a process takes many milliseconds, in which a running thread moves on. */
    bool is_old = capture->is_old || (sample->state == THREAD_RUNNING && capture->registers.pc &&
                                      !sample_time_is_fresh(sample->time_ns));
    if (!is_old) {
        exit_frame = memory_word(memory, exit_slot);
        sample->vm_state = v8_isolate_state(build, memory, known->isolate);
        read_progress(memory, known, sample);
    }

    struct stack_copy stack = capture->registers.pc
                                  ? stack_copy_of(capture->registers.general[REGISTER_SP], capture->stack,
                                                  capture->stack_size, is_old ? NULL : memory)
                                  : copy_from_exit_frame(reader, thread->pid, exit_slot, exit_frame);
    struct stack_walk walk = {
        .unwinder = {process->space, &stack.memory, build->builtins, known->builtins, exit_frame,
                     capture->registers, false},
        .v8 = {.build = build,
               .heap = {&build->layout, memory},
               .builtins = known->builtins,
               .scripts = reader->scripts,
               .hints = &reader->hints,
               .owners = is_old ? &reader->owners : NULL,
               .isolate = known->isolate},
        .maps = reader->maps,
        .memo = reader->memo,
        .pid = thread->pid,
        .sample = sample,
    };
    uint64_t now_ns = monotonic_ns();
    frame_memo_age(reader->memo, now_ns);
    v8_owner_hints_age(&reader->owners, now_ns);
    stack_walk_run(&walk);

    if (!is_old && !sample->progress.known && walk.v8.outermost_closure &&
        progress_find(&walk.v8.heap, known->isolate, walk.v8.outermost_closure, &known->counters))
        read_progress(memory, known, sample);
    /* It is the same all through a stall, and takes many reads. */
    if (!is_old && sample->dispatcher == DISPATCHER_TIMER &&
        sample->time_ns >= known->timers_read_ns + READ_TIMERS_AGAIN_NS) {
        known->timers_read_ns = sample->time_ns;
        sample->progress.timer_gap = timer_lists_gap(&walk.v8.heap, walk.v8.outermost_closure);
    }
    return true;
}

bool stack_reader_guard(struct stack_reader *reader, const struct js_thread *thread, struct js_guard *guard)
{
    struct known_process *process = find_process(reader, thread->pid, NULL);
    if (!process)
        return false;
    uint64_t isolate = find_thread(reader, process, thread)->isolate;
    *guard =
        (struct js_guard){v8_isolate_exit_slot(process->build, isolate), isolate + process->build->vm_state};
    return guard->word && process->build->vm_state;
}
