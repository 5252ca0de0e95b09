/* While a loop is stalled, finds which of its sockets have input, and whether a timer or a message is due. */
#include <sys/epoll.h>

#include "cli/base/clock.h"
#include "cli/model/observations.h"
#include "cli/record/observer.h"
#include "cli/record/observers.h"
#include "cli/target/loop_handles.h"
#include "cli/target/process.h"
#include "cli/target/sockets.h"

enum {
    MOST_WAITERS = 32,
    PERIOD_PER_COST = 5,
    MOST_READY = 1 << 16, /* in the whole namespace */
};

static constexpr uint64_t SHORTEST_PERIOD_NS = 15 * NS_PER_MS;
static constexpr uint64_t LONGEST_PERIOD_NS = 5 * NS_PER_S;

struct waiter_loop {
    struct observed_loop loop;
    uint64_t last_look_ns;
    uint64_t stall_ns; /* when the stall of the last look began */
    bool has_never_polled;
};

struct survey {
    const struct waiter_loop *state;
    uint64_t now_ns;
    GHashTable *ready;       /* inode -> struct socket_info */
    GHashTable *backlog_age; /* port -> the ms that its oldest unaccepted connection has waited */
    GArray *waiters;
};

static void note_socket(void *context, const struct socket_info *socket)
{
    struct survey *survey = context;
    void *port = GUINT_TO_POINTER(socket->id.idiag_sport);
    if (!socket->inode && socket->age_ms > GPOINTER_TO_UINT(g_hash_table_lookup(survey->backlog_age, port)))
        g_hash_table_insert(survey->backlog_age, port, GUINT_TO_POINTER(socket->age_ms));
    else if (socket->inode && socket->queued && g_hash_table_size(survey->ready) < MOST_READY)
        g_hash_table_insert(survey->ready, GUINT_TO_POINTER(socket->inode),
                            g_memdup2(socket, sizeof *socket));
}

static void add_if_ready(struct survey *survey, int fd, uint32_t inode)
{
    const struct socket_info *socket = g_hash_table_lookup(survey->ready, GUINT_TO_POINTER(inode));
    if (!socket)
        return;
    uint64_t age_ms = socket->is_listening && socket->family == SOCKETS_TCP
                          ? GPOINTER_TO_UINT(g_hash_table_lookup(survey->backlog_age,
                                                                 GUINT_TO_POINTER(socket->id.idiag_sport)))
                          : socket->age_ms;
    /* What came before the stall was waiting for something else until then. */
    struct waiter waiter = {
        .since_ns = MAX(time_since(age_ms * NS_PER_MS + 1, survey->now_ns), survey->state->stall_ns),
        .fd = fd,
        .kind = socket->is_listening ? WAITER_LISTENER : WAITER_SOCKET,
        /* The kernel counts the peer's FIN as a byte. */
        .queued = socket->queued - socket->has_ended};
    g_autofree char *name = socket_name(socket);
    g_strlcpy(waiter.address, name, sizeof waiter.address);
    g_array_append_val(survey->waiters, waiter);
}

struct polled {
    int fd;
    uint32_t inode;
};

static uint32_t number_after(const char *line, const char *label, int base)
{
    const char *place = strstr(line, label);
    return place ? strtoul(place + strlen(label), NULL, base) : 0;
}

/* The sockets that the loop polls for input, as struct polled; NULL if that cannot be told. */
static GArray *list_polled_sockets(const struct observed_loop *loop)
{
    g_autofree char *name = g_strdup_printf("fdinfo/%d", loop->epoll_fd),
                    *text = process_read(loop->pid, name, NULL);
    uint32_t device = sockets_device();
    if (!text || !device)
        return NULL;
    GArray *sockets = g_array_new(FALSE, FALSE, sizeof(struct polled));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (g_str_has_prefix(line, "tfd:") && number_after(line, " events:", 16) & EPOLLIN &&
            number_after(line, " sdev:", 16) == device)
            g_array_append_vals(
                sockets,
                &(struct polled){(int)number_after(line, "tfd:", 10), number_after(line, " ino:", 16)}, 1);
    return sockets;
}

/* A paused socket waits for the program, not for the loop. It leaves the epoll set only at its next event. */
static void add_polled_sockets(struct survey *survey, const struct observed_loop *loop, const GArray *sockets)
{
    for (guint i = 0; i < sockets->len; i++) {
        const struct polled *socket = &g_array_index(sockets, struct polled, i);
        if (g_hash_table_contains(survey->ready, GUINT_TO_POINTER(socket->inode)) &&
            loop_may_watch(&(struct loop_place){loop->pid, loop->loop_address}, socket->fd))
            add_if_ready(survey, socket->fd, socket->inode);
    }
}

