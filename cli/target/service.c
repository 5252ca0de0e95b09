#include "cli/target/service.h"

#include <jansson.h>

#include "cli/target/process.h"

static char *match_in(uint32_t pid, const char *file, const char *pattern)
{
    g_autofree char *text = process_read(pid, file, NULL);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return text && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static char *pm2_name(uint32_t pid)
{
    /* A cluster worker gets its settings as JSON in one variable; a forked one, each on its own. */
    g_autofree char *settings = process_variable(pid, "pm2_env"), *id = process_variable(pid, "pm_id");
    json_auto_t *parsed = settings ? json_loads(settings, 0, NULL) : NULL;
    const char *name = json_string_value(json_object_get(parsed, "name"));
    return name ? g_strdup(name) : id ? process_variable(pid, "name") : NULL;
}

/* Only for what systemd started itself: all that runs in a login or a CI job is in some unit. */
static char *unit_name(uint32_t pid)
{
    g_autofree char *started = process_variable(pid, "INVOCATION_ID");
    return started ? match_in(pid, "cgroup", "/([^/\n]+)\\.service$") : NULL;
}

static char *telemetry_name(uint32_t pid)
{
    return process_variable(pid, "OTEL_SERVICE_NAME");
}

static char *package_name(uint32_t pid)
{
    return process_variable(pid, "npm_package_name");
}

char *process_service(uint32_t pid)
{
    static char *(*const sources[])(uint32_t) = {telemetry_name, pm2_name, package_name, unit_name};
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        g_autofree char *name = sources[i](pid);
        if (name && *name)
            return g_steal_pointer(&name);
    }
    struct process_info info = {};
    process_identify(pid, &info);
    if (*info.script || (*info.name && strcmp(info.name, "node") != 0))
        return g_strdup(*info.script ? info.script : info.name);
    /* As for `node .` */
    g_autofree char *link = g_strdup_printf("/proc/%u/cwd", pid), *folder = g_file_read_link(link, NULL);
    return folder && strcmp(folder, "/") != 0 ? g_path_get_basename(folder) : g_strdup("node");
}

char *process_container(uint32_t pid)
{
    /* Docker, containerd, CRI-O and Podman all end the cgroup's name with the id. */
    char *id = match_in(pid, "cgroup", "([0-9a-f]{12})[0-9a-f]{52}(\\.scope)?(/[^/\n]*)?$");
    if (id)
        return id;
    g_autofree char *path = g_strdup_printf("/proc/%u/ns/pid", pid), *theirs = g_file_read_link(path, NULL);
    g_autofree char *ours = g_file_read_link("/proc/self/ns/pid", NULL);
    return g_strcmp0(ours, theirs) != 0 ? g_steal_pointer(&theirs) : NULL;
}
