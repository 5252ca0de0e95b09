#include "cli/base/text.h"
#include "cli/cmd/recording.h"

static void summarize(const struct recording *recording)
{
    const struct trace_output *output = recording->output;
    const char *cut_short =
        output->error ? "it could not all be written" : trace_cut_short_reason(recording->session->ending);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "wrote %s: %s events, %s", output->file->name, text_count(output->event_count).text,
                    text_size(output->size).text);
    if (output->lost_events)
        g_string_append_printf(line, "; %s events lost", text_count(output->lost_events).text);
    if (cut_short)
        g_string_append_printf(line, "; cut short, as %s", cut_short);
    notice("%s", line->str);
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
    char **command_line;
    command_parse(command,
                  (const GOptionEntry *[]){own, PID_OPTIONS, DURATION_OPTIONS, DETAIL_OPTIONS, SIZE_OPTIONS,
                                           BACKEND_OPTIONS, STALL_OPTIONS, NULL},
                  &argc, &argv, &command_line);
    if (argc > 1)
        return command_usage_error(command, "put -- before the command, as in: uvtrace record -- %s ...",
                                   argv[1]);
    struct session_options options = {};
    session_options_apply(command, command_line, &options);
    if (!session_has_target(&options))
        return command_usage_error(command, "give a command after --, or a process with -p");

    struct recording recording;
    bool has_trace = recording_make(&recording, &options, path ? path : TRACE_DEFAULT_PATH,
                                    max_size_option(command, DEFAULT_MAX_SIZE));
    if (has_trace && !is_quiet)
        summarize(&recording);
    return recording_finish(&recording, has_trace);
}

DEFINE_COMMAND(record, .rank = 20, .summary = "Write a trace of a command or a running process",
               .arguments = "(-- CMD... | -p PID)",
               .details = "Recording stops at --max-size (default 1 GiB) or -d; the program runs on.\n\n"
                          "Examples:\n"
                          "  uvtrace record -- node server.js\n"
                          "  uvtrace record -o start.uvt -d 30 -- npm start\n"
                          "  sudo uvtrace record -p 4121 -d 10\n",
               .run = run);
