#include "cli/diagnose/activity.h"

#include <string.h>
#include <sys/syscall.h>

const struct explanation ACTIVITY_EXPLANATIONS[ACTIVITY_COUNT] = {
    [ACTIVITY_UNSEEN] = {CAUSE_UNKNOWN, "something that was not sampled",
                         "record it again with stacks; 'uvtrace doctor' says what that needs"},
    [ACTIVITY_JS] = {CAUSE_BLOCKING_JS, "long-running JavaScript",
                     "split the work and yield with setImmediate, or move it to a worker thread"},
    [ACTIVITY_REGEXP] =
        {CAUSE_REGEXP, "a regular expression",
         "remove nested or overlapping repetition from the pattern, and limit the input's length"},
    [ACTIVITY_GC] = {CAUSE_GC, "garbage collection",
                     "keep fewer objects alive, do not call gc(), and leave room under --max-old-space-size"},
    [ACTIVITY_WRITE] = {CAUSE_BLOCKING_WRITE, "a blocking write",
                        "write through an asynchronous stream or logger, or make the reader keep up"},
    [ACTIVITY_FILES] = {CAUSE_SYNC_CALL, "synchronous fs calls", "use fs.promises, or cache the result"},
    [ACTIVITY_CRYPTO] = {CAUSE_SYNC_CALL, "a synchronous crypto call",
                         "use the form that takes a callback, or crypto.subtle: they run on the thread pool"},
    [ACTIVITY_ZLIB] = {CAUSE_SYNC_CALL, "a synchronous zlib call",
                       "use the form that takes a callback, or a zlib stream: they run on the thread pool"},
    [ACTIVITY_CHILD] = {CAUSE_SYNC_CALL, "a synchronous wait for a child process",
                        "use execFile or spawn, and go on when the child has ended"},
    [ACTIVITY_ATOMICS] = {CAUSE_SYNC_CALL, "a synchronous Atomics.wait",
                          "use Atomics.waitAsync, a message or a timer"},
    [ACTIVITY_NATIVE] = {CAUSE_SYNC_CALL, "a synchronous native call",
                         "use its asynchronous form, or make the call in a worker thread"},
    [ACTIVITY_MODULES] = {CAUSE_SYNC_CALL, "synchronous module loading",
                          "load the module at start-up, before taking traffic"},
    [ACTIVITY_STOPPED] = {CAUSE_OFF_CPU, "the process being stopped",
                          "find what sent SIGSTOP, attached a debugger or froze its container"},
    [ACTIVITY_PAGING] = {CAUSE_OFF_CPU, "page faults that waited for the disk",
                         "give it more memory, so that it is not swapped or paged out"},
};

static bool starts_with(const char *text, const char *prefix)
{
    return text && g_str_has_prefix(text, prefix);
}

static bool contains(const char *text, const char *part)
{
    return text && strstr(text, part);
}

enum owner frame_owner(const struct stack_frame *frame)
{
    const char *file = frame->at.file;
    if (frame->kind != FRAME_JS || !file)
        return OWNER_NOBODY;
    /* Debian keeps some of Node's own modules outside the binary. */
    if (starts_with(file, "node:") || starts_with(file, "/usr/share/nodejs/undici/") ||
        g_str_has_suffix(file, "]-wrapper"))
        return OWNER_NODE;
    return contains(file, "/node_modules/") || starts_with(file, "node_modules/") ||
                   contains(file, "/.yarn/") || starts_with(file, "/usr/share/nodejs/")
               ? OWNER_LIBRARY
               : OWNER_USER;
}

static bool is_loader(const struct stack_frame *frame)
{
    return starts_with(frame->at.file, "node:internal/modules/") ||
           starts_with(frame->at.file, "node:internal/bootstrap/");
}

bool sample_is_in_module(const struct stack_sample *sample)
{
    for (guint i = 0; i < sample->frames->len; i++)
        if (is_loader(stack_sample_frame(sample, i)))
            return true;
    return false;
}

/* A library's top level counts as loading if something required it; the program's own never does. */
static bool is_loading(const struct stack_sample *sample)
{
    bool has_run_library = false, has_loader = false;
    for (guint i = 0; i < sample->frames->len; i++) {
        const struct stack_frame *frame = stack_sample_frame(sample, i);
        enum owner owner = frame_owner(frame);
        if (owner == OWNER_USER || (owner == OWNER_LIBRARY && has_loader))
            return has_loader;
        has_run_library |= owner == OWNER_LIBRARY;
        has_loader |= is_loader(frame);
    }
    return has_loader && !has_run_library;
}

