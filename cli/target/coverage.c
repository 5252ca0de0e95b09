#include "cli/target/coverage.h"

enum need {
    ESSENTIAL,
    EXPECTED,
    OPTIONAL
};

static const struct {
    const char *name;
    enum need need;
} ROLES[SITE_ROLE_COUNT] = {
    [SITE_RUN] = {"uv_run", ESSENTIAL},
    [SITE_LOOP_CLOSE] = {"the end of workers", EXPECTED},
    [SITE_WORK_SUBMIT] = {"pool submissions", EXPECTED},
    [SITE_QUEUE_WORK] = {"uv_queue_work", OPTIONAL},
    [SITE_LOAD_ENVIRONMENT] = {"the main phase and GC", ESSENTIAL},
    [SITE_MESSAGE] = {"single messages", EXPECTED},
    [SITE_TIMERS] = {"the timers phase", ESSENTIAL},
    [SITE_IDLE] = {"the idle phase", ESSENTIAL},
    [SITE_PREPARE] = {"the prepare phase", ESSENTIAL},
    [SITE_POLL] = {"the poll phase", ESSENTIAL},
    [SITE_CHECK] = {"the check phase", ESSENTIAL},
    [SITE_HANDLE_CALLBACK] = {"timer, message, signal and child callbacks", EXPECTED},
    [SITE_WATCHER_CALLBACK] = {"idle, prepare and check callbacks", EXPECTED},
    [SITE_CLOSE_CALLBACK] = {"close callbacks", EXPECTED},
    [SITE_READ_CALLBACK] = {"stream reads", EXPECTED},
    [SITE_UDP_READ_CALLBACK] = {"UDP reads", EXPECTED},
    [SITE_ACCEPT_CALLBACK] = {"accepts", EXPECTED},
    [SITE_WRITE_CALLBACK] = {"write and connect callbacks", EXPECTED},
    [SITE_SHUTDOWN_CALLBACK] = {"shutdown and UDP send callbacks", EXPECTED},
    [SITE_FS_WATCH_CALLBACK] = {"file watchers", EXPECTED},
    [SITE_URING_CALLBACK] = {"io_uring completions", OPTIONAL},
    [SITE_WORK_DONE] = {"pool deliveries", EXPECTED},
    [SITE_WORK_RUN] = {"pool threads", EXPECTED},
    [SITE_IMMEDIATES] = {"immediates", EXPECTED},
    [SITE_DRAIN_TICKS] = {"tick drains", EXPECTED},
    [SITE_DRAIN_MICROTASKS] = {"microtask drains", EXPECTED},
    [SITE_EPOLL_WAIT] = {"waiting in poll", ESSENTIAL},
    [SITE_WRITE] = {"output by write", EXPECTED},
    [SITE_WRITEV] = {"output by writev", EXPECTED},
    [SITE_DUP] = {"output to a terminal", EXPECTED},
    [SITE_GC] = {"GC", OPTIONAL},
    [SITE_NATIVE_IMMEDIATE] = {"native immediates", EXPECTED},
};

const char *role_name(enum site_role role)
{
    return ROLES[role].name;
}

static role_set roles_with(enum need need)
{
    role_set roles = 0;
    for (int role = 0; role < SITE_ROLE_COUNT; role++)
        roles |= (role_set)(ROLES[role].need == need) << role;
    return roles;
}

role_set roles_not_found(const struct node_build *build)
{
    role_set missing = roles_with(ESSENTIAL) | roles_with(EXPECTED);
    for (guint i = 0; i < build->sites->len; i++)
        missing &= ~ROLE_BIT(g_array_index(build->sites, struct site, i).role);
    return missing;
}

bool can_trace_without(role_set roles)
{
    return !(roles & roles_with(ESSENTIAL));
}

char *roles_describe(role_set roles)
{
    GString *text = g_string_new(NULL);
    for (int role = 0; role < SITE_ROLE_COUNT; role++)
        if (roles >> role & 1)
            g_string_append_printf(text, "%s%s", text->len ? "; " : "", ROLES[role].name);
    return g_string_free(text, FALSE);
}
