/*
 * Lists what keeps each loop alive. A process may be killed or call process.exit() at any moment, so the
 * list is read again soon after the loop has done anything.
 */
#include <inttypes.h>
#include <string.h>

#include "cli/base/clock.h"
#include "cli/record/observer.h"
#include "cli/record/observers.h"
#include "cli/target/loop_handles.h"
#include "cli/target/memory.h"
#include "cli/target/sockets.h"
#include "preload/uv_layout.h"

enum {
    MOST_NAMED = 50, /* of each type; the rest are counted */
    TYPE_LIMIT = TYPE_SIGNAL + 1,
};

static constexpr uint64_t PERIOD_NS = 25 * NS_PER_MS;
static constexpr uint64_t QUIET_NS = 100 * NS_PER_MS;
static constexpr uint64_t LONGEST_BUSY_PERIOD_NS = 200 * NS_PER_MS;
static constexpr double MOST_DEBT_NS = 300e6;

struct handle_loop {
    struct observed_loop loop;
    uint64_t last_look_ns, last_event_ns, listed_ns, told_ns;
    uint32_t requests[EVENT_KIND_LIMIT], told_requests[EVENT_KIND_LIMIT];
    GArray *told;  /* struct live_handle */
    int64_t count; /* libuv's, at the last look */
    bool is_outdated;
};

static const char *type_name(uint8_t type)
{
    static const char *const names[TYPE_LIMIT] = {
        [TYPE_ASYNC] = "async",     [TYPE_CHECK] = "check",     [TYPE_FS_EVENT] = "fs_event",
        [TYPE_FS_POLL] = "fs_poll", [TYPE_IDLE] = "idle",       [TYPE_PIPE] = "pipe",
        [TYPE_POLL] = "poll",       [TYPE_PREPARE] = "prepare", [TYPE_PROCESS] = "process",
        [TYPE_TCP] = "tcp",         [TYPE_TIMER] = "timer",     [TYPE_TTY] = "tty",
        [TYPE_UDP] = "udp",         [TYPE_SIGNAL] = "signal"};
    return type < TYPE_LIMIT && names[type] ? names[type] : "unknown";
}

static void add_entry(GString *list, const char *kind, const char *detail)
{
    g_string_append_len(list, kind, (gssize)strlen(kind) + 1);
    g_string_append_len(list, detail, (gssize)strlen(detail) + 1);
}

static unsigned families_of(uint8_t type)
{
    return type == TYPE_TCP    ? SOCKETS_TCP
           : type == TYPE_UDP  ? SOCKETS_UDP
           : type == TYPE_PIPE ? SOCKETS_UNIX
                               : 0;
}

static void name_socket(void *names, const struct socket_info *socket)
{
    if (socket->inode && g_hash_table_contains(names, GUINT_TO_POINTER(socket->inode)))
        g_hash_table_insert(names, GUINT_TO_POINTER(socket->inode), socket_name(socket));
}

static char *describe_stream(uint32_t pid, const struct live_handle *handle, GHashTable *names)
{
    g_autofree char *target = NULL;
    uint32_t inode = socket_inode(pid, handle->number, &target);
    const char *name = g_hash_table_lookup(names, GUINT_TO_POINTER(inode));
    /* The entry's kind says "tcp" already. */
    const char *address = name ? strchr(name, ' ') + 1 : inode || !target ? "with no known address" : target;
    return g_strdup_printf("%s%s, fd %d%s%s",
                           handle->is_listening                            ? "server listening on "
                           : inode && !g_str_has_prefix(address, "socket") ? "socket "
                                                                           : "",
                           address, handle->number,
                           handle->requests & STREAM_IS_CONNECTING ? ", connecting" : "",
                           handle->requests & STREAM_IS_WRITING ? ", with writes that are not sent yet" : "");
}

