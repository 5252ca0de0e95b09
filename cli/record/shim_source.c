#include "cli/record/shim_source.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "cli/base/clock.h"
#include "cli/record/shim_catch_up.h"
#include "cli/target/process.h"

struct host {
    struct shim_source *source;
    struct ring_origin origin;
    struct arena_map *map;
    GPtrArray *readers; /* by ring; NULL for one that is not ready yet */
    uint64_t homeless_events;
    int pidfd;
    uint64_t ended_ns;
    bool was_replaced;
};

struct shim_source {
    struct recorder_part part;
    struct recorder *recorder;
    struct tick_clock clock;
    GPtrArray *hosts;
};

static void stop_watching(struct host *host)
{
    if (host->pidfd < 0)
        return;
    recorder_unwatch(host->source->recorder, host->pidfd);
    close(host->pidfd);
    host->pidfd = -1;
}

static void free_host(void *data)
{
    struct host *host = data;
    stop_watching(host);
    g_ptr_array_unref(host->readers);
    arena_map_close(host->map);
    g_free(host);
}

static struct event event_about(const struct host *host, enum event_type type, uint64_t time_ns)
{
    return (struct event){.time_ns = time_ns, .pid = host->origin.pid, .tid = host->origin.pid, .type = type};
}

static void on_host_ended(void *context, int)
{
    struct host *host = context;
    stop_watching(host);
    host->ended_ns = monotonic_ns();
    struct event end = event_about(host, EVENT_PROCESS_END, host->ended_ns);
    recorder_emit(host->source->recorder, &end);
}

static void open_new_rings(struct host *host)
{
    uint32_t count = arena_ring_count(host->map);
    if (count > host->readers->len)
        g_ptr_array_set_size(host->readers, (int)count);
    struct ring_view view;
    for (guint i = 0; i < host->readers->len; i++)
        if (!host->readers->pdata[i] && arena_view_ring(host->map, i, &view) &&
            view.ring->ring_class != RING_SLOW)
            host->readers->pdata[i] = ring_reader_new(&view, &host->origin, 1);
}

static void check_host(struct host *host)
{
    if (host->ended_ns)
        return;
    if (host->map->arena->magic != ARENA_MAGIC) {
        recorder_note(host->source->recorder, host->origin.pid,
                      "no longer traced: its arena file was cut short or overwritten");
        on_host_ended(host, -1);
    } else if (host->pidfd < 0 && kill((pid_t)host->origin.pid, 0) != 0 && errno == ESRCH) {
        /* Before Linux 5.3 there are no pidfds. */
        on_host_ended(host, -1);
    }
}

static void count_homeless_events(struct host *host, uint64_t horizon_ns)
{
    uint64_t count = atomic_load(&host->map->arena->homeless_events);
    if (count <= host->homeless_events)
        return;
    struct event loss = event_about(host, EVENT_LOSS, horizon_ns);
    loss.kind = LOSS_ELSEWHERE;
    loss.count = count - host->homeless_events;
    host->homeless_events = count;
    recorder_emit(host->source->recorder, &loss);
}

static void collect(struct recorder_part *part, uint64_t horizon_ns)
{
    struct shim_source *source = (struct shim_source *)part;
    if (source->hosts->len)
        tick_clock_update(&source->clock);
    for (guint i = 0; i < source->hosts->len; i++) {
        struct host *host = source->hosts->pdata[i];
        check_host(host);
        open_new_rings(host);
        count_homeless_events(host, horizon_ns);
        for (guint ring = 0; ring < host->readers->len; ring++)
            if (host->readers->pdata[ring])
                recorder_merge(source->recorder, host->readers->pdata[ring]);
    }
}

static void drop_drained_hosts(struct recorder_part *part, uint64_t horizon_ns)
{
    GPtrArray *hosts = ((struct shim_source *)part)->hosts;
    for (guint i = hosts->len; i-- > 0;) {
        const struct host *host = hosts->pdata[i];
        if (host->ended_ns && host->ended_ns < horizon_ns)
            g_ptr_array_remove_index_fast(hosts, i);
    }
}

static void free_source(struct recorder_part *part)
{
    g_ptr_array_unref(((struct shim_source *)part)->hosts);
    g_free(part);
}

struct shim_source *shim_source_new(struct recorder *recorder)
{
    struct shim_source *source = g_new(struct shim_source, 1);
    *source =
        (struct shim_source){.part = {.collect = collect, .cycle = drop_drained_hosts, .free = free_source},
                             .recorder = recorder,
                             .hosts = g_ptr_array_new_with_free_func(free_host)};
    tick_clock_start(&source->clock);
    recorder_add(recorder, &source->part);
    return source;
}

static void introduce(struct host *host, enum ring_start start)
{
    struct shim_source *source = host->source;
    const struct arena *arena = host->map->arena;
    struct process_info info = arena_process_info(arena);
    process_identify(host->origin.pid, &info);
    g_autoptr(GString) fields = process_info_encode(&info);
    uint64_t start_ns = arena->start.ns, now_ns = monotonic_ns();
    struct event event = event_about(host, EVENT_PROCESS, MIN(start_ns, now_ns));
    event.data = fields->str;
    event.size = fields->len;
    if (start == FROM_FIRST) {
        host->readers = g_ptr_array_new_with_free_func(g_free);
        recorder_emit(source->recorder, &event);
    } else {
        tick_clock_update(&source->clock);
        host->homeless_events = atomic_load(&arena->homeless_events);
        host->readers = shim_catch_up(source->recorder, host->map, &host->origin, &event);
    }
    g_auto(GStrv) problems = arena_problems(arena);
    for (char **problem = problems; *problem; problem++)
        recorder_note(source->recorder, host->origin.pid, "%s", *problem);
}

/* NULL if there is none. */
static struct host *host_of(const struct shim_source *source, uint32_t pid)
{
    for (guint i = 0; i < source->hosts->len; i++) {
        struct host *host = source->hosts->pdata[i];
        if (host->origin.pid == pid && !host->was_replaced)
            return host;
    }
    return NULL;
}

/* After an exec, what is left in the old arena is read, and then it goes. */
static void retire(struct host *host)
{
    stop_watching(host);
    host->was_replaced = true;
    host->ended_ns = monotonic_ns();
}

bool shim_source_add(struct shim_source *source, uint32_t pid, int arena_fd, enum ring_start start,
                     GError **error)
{
    struct arena_map *map = arena_map_open(arena_fd, error);
    if (!map)
        return false;
    struct host *earlier = host_of(source, pid), *host = g_new(struct host, 1);
    if (earlier)
        retire(earlier);
    *host = (struct host){.source = source,
                          .origin = {.pid = pid,
                                     .clock = map->arena->flags & ARENA_USES_TSC ? &source->clock : NULL,
                                     .inner_pid = map->arena->pid},
                          .map = map,
                          .pidfd = process_open_pidfd(pid)};
    g_ptr_array_add(source->hosts, host);
    if (host->pidfd >= 0)
        recorder_watch(source->recorder, host->pidfd, on_host_ended, host);
    introduce(host, start);
    return true;
}

bool shim_source_was_killed(const struct shim_source *source, uint32_t pid)
{
    const struct host *host = host_of(source, pid);
    return host && !(atomic_load(&host->map->arena->flags) & ARENA_HAS_EXITED);
}