/* Until the first poll, libuv has put nothing in the set; of what is open, only a listener is surely its. */
static bool add_listeners(struct survey *survey, uint32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/fd", pid);
    g_autoptr(GDir) descriptors = g_dir_open(path, 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        int fd = (int)strtol(name, NULL, 10);
        uint32_t inode = socket_inode(pid, fd, NULL);
        const struct socket_info *socket = g_hash_table_lookup(survey->ready, GUINT_TO_POINTER(inode));
        if (socket && socket->is_listening)
            add_if_ready(survey, fd, inode);
    }
    return descriptors != NULL;
}

static int oldest_first(const void *left_waiter, const void *right_waiter)
{
    const struct waiter *left = left_waiter, *right = right_waiter;
    return (left->since_ns > right->since_ns) - (left->since_ns < right->since_ns);
}

static bool survey_sockets(struct survey *survey)
{
    const struct observed_loop *loop = &survey->state->loop;
    g_autoptr(GArray) polled = survey->state->has_never_polled ? NULL : list_polled_sockets(loop);
    /* The kernel takes milliseconds to list its sockets, however few there are. */
    if (polled && !polled->len)
        return true;
    g_autoptr(GHashTable) ready = survey->ready = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) backlog_age = g_hash_table_new(NULL, NULL);
    survey->backlog_age = backlog_age;
    if (!sockets_list(loop->pid, SOCKETS_ALL, note_socket, survey))
        return false;
    if (!g_hash_table_size(ready))
        return true;
    if (survey->state->has_never_polled)
        return loop->tid == loop->pid && add_listeners(survey, loop->pid);
    if (polled)
        add_polled_sockets(survey, loop, polled);
    return polled != NULL;
}

static void look(struct observed_loop *loop)
{
    struct survey survey = {.state = (const struct waiter_loop *)loop,
                            .now_ns = monotonic_ns(),
                            .waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter))};
    struct loop_wakers wakers = {};
    bool saw_memory =
        loop->loop_address && loop_read_wakers(&(struct loop_place){loop->pid, loop->loop_address}, &wakers);
    bool saw_sockets = survey_sockets(&survey);
    guint ready_count = survey.waiters->len;
    g_array_sort(survey.waiters, oldest_first);
    g_array_set_size(survey.waiters, MIN(ready_count, MOST_WAITERS));
    if (wakers.has_message)
        g_array_append_vals(survey.waiters,
                            &(struct waiter){.since_ns = survey.now_ns, .kind = WAITER_MESSAGE}, 1);
    if (wakers.next_timer_ns && wakers.next_timer_ns < survey.now_ns)
        g_array_append_vals(survey.waiters,
                            &(struct waiter){.since_ns = wakers.next_timer_ns, .kind = WAITER_TIMER}, 1);
    loop->result =
        (struct event){.time_ns = survey.now_ns,
                       .id = survey.now_ns,
                       .size = survey.waiters->len * sizeof(struct waiter),
                       .value = (int32_t)ready_count,
                       .type = EVENT_SOCKETS,
                       .kind = (saw_sockets ? LOOK_SAW_SOCKETS : 0) | (saw_memory ? LOOK_SAW_MEMORY : 0)};
    loop->result.data = g_array_free(survey.waiters, FALSE);
}

static bool is_first_look_due(const struct observer *observer, const struct waiter_loop *state,
                              uint64_t late_ns)
{
    /* Where long turns are usual, as at start-up, looks must not use up the credit that a real stall needs.
     */
    bool is_patient = state->has_never_polled || observer->credit_ns < 30 * NS_PER_MS;
    return observer->can_look &&
           late_ns >= (is_patient ? observer->threshold_ns * 3 / 4 : observer->threshold_ns / 4);
}

static bool is_next_look_due(const struct observer *observer, const struct waiter_loop *state,
                             uint64_t now_ns)
{
    uint64_t late_ns = now_ns - state->stall_ns, since_ns = time_since(state->last_look_ns, now_ns);
    if (since_ns < MAX(CLAMP(late_ns / 8, SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS),
                       state->loop.look_cost_ns * PERIOD_PER_COST))
        return observer->is_stopping;
    /* Among thousands of sockets one early look spends all the credit, so a few more are had on debt. */
    return observer->can_look || since_ns >= late_ns * 2 / 3;
}

static bool visit(struct observer *observer, struct observed_loop *loop, const struct model_thread *thread,
                  uint64_t now_ns)
{
    struct waiter_loop *state = (struct waiter_loop *)loop;
    uint64_t late_ns = loop_lateness_ns(thread, now_ns), stall_ns = now_ns - late_ns;
    state->has_never_polled = thread->open[0].phase == PHASE_MAIN;
    if (!(stall_ns == state->stall_ns ? is_next_look_due(observer, state, now_ns)
                                      : is_first_look_due(observer, state, late_ns)))
        return false;
    state->stall_ns = stall_ns;
    state->last_look_ns = now_ns;
    return true;
}

void waiter_observer_add(struct recorder *recorder, uint32_t threshold_ms)
{
    static const struct observer_kind kind = {
        .loop_size = sizeof(struct waiter_loop), .visit = visit, .look = look, .core_share = 0.01};
    observer_add(recorder, &kind, threshold_ms);
}
