#include "cli/record/bpf/links.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/base/clock.h"

enum {
    CREATE_LINK = 28,
    ATTACH_PERF_EVENT = 41,
    MOST_CLOSERS = 32,
};

/* The part of union bpf_attr that creates a link. */
struct link_attributes {
    uint32_t program, target, type, flags;
    union {
        uint64_t cookie;
        struct {
            uint64_t path, offsets, counters, cookies;
            uint32_t count, flags, pid;
        } multi;
    };
};

struct link {
    int fd;
    enum level last_level;
};

/* Counted: the thread that attaches holds it too. */
struct links {
    int program;
    bool is_multi;
    uint32_t pid, process_slot;
    GArray *requests; /* each owns its file and its offsets */
    GArray *open;     /* struct link */
    int result;
};

static GMutex lock;
static GCond changed;
static GThreadPool *attachers, *closers;

static int create_link(struct link_attributes *attributes)
{
    return (int)syscall(SYS_bpf, CREATE_LINK, attributes, sizeof *attributes);
}

static int link_many(int program, uint32_t pid, const char *path, const uint64_t *offsets,
                     const uint64_t *cookies, uint32_t count)
{
    struct link_attributes attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.program = program;
    attributes.type = ATTACH_UPROBE_MULTI;
    attributes.multi.path = (uint64_t)path;
    attributes.multi.offsets = (uint64_t)offsets;
    attributes.multi.cookies = (uint64_t)cookies;
    attributes.multi.count = count;
    attributes.multi.pid = pid;
    return create_link(&attributes);
}

bool links_can_be_multi(int program)
{
    /* Neither call can succeed. Kernels that filter by thread, not process, also let the bad pid pass. */
    const uint64_t offset = 0;
    return link_many(program, 0, "/", &offset, NULL, 1) < 0 && errno == EBADF &&
           link_many(program, -1, "/", &offset, NULL, 1) < 0 && errno == EINVAL;
}

static int link_one(int program, uint32_t pid, const char *path, uint64_t offset, uint64_t cookie)
{
    g_autofree char *type = NULL;
    if (!g_file_get_contents("/sys/bus/event_source/devices/uprobe/type", &type, NULL, NULL))
        return -1;
    struct perf_event_attr probe = {.type = g_ascii_strtoull(type, NULL, 10),
                                    .size = sizeof probe,
                                    .config1 = (uint64_t)path,
                                    .config2 = offset};
    int event = (int)syscall(SYS_perf_event_open, &probe, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0)
        return -1;
    struct link_attributes attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.program = program;
    attributes.target = event;
    attributes.type = ATTACH_PERF_EVENT;
    attributes.cookie = cookie;
    int link = create_link(&attributes), cause = errno;
    close(event);
    errno = cause;
    return link;
}

static int attach_request(struct links *links, const struct link_request *request)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", request->file);
    g_autofree uint64_t *cookies = g_new(uint64_t, request->count);
    for (uint32_t i = 0; i < request->count; i++)
        cookies[i] = probe_cookie(links->process_slot, request->first_probe + i);
    for (uint32_t i = 0; i < (links->is_multi ? 1 : request->count); i++) {
        struct link link = {
            links->is_multi
                ? link_many(links->program, links->pid, path, request->offsets, cookies, request->count)
                : link_one(links->program, links->pid, path, request->offsets[i], cookies[i]),
            request->last_level};
        if (link.fd < 0)
            return errno;
        g_array_append_val(links->open, link);
    }
    return 0;
}

static void close_now(void *fd_plus_one, void *)
{
    close(GPOINTER_TO_INT(fd_plus_one) - 1);
}

bool links_keep(struct links *links, enum level level)
{
    for (guint i = 0; i < links->open->len;) {
        const struct link *link = &g_array_index(links->open, struct link, i);
        if (link->last_level >= level) {
            i++;
            continue;
        }
        g_thread_pool_push(closers, GINT_TO_POINTER(link->fd + 1), NULL);
        g_array_remove_index(links->open, i);
    }
    return links->open->len > 0;
}

static void clear_links(void *data)
{
    struct links *links = data;
    links_keep(links, LEVEL_COUNT);
    g_array_unref(links->open);
}

void links_close(struct links *links)
{
    g_atomic_rc_box_release_full(links, clear_links);
}

static void attach_all(void *data, void *)
{
    struct links *links = data;
    int result = 0;
    /* Backwards, so that the probes which are hit most slow the process for the shortest time. */
    for (guint i = links->requests->len; i-- > 0 && result == 0;)
        result = attach_request(links, &g_array_index(links->requests, struct link_request, i));
    g_array_unref(links->requests);
    if (result != 0)
        links_keep(links, LEVEL_COUNT);
    g_mutex_lock(&lock);
    links->result = result;
    g_cond_broadcast(&changed);
    g_mutex_unlock(&lock);
    links_close(links);
}

static void clear_request(void *data)
{
    struct link_request *request = data;
    close(request->file);
    g_free((void *)request->offsets);
}

struct links *links_open(const struct programs *programs, uint32_t pid, uint32_t process_slot,
                         const struct link_request *requests, size_t count)
{
    if (!attachers) {
        attachers = g_thread_pool_new(attach_all, NULL, 1, FALSE, NULL);
        closers = g_thread_pool_new(close_now, NULL, MOST_CLOSERS, FALSE, NULL);
    }
    struct links *links = g_atomic_rc_box_new(struct links);
    *links = (struct links){.program = programs->probe_fd,
                            .is_multi = programs->has_multi_links,
                            .pid = pid,
                            .process_slot = process_slot,
                            .requests = g_array_new(FALSE, FALSE, sizeof(struct link_request)),
                            .open = g_array_new(FALSE, FALSE, sizeof(struct link)),
                            .result = EINPROGRESS};
    g_array_set_clear_func(links->requests, clear_request);
    for (size_t i = 0; i < count; i++) {
        struct link_request copy = requests[i];
        copy.file = fcntl(copy.file, F_DUPFD_CLOEXEC, 0);
        copy.offsets = g_memdup2(copy.offsets, copy.count * sizeof *copy.offsets);
        g_array_append_val(links->requests, copy);
    }
    g_thread_pool_push(attachers, g_atomic_rc_box_acquire(links), NULL);
    return links;
}

int links_wait(struct links *links, int64_t timeout_ns)
{
    gint64 deadline = g_get_monotonic_time() + timeout_ns / NS_PER_US;
    g_mutex_lock(&lock);
    while (links->result == EINPROGRESS && timeout_ns && g_cond_wait_until(&changed, &lock, deadline)) {
    }
    int result = links->result;
    g_mutex_unlock(&lock);
    return result;
}

void links_finish(void)
{
    if (!attachers)
        return;
    g_thread_pool_free(g_steal_pointer(&attachers), FALSE, TRUE);
    g_thread_pool_free(closers, FALSE, TRUE);
    closers = NULL;
}