static bool is_in_module(const struct stack_frame *frame, const char *module)
{
    const char *name = starts_with(frame->at.file, "node:") ? frame->at.file + strlen("node:") : NULL;
    if (starts_with(name, "internal/"))
        name += strlen("internal/");
    return starts_with(name, module) && strchr("/", name[strlen(module)]);
}

/* What is inside the innermost frame of the program or a library. */
struct callees {
    bool regexp, atomics, addon, write_call, console, whole_file;
    enum activity api;
};

static void add_node_frame(struct callees *callees, const struct stack_frame *frame, bool is_asleep)
{
    bool is_sync = contains(frame->at.function, "Sync");
    callees->console |= is_in_module(frame, "console") || is_in_module(frame, "fs/sync_write_stream") ||
                        is_in_module(frame, "tty");
    callees->whole_file |= contains(frame->at.function, "FileSync");
    if (is_in_module(frame, "child_process"))
        callees->api = ACTIVITY_CHILD;
    else if (is_in_module(frame, "crypto"))
        callees->api = ACTIVITY_CRYPTO;
    else if (is_in_module(frame, "zlib") && is_sync)
        callees->api = ACTIVITY_ZLIB;
    else if (is_in_module(frame, "fs") && (is_sync || is_asleep))
        callees->api = ACTIVITY_FILES;
}

static struct callees callees_of(const struct stack_sample *sample)
{
    struct callees callees = {};
    bool is_innermost = true;
    for (guint i = 0; i < sample->frames->len; i++) {
        const struct stack_frame *frame = stack_sample_frame(sample, i);
        const char *name = frame->at.function;
        if (frame->kind == FRAME_JS || frame->kind == FRAME_WASM) {
            if (frame_owner(frame) != OWNER_NODE)
                break;
            add_node_frame(&callees, frame,
                           sample->state == THREAD_IN_SYSCALL || sample->state == THREAD_ASLEEP);
            is_innermost = false;
        } else if (is_innermost) {
            callees.regexp |=
                frame->kind == FRAME_REGEXP || contains(name, "RegExp") || contains(name, "Irregexp");
            callees.atomics |= contains(name, "AtomicsWait");
            callees.addon |= (frame->at.file && g_str_has_suffix(frame->at.file, ".node")) ||
                             starts_with(name, "node::sqlite::");
            callees.write_call |= frame->kind == FRAME_NATIVE && contains(name, "write");
        }
    }
    return callees;
}

static bool sleeps_in_write(const struct stack_sample *sample)
{
    uint64_t call = sample->syscall;
    return sample->state == THREAD_IN_SYSCALL &&
           (call == SYS_write || call == SYS_writev || call == SYS_pwrite64 || call == SYS_pwritev ||
            call == SYS_sendmsg || call == SYS_sendto);
}

enum activity activity_of(const struct stack_sample *sample)
{
    if (sample->state == THREAD_STOPPED)
        return ACTIVITY_STOPPED;
    if (sample->vm_state == VM_GC)
        return ACTIVITY_GC;
    struct callees callees = callees_of(sample);
    bool is_to_file = starts_with(sample->descriptor, "/") && !starts_with(sample->descriptor, "/dev/");
    if ((sleeps_in_write(sample) && !(callees.whole_file && is_to_file)) ||
        (callees.console && (callees.write_call || callees.api == ACTIVITY_FILES)))
        return ACTIVITY_WRITE;
    if (!sample->frames->len)
        return ACTIVITY_UNSEEN;
    if (callees.atomics)
        return ACTIVITY_ATOMICS;
    if (is_loading(sample))
        return ACTIVITY_MODULES;
    if (callees.api)
        return callees.api;
    if (callees.regexp)
        return ACTIVITY_REGEXP;
    if (callees.addon || sample->state == THREAD_IN_SYSCALL || sample->state == THREAD_ASLEEP)
        return ACTIVITY_NATIVE;
    return sample->state == THREAD_BLOCKED ? ACTIVITY_PAGING : ACTIVITY_JS;
}
