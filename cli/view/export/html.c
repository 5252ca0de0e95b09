/* One page that holds its own style, script and data. The sources of the first two are in page/. */
#include "cli/base/text.h"
#include "cli/view/export/findings.h"
#include "cli/view/export/page_spans.h"

static const char page_style[] = {
#embed "page/page.css" suffix(, 0)
};
static const char page_body[] = {
#embed "page/page.html" suffix(, 0)
};
static const char page_script[] = {
#embed "page/data.js" suffix(, )
#embed "page/text.js" suffix(, )
#embed "page/layout.js" suffix(, )
#embed "page/paint.js" suffix(, )
#embed "page/timeline.js" suffix(, )
#embed "page/findings.js" suffix(, )
#embed "page/main.js" suffix(, 0)
};

static const char HEAD[] = "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                           "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
                           "<meta name=\"viewport\" content=\"width=device-width\">\n"
                           "<link rel=\"icon\" href=\"data:,\">\n"
                           "<title>uvtrace</title>\n";

static void put_marks(const struct export_job *job, struct json_stream *out, const struct finding *finding)
{
    for (guint i = 0; i < finding->times->len; i++) {
        const struct occurrence *time = &g_array_index(finding->times, struct occurrence, i);
        json_raw(out, ",", i > 0);
        JSON_LITERAL(out, "{\"pid\":");
        json_unsigned(out, finding->pid);
        JSON_KEY(out, "tid");
        json_unsigned(out, finding->tid);
        JSON_KEY(out, "on");
        json_string_or_null(out, finding->cause == CAUSE_THREADPOOL_SATURATION ? "pool" : "loop");
        JSON_KEY(out, "from");
        json_unsigned(out, export_time(job, time->start_ns));
        JSON_KEY(out, "to");
        json_unsigned(out, export_time(job, time->start_ns + time->dur_ns));
        JSON_LITERAL(out, "}");
    }
}

static bool hides_spans(const struct span_filter *filter)
{
    return filter->min_ns || filter->phases;
}

static void add_notes(const struct export_job *job, const struct report *report, GPtrArray *notes)
{
    if (report->damage)
        g_ptr_array_add(notes, g_strdup("The trace is damaged; this is what comes before the damage."));
    if (report->cut_short)
        g_ptr_array_add(notes, g_strdup_printf("The trace is cut short: %s.", report->cut_short));
    if (report->lost_events)
        g_ptr_array_add(notes, g_strdup_printf("%s events were lost; the gaps are red in the timeline.",
                                               text_count(report->lost_events).text));
    if (report->omitted_findings)
        g_ptr_array_add(notes, g_strdup_printf("%s lesser findings are left out.",
                                               text_count(report->omitted_findings).text));
    if (hides_spans(&job->filter))
        g_ptr_array_add(notes, g_strdup("Only what passes --min and --phase is drawn, and counted as busy."));
}

static void put_summary(const struct export_job *job, struct json_stream *out, const struct report *report,
                        const GPtrArray *notes)
{
    const struct span_filter *filter = &job->filter;
    g_autofree char *name = g_path_get_basename(job->reader->name);
    JSON_LITERAL(out, "<script type=\"application/json\" id=\"summary\">{\"name\":");
    json_string_or_null(out, name);
    JSON_KEY(out, "node");
    uint32_t version =
        report->loops->len ? g_array_index(report->loops, struct report_loop, 0).info.node_version : 0;
    g_autofree char *node = version ? version_text(version) : NULL;
    json_string_or_null(out, node);
    JSON_KEY(out, "time");
    json_string_or_null(out, text_utc(report->header.start_unix_ns).text);
    JSON_KEY(out, "threshold_ms");
    json_unsigned(out, report->threshold_ms);
    JSON_KEY(out, "from");
    json_unsigned(out, filter->from_ns);
    JSON_KEY(out, "to");
    json_unsigned(out,
                  MIN(export_time(job, job->reader->end_ns), filter->to_ns ? filter->to_ns : UINT64_MAX));
    JSON_LITERAL(out, ",\"notes\":[");
    for (guint i = 0; i < notes->len; i++) {
        json_raw(out, ",", i > 0);
        json_string_or_null(out, notes->pdata[i]);
    }
    JSON_LITERAL(out, "],\"findings\":[");
    for (guint i = 0; i < report->findings->len; i++) {
        json_raw(out, ",", i > 0);
        JSON_LITERAL(out, "{\"finding\":");
        export_put_finding(job, out, report->findings->pdata[i]);
        JSON_LITERAL(out, ",\"marks\":[");
        put_marks(job, out, report->findings->pdata[i]);
        JSON_LITERAL(out, "]}");
    }
    JSON_LITERAL(out, "]}</script>\n");
}

bool export_html(const struct export_job *job, GError **error)
{
    fprintf(job->out, "%s<style>\n%s</style>\n%s", HEAD, page_style, page_body);
    g_autofree struct json_stream *out = g_new0(struct json_stream, 1);
    out->file = job->out;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    bool is_sound = page_spans_write(job, out, notes, error);
    if (out->has_failed)
        return is_sound;
    g_autoptr(Report) report = export_report(job);
    add_notes(job, report, notes);
    put_summary(job, out, report, notes);
    json_flush(out);
    fprintf(job->out, "<script>\n'use strict';\n%s</script>\n</html>\n", page_script);
    return is_sound;
}