static char *describe(uint32_t pid, const struct live_handle *handle, GHashTable *names)
{
    char path[256] = "";
    switch (handle->type) {
    case TYPE_TIMER:
        return g_strdup(handle->is_nodes ? "setTimeout or setInterval" : "a timer of native code");
    case TYPE_IDLE:
        return g_strdup("setImmediate, or an addon's idle handle");
    case TYPE_ASYNC:
        return g_strdup(handle->is_nodes ? "a MessagePort that has a listener"
                                         : "a running Worker, or an addon's thread");
    case TYPE_PROCESS:
        return g_strdup_printf("child process %d", handle->number);
    case TYPE_SIGNAL:
        return g_strdup_printf("a handler of signal %d", handle->number);
    case TYPE_FS_EVENT:
        memory_copy((pid_t)pid, handle->path, path, sizeof path - 1);
        return g_strconcat("fs.watch of ", path, NULL);
    case TYPE_FS_POLL:
        return g_strdup("fs.watchFile");
    default:
        return handle->number < 0 ? g_strdup("a handle of native code") : describe_stream(pid, handle, names);
    }
}

static int listeners_first(const void *left, const void *right)
{
    return ((const struct live_handle *)right)->is_listening -
           ((const struct live_handle *)left)->is_listening;
}

static GString *list_handles(uint32_t pid, const GArray *handles)
{
    guint counts[TYPE_LIMIT] = {}, families = 0;
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < handles->len; i++) {
        struct live_handle *handle = &g_array_index(handles, struct live_handle, i);
        if (handle->type >= TYPE_LIMIT || counts[handle->type]++ >= MOST_NAMED)
            continue;
        g_ptr_array_add(named, handle);
        uint32_t inode = families_of(handle->type) ? socket_inode(pid, handle->number, NULL) : 0;
        if (inode) {
            g_hash_table_insert(names, GUINT_TO_POINTER(inode), NULL);
            families |= families_of(handle->type);
        }
    }
    if (families)
        sockets_list(pid, families, name_socket, names);

    GString *list = g_string_new(NULL);
    for (guint i = 0; i < named->len; i++) {
        g_autofree char *detail = describe(pid, named->pdata[i], names);
        add_entry(list, type_name(((const struct live_handle *)named->pdata[i])->type), detail);
    }
    for (int type = 0; type < TYPE_LIMIT; type++) {
        g_autofree char *detail =
            counts[type] > MOST_NAMED ? g_strdup_printf("%u more", counts[type] - MOST_NAMED) : NULL;
        if (detail)
            add_entry(list, type_name(type), detail);
    }
    return list;
}

/* Whether the last list still holds, as far as can be said without reading the handles. */
static bool seems_told(const struct handle_loop *state)
{
    return state->told && !state->is_outdated &&
           memcmp(state->requests, state->told_requests, sizeof state->requests) == 0;
}

static bool is_told(const struct handle_loop *state, const GArray *handles)
{
    return seems_told(state) && state->told->len == handles->len &&
           (!handles->len ||
            memcmp(state->told->data, handles->data, handles->len * sizeof(struct live_handle)) == 0);
}

static void release(struct observed_loop *loop)
{
    g_clear_pointer(&((struct handle_loop *)loop)->told, g_array_unref);
}

static void tell(struct handle_loop *state, const GString *list, uint64_t time_ns)
{
    state->loop.result = (struct event){.time_ns = time_ns,
                                        .data = g_memdup2(list->str, list->len),
                                        .size = list->len,
                                        .type = EVENT_HANDLES};
}

