#include "cli/cmd/filter_options.h"

#include "cli/base/clock.h"

static struct {
    char *from, *to, *min, *pid, *tid;
    char **phases;
    gboolean internal;
} given;

const GOptionEntry FILTER_OPTIONS[] = {
    TEXT_OPTION("from", 0, &given.from, "Start this far into the trace, such as 1.5s or 250ms", "TIME"),
    TEXT_OPTION("to", 0, &given.to, "End this far into the trace", "TIME"),
    TEXT_OPTION("min", 0, &given.min, "Only what took at least this long", "TIME"),
    TEXT_OPTION("pid", 0, &given.pid, "Only this process", "PID"),
    TEXT_OPTION("tid", 0, &given.tid, "Only this thread", "TID"),
    LIST_OPTION("phase", 0, &given.phases, "Only these phases, such as poll,check", "NAMES"),
    FLAG_OPTION("internal", 0, &given.internal, "Also show Node's own helper loops and callbacks"),
    {0}};

static uint32_t phases_option(const struct command *command)
{
    const char *names[PHASE_COUNT] = {};
    for (int phase = PHASE_MAIN; phase < PHASE_COUNT; phase++)
        names[phase - PHASE_MAIN] = phase_name(phase);
    g_auto(GStrv) items = value_items(given.phases);
    uint32_t phases = 0;
    for (char **item = items; *item; item++)
        phases |= 1U << (PHASE_MAIN + value_choice(command, "--phase", *item, names, 0));
    return phases;
}

struct span_filter filter_options_apply(const struct command *command)
{
    struct span_filter filter = {.from_ns = value_duration(command, "--from", given.from, NS_PER_MS, 0),
                                 .to_ns = value_duration(command, "--to", given.to, NS_PER_MS, 0),
                                 .min_ns = value_duration(command, "--min", given.min, NS_PER_MS, 0),
                                 .pid = value_number(command, "--pid", given.pid, 0),
                                 .tid = value_number(command, "--tid", given.tid, 0),
                                 .phases = phases_option(command),
                                 .shows_internal = given.internal};
    if (given.to && filter.to_ns <= filter.from_ns)
        exit(command_usage_error(command, "--to must be later than --from"));
    return filter;
}
