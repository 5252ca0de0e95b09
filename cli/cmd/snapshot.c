#include "cli/record/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/base/text.h"
#include "cli/cmd/session_options.h"
#include "cli/cmd/trace_operand.h"
#include "cli/record/choice.h"
#include "cli/record/shim_attach.h"
#include "cli/record/stall_look.h"
#include "preload/session.h"

static bool from_file(struct snapshot *snapshot, const char *path, struct output_file *file, GError **error)
{
    g_autofree char *latest = latest_arena_in(path, 0);
    if (latest)
        notice("reading %s", path = latest);
    else if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail_with(error, "%s holds no arena; a process that exits with status 0 leaves none", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    bool is_written = snapshot_write_from_file(snapshot, fd, path, file, error);
    close(fd);
    return is_written;
}

static bool from_process(struct snapshot *snapshot, const struct session_options *options,
                         struct output_file *file, GError **error)
{
    snapshot->pid = g_array_index(options->pids, uint32_t, 0);
    bool is_gone = kill((pid_t)snapshot->pid, 0) != 0 && errno == ESRCH;
    g_autofree char *left =
        is_gone && g_getenv(ENV_DIR) ? latest_arena_in(g_getenv(ENV_DIR), snapshot->pid) : NULL;
    if (left)
        return from_file(snapshot, left, file, error);

    if (!check_pid(snapshot->pid, error))
        return false;
    int fd = shim_open_arena(snapshot->pid, error);
    g_autoptr(ArenaMap) map = fd >= 0 ? arena_map_open(fd, error) : NULL;
    if (fd >= 0)
        close(fd);
    if (!map) {
        g_prefix_error(error, "no snapshot of pid %u: ", snapshot->pid);
        return false;
    }
    /* The look comes first, so that the copy also holds what the loops did during it. */
    g_autoptr(GArray) observed = stall_look(options);
    snapshot->observed = observed;
    return snapshot_write(snapshot, map, file, error);
}

static void summarize(const struct snapshot *snapshot, const char *name)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "wrote %s: the last %s", name, text_duration(snapshot->whole_ns).text);
    if (snapshot->length_ns > snapshot->whole_ns)
        g_string_append_printf(line, ", and the stalls of the last %s",
                               text_duration(snapshot->length_ns).text);
    notice("%s; %s events, %s", line->str, text_count(snapshot->event_count).text,
           text_size(snapshot->size).text);
}

static int run(const struct command *command, int argc, char **argv)
{
    g_autofree char *path = NULL;
    gboolean is_quiet = FALSE;
    const GOptionEntry own[] = {
        TEXT_OPTION("output", 'o', &path, "Where to write the trace (default " TRACE_DEFAULT_PATH ")",
                    "FILE"),
        FLAG_OPTION("quiet", 'q', &is_quiet, "Say nothing unless something goes wrong"),
        {0}};
    command_parse(command, (const GOptionEntry *[]){own, PID_OPTIONS, STALL_OPTIONS, NULL}, &argc, &argv,
                  NULL);
    struct session_options options = {};
    session_options_apply(command, NULL, &options);
    if (argc - 1 + (options.pids ? options.pids->len : 0) != 1)
        return command_usage_error(command, "give one process with -p, or one file or folder from " ENV_DIR);

    g_autoptr(GError) error = NULL;
    struct snapshot snapshot = {.threshold_ms = options.threshold_ms};
    signal(SIGXFSZ, SIG_IGN); /* so that it is an error with a message */
    g_autoptr(OutputFile) file = output_file_open(path ? path : TRACE_DEFAULT_PATH, &error);
    if (!file ||
        !(options.pids ? from_process(&snapshot, &options, file, &error)
                       : from_file(&snapshot, argv[1], file, &error)) ||
        !output_file_commit(file, &error))
        return command_failure(error);
    if (!is_quiet)
        summarize(&snapshot, file->name);
    return EXIT_SUCCESS;
}

DEFINE_COMMAND(
    snapshot, .rank = 60, .summary = "Save the recent past of a process started with the shim",
    .arguments = "(-p PID | FILE | DIR)",
    .details = "The process must have been started with LD_PRELOAD=/path/to/libuvtrace.so. If a loop\n"
               "is stalled at that moment, its stack is sampled too. FILE is what a process left in\n" ENV_DIR
               "; DIR stands for the last one to die there.\n\n"
               "Examples:\n"
               "  uvtrace snapshot -p 4121 && uvtrace report\n"
               "  uvtrace snapshot -o crash.uvt /var/lib/app/uvtrace\n",
    .run = run);
