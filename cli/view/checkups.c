#include "cli/view/checkups.h"

#include "cli/base/text.h"
#include "cli/target/process.h"
#include "cli/target/service.h"

static const char *const TOPICS[CHECK_COUNT] = {"preload", "bpf", "stacks"};
static const char *const STATUSES[] = {[CHECK_NO] = "no", [CHECK_PARTLY] = "partly", [CHECK_YES] = "yes"};

void checkup_write_text(const struct checkup *checkup, FILE *out)
{
    const struct palette *colors = palette_for(out);
    const char *const status_colors[] = {colors->red, colors->yellow, colors->green};
    g_autofree char *node = version_text(checkup->node_version), *uv = version_text(checkup->uv_version);
    g_autofree char *path = text_safe(checkup->files->executable);
    fprintf(out, "%snode %s%s · libuv %s (%s) · %s · %s", colors->bold, checkup->node_version ? "v" : "",
            node, uv, checkup->files->is_shared ? "shared" : "built in",
            checkup->files->uses_musl ? "musl" : "glibc", path);
    if (checkup->pid)
        fprintf(out, " · pid %u", checkup->pid);
    fprintf(out, "%s\n", colors->reset);
    for (int topic = 0; topic < CHECK_COUNT; topic++) {
        const struct check *check = &checkup->checks[topic];
        g_autofree char *detail = text_safe(check->detail);
        fprintf(out, "  %-8s %s%-6s%s  %s\n", TOPICS[topic], status_colors[check->status],
                STATUSES[check->status], colors->reset, detail);
    }
}

enum {
    COLUMNS = 6
};

static void add_row(GPtrArray *cells, const struct checkup *checkup)
{
    struct process_info info = {};
    process_identify(checkup->pid, &info);
    g_autofree char *service = process_service(checkup->pid), *container = process_container(checkup->pid);
    const char *backend = checkup_backend(checkup);
    g_autofree char *how =
        backend ? g_strdup(backend) : g_strconcat("no: ", checkup->checks[CHECK_BPF].detail, NULL);
    char *row[COLUMNS] = {g_strdup_printf("%u", checkup->pid),
                          version_text(checkup->node_version),
                          text_safe(info.name),
                          text_safe(service),
                          text_safe(container ? container : "-"),
                          text_safe(how)};
    for (int column = 0; column < COLUMNS; column++)
        g_ptr_array_add(cells, row[column]);
}

void checkups_write_table(const GPtrArray *checkups, FILE *out)
{
    static const char *const headings[COLUMNS] = {"PID", "NODE", "NAME", "SERVICE", "CONTAINER", "TRACED BY"};
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (int column = 0; column < COLUMNS; column++)
        g_ptr_array_add(cells, g_strdup(headings[column]));
    for (guint i = 0; i < checkups->len; i++)
        add_row(cells, checkups->pdata[i]);
    size_t widths[COLUMNS] = {};
    for (guint i = 0; i < cells->len; i++)
        widths[i % COLUMNS] = MAX(widths[i % COLUMNS], text_width(cells->pdata[i], strlen(cells->pdata[i])));
    for (guint i = 0; i < cells->len; i++) {
        const char *cell = cells->pdata[i];
        if (i % COLUMNS == COLUMNS - 1)
            fprintf(out, "%s\n", cell);
        else
            fprintf(out, "%s%*s", cell, (int)(widths[i % COLUMNS] + 2 - text_width(cell, strlen(cell))), "");
    }
}

static void put_field(struct json_stream *out, const char *name, const char *value)
{
    JSON_LITERAL(out, ",");
    json_string_or_null(out, name);
    JSON_LITERAL(out, ":");
    json_string_or_null(out, value);
}

static void put_version(struct json_stream *out, const char *name, const char *prefix, uint32_t version)
{
    g_autofree char *numbers = version_text(version), *text = g_strconcat(prefix, numbers, NULL);
    put_field(out, name, version ? text : NULL);
}

static void put_process(struct json_stream *out, uint32_t pid)
{
    struct process_info info = {};
    process_identify(pid, &info);
    g_autofree char *service = process_service(pid), *container = process_container(pid);
    JSON_LITERAL(out, ",\"parent\":");
    json_known(out, info.parent ? (int64_t)info.parent : -1);
    put_field(out, "name", info.name);
    put_field(out, "script", *info.script ? info.script : NULL);
    put_field(out, "service", service);
    put_field(out, "container", container);
}

void checkup_write_json(const struct checkup *checkup, struct json_stream *out)
{
    JSON_LITERAL(out, "{\"pid\":");
    json_known(out, checkup->pid ? (int64_t)checkup->pid : -1);
    if (checkup->pid)
        put_process(out, checkup->pid);
    put_field(out, "executable", checkup->files->executable);
    put_version(out, "node", "v", checkup->node_version);
    put_version(out, "libuv", "", checkup->uv_version);
    put_field(out, "linkage", checkup->files->is_shared ? "shared" : "static");
    put_field(out, "libc", checkup->files->uses_musl ? "musl" : "glibc");
    put_field(out, "backend", checkup_backend(checkup));
    for (int topic = 0; topic < CHECK_COUNT; topic++) {
        JSON_LITERAL(out, ",");
        json_string_or_null(out, TOPICS[topic]);
        JSON_LITERAL(out, ":{\"works\":");
        json_string_or_null(out, STATUSES[checkup->checks[topic].status]);
        put_field(out, "detail", checkup->checks[topic].detail);
        JSON_LITERAL(out, "}");
    }
    JSON_LITERAL(out, "}");
}
