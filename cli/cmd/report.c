#include "cli/view/report.h"

#include "cli/cmd/recording.h"
#include "cli/cmd/trace_operand.h"
#include "cli/view/progress.h"

struct wishes {
    gboolean json, verbose, fail_on_finding, no_summaries;
};

static void show_progress(void *progress, double share)
{
    progress_show(progress, share);
}

static int print_report(struct trace_reader *reader, const struct wishes *wishes,
                        struct report_options options)
{
    struct progress progress = progress_start("reading", NULL);
    options.ignores_summaries = wishes->no_summaries;
    options.progress = show_progress;
    options.context = &progress;
    g_autoptr(Report) report = report_read(reader, &options);
    progress_end(&progress);
    if (wishes->json) {
        g_autofree struct json_stream *out = g_new0(struct json_stream, 1);
        out->file = stdout;
        report_write_json(report, out);
        JSON_LITERAL(out, "\n");
        json_flush(out);
    } else {
        report_write_text(report, wishes->verbose, stdout);
    }
    g_autoptr(GError) error = NULL;
    /* Now, since uvtrace may go on to die of the command's signal. */
    if (fflush(stdout) != 0)
        fail_errno(&error, "cannot write the report");
    if (error || report->damage)
        return command_failure(error ? error : report->damage);
    /* A trace with no loop in it must not pass for a healthy one. */
    return wishes->fail_on_finding && (report->findings->len || !report->loops->len) ? EXIT_FAILURE
                                                                                     : EXIT_SUCCESS;
}

static int record_and_report(const struct session_options *options, const char *path, uint64_t max_size,
                             const struct wishes *wishes)
{
    struct recording recording;
    int status = EXIT_FAILURE;
    bool has_trace = recording_make(&recording, options, path, max_size);
    if (has_trace) {
        g_autoptr(GError) error = NULL;
        g_autoptr(TraceReader) reader = trace_output_read_back(recording.output, &error);
        status = reader ? print_report(reader, wishes, (struct report_options){}) : command_failure(error);
    }
    int own_status = recording_finish(&recording, has_trace);
    return own_status || (options->command && !wishes->fail_on_finding) ? own_status : status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct wishes wishes = {};
    g_autofree char *path = NULL;
    const GOptionEntry own[] = {
        FLAG_OPTION("json", 0, &wishes.json, "Write one JSON object"),
        FLAG_OPTION("verbose", 'v', &wishes.verbose, "Show every finding and loop, and whole stacks"),
        FLAG_OPTION("fail-on-finding", 0, &wishes.fail_on_finding, "End with status 1 if there is a finding"),
        TEXT_OPTION("output", 'o', &path, "With -p or a command, also keep the trace in this file", "FILE"),
        FLAG_OPTION("no-summaries", 0, &wishes.no_summaries,
                    "Decode every event: slower, with the same result"),
        {0}};
    char **command_line;
    command_parse(command,
                  (const GOptionEntry *[]){own, PID_OPTIONS, DURATION_OPTIONS, SIZE_OPTIONS, BACKEND_OPTIONS,
                                           STALL_OPTIONS, NULL},
                  &argc, &argv, &command_line);
    struct session_options options = {};
    session_options_apply(command, command_line, &options);
    if (argc > (session_has_target(&options) ? 1 : 2))
        return command_usage_error(command, "give one trace file, or -p PID, or a command after --");
    if (session_has_target(&options))
        return record_and_report(&options, path, max_size_option(command, DEFAULT_MAX_SIZE), &wishes);
    if (path || options.duration_ns)
        return command_usage_error(command, "%s is for recording, which needs -p or a command",
                                   path ? "-o" : "-d");

    g_autoptr(GError) error = NULL;
    g_autoptr(TraceReader) reader = trace_operand_open(argc > 1 ? argv[1] : NULL, &error);
    if (!reader)
        return command_failure(error);
    return print_report(reader, &wishes,
                        (struct report_options){.threshold_ms = threshold_option(command),
                                                .source_maps = options.source_maps});
}

DEFINE_COMMAND(report, .rank = 35, .summary = "Say what starved the loop, whose fault it was, and who waited",
               .arguments = "[FILE | -p PID -d SECONDS | -- CMD...]",
               .details = "FILE defaults to " TRACE_DEFAULT_PATH
                          ", and --threshold to the one that it was recorded with.\n\n"
                          "Examples:\n"
                          "  sudo uvtrace report -p 4121 -d 10\n"
                          "  uvtrace report --source-maps dist/ --json app.uvt | jq '.findings[0].culprit'\n"
                          "  uvtrace report --fail-on-finding --threshold 50 -- node load-test.js\n",
               .run = run);