static void look(struct observed_loop *loop)
{
    struct handle_loop *state = (struct handle_loop *)loop;
    struct loop_place place = {loop->pid, loop->loop_address};
    uint64_t now_ns = monotonic_ns();
    int64_t count = loop_count_handles(&place);
    g_autoptr(GArray) handles = loop_live_handles(&place);
    if (!handles)
        handles = loop_live_handles(&place);
    if (!handles)
        return;
    state->count = count;
    state->listed_ns = now_ns;
    g_array_sort(handles, listeners_first);
    if (is_told(state, handles))
        return;
    g_autoptr(GString) list = list_handles(loop->pid, handles);
    /* A process that died meanwhile has lost its descriptors, and with them the names. */
    if (loop_count_handles(&place) < 0)
        return;
    for (int kind = 0; kind < EVENT_KIND_LIMIT; kind++) {
        g_autofree char *detail =
            state->requests[kind]
                ? g_strdup_printf("%u %s on the thread pool", state->requests[kind], callback_kind_name(kind))
                : NULL;
        if (detail)
            add_entry(list, "request", detail);
    }
    release(loop);
    state->told = g_steal_pointer(&handles);
    memcpy(state->told_requests, state->requests, sizeof state->requests);
    state->is_outdated = false;
    state->told_ns = now_ns;
    tell(state, list, now_ns);
}

/*
 * A loop with thousands of handles uses up the share of a core. One that has come to rest is still worth a
 * look, since that list will hold; for any other, a stale list gives way to libuv's count.
 */
static bool looks_on_credit(const struct observer *observer, struct handle_loop *state,
                            const struct model_thread *thread, uint64_t now_ns)
{
    if (observer->credit_ns > -MOST_DEBT_NS && !thread->busy_since_ns &&
        time_since(thread->last_event_ns, now_ns) >= QUIET_NS)
        return true;
    int64_t count = loop_count_handles(&(struct loop_place){state->loop.pid, state->loop.loop_address});
    if (count >= 0 && ABS(count - state->count) > state->count / 2) {
        g_autoptr(GString) list = g_string_new(NULL);
        g_autofree char *detail = g_strdup_printf("%" PRId64 " handles, changing too fast to list", count);
        add_entry(list, "unknown", detail);
        tell(state, list, now_ns);
        state->count = count;
        state->is_outdated = true;
    }
    return false;
}

static void count_requests(struct handle_loop *state, const struct model_thread *thread)
{
    memset(state->requests, 0, sizeof state->requests);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, thread->process->works);
    for (const struct span *request; g_hash_table_iter_next(&iterator, NULL, (void **)&request);)
        state->requests[request->kind % EVENT_KIND_LIMIT] += request->tid == thread->tid;
}

/* A loop at work whose list has long been the same is looked at less often, for as long as the counts agree.
 */
static bool is_steady(const struct handle_loop *state, const struct model_thread *thread, uint64_t now_ns)
{
    uint64_t period_ns = MIN((state->listed_ns - state->told_ns) / 8, LONGEST_BUSY_PERIOD_NS);
    return thread->busy_since_ns && now_ns < state->listed_ns + period_ns && seems_told(state) &&
           loop_count_handles(&(struct loop_place){state->loop.pid, state->loop.loop_address}) ==
               state->count;
}

static bool visit(struct observer *observer, struct observed_loop *loop, const struct model_thread *thread,
                  uint64_t now_ns)
{
    struct handle_loop *state = (struct handle_loop *)loop;
    /* A callback that is still running may yet open or close something. */
    bool may_have_changed = thread->last_event_ns != state->last_event_ns || thread->busy_since_ns;
    uint64_t period_ns = PERIOD_NS + g_hash_table_size(thread->process->works) * 20 * NS_PER_US;
    bool is_due = may_have_changed && now_ns >= state->last_look_ns + period_ns;
    if (!loop->loop_address || thread->open[0].phase == PHASE_EXIT || !(is_due || observer->is_stopping))
        return false;
    state->last_look_ns = now_ns;
    if (!observer->can_look && !looks_on_credit(observer, state, thread, now_ns))
        return false;
    count_requests(state, thread);
    if (!observer->is_stopping && is_steady(state, thread, now_ns))
        return false;
    state->last_event_ns = thread->last_event_ns;
    return true;
}

void handle_observer_add(struct recorder *recorder)
{
    static const struct observer_kind kind = {.loop_size = sizeof(struct handle_loop),
                                              .visit = visit,
                                              .look = look,
                                              .release = release,
                                              .core_share = 0.003};
    observer_add(recorder, &kind, 0);
}
