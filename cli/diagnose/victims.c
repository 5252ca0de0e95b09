#include "cli/diagnose/victims.h"

#include "cli/base/clock.h"
#include "cli/base/text.h"
#include "cli/model/observations.h"

enum {
    MOST_UNSEEN_PARTIES = 64,
    MOST_PARTIES = 192,
};

/* One socket, or all timers, all messages, or all requests of a kind. */
struct party {
    enum victim_kind kind;
    int32_t key;                    /* a descriptor, or a request's kind */
    uint64_t earliest_ns, since_ns; /* it began to wait between these; since_ns is 0 if it was not seen to */
    uint64_t served_ns;             /* 0 if it was not seen to be */
    uint64_t count;
    bool was_ready;
    uint8_t callback_kind;
    char detail[sizeof((struct victim){}).detail];
};

void victims_release(struct victims *victims)
{
    if (victims->parties)
        g_array_unref(victims->parties);
}

/* NULL if it is new and there are `limit` already. */
static struct party *party_of(struct victims *victims, enum victim_kind kind, int32_t key, guint limit)
{
    if (!victims->parties)
        victims->parties = g_array_new(FALSE, FALSE, sizeof(struct party));
    GArray *parties = victims->parties;
    for (struct party *party = (struct party *)parties->data;
         parties->len && party < (struct party *)parties->data + parties->len; party++)
        if (party->kind == kind && party->key == key)
            return party;
    if (kind == VICTIM_SOCKET && parties->len >= limit)
        return NULL;
    g_array_append_vals(parties, &(struct party){.kind = kind, .key = key, .count = 1}, 1);
    return &g_array_index(parties, struct party, parties->len - 1);
}

static void describe_waiter(struct party *party, const struct waiter *waiter)
{
    int length = (int)strnlen(waiter->address, sizeof waiter->address);
    if (waiter->kind == WAITER_SOCKET && !waiter->queued)
        g_snprintf(party->detail, sizeof party->detail, "the peer's close of %.*s", length, waiter->address);
    else if (waiter->kind == WAITER_LISTENER)
        g_snprintf(party->detail, sizeof party->detail, "%s connection%s to %.*s",
                   text_count(waiter->queued).text, waiter->queued == 1 ? "" : "s", length, waiter->address);
    /* The kernel tells the memory that datagrams take, not their size. */
    else if (waiter->kind == WAITER_SOCKET && strncmp(waiter->address, "udp ", 4) == 0)
        g_snprintf(party->detail, sizeof party->detail, "datagrams on %.*s", length, waiter->address);
    else if (waiter->kind == WAITER_SOCKET)
        g_snprintf(party->detail, sizeof party->detail, "%s on %.*s", text_size(waiter->queued).text, length,
                   waiter->address);
}

void victims_add_look(struct victims *victims, const struct victim_scene *scene, const struct event *look)
{
    uint64_t last_look_ns = MAX(victims->last_look_ns, scene->stretch->start_ns);
    struct waiter waiter;
    for (size_t i = 0; i < MOST_PARTIES && event_item(look, i, &waiter, sizeof waiter); i++) {
        enum victim_kind kind = waiter.kind == WAITER_TIMER     ? VICTIM_TIMER
                                : waiter.kind == WAITER_MESSAGE ? VICTIM_MESSAGE
                                                                : VICTIM_SOCKET;
        struct party *party = party_of(victims, kind, kind == VICTIM_SOCKET ? waiter.fd : 0, MOST_PARTIES);
        if (!party || !waiter.since_ns)
            continue;
        /* Served during the stall, and waiting again. */
        if (party->served_ns && party->served_ns < waiter.since_ns) {
            if (party->since_ns)
                continue;
            party->served_ns = 0;
        }
        if (!party->since_ns) {
            party->since_ns = waiter.since_ns;
            party->earliest_ns = kind == VICTIM_TIMER ? waiter.since_ns : MIN(last_look_ns, waiter.since_ns);
        }
        describe_waiter(party, &waiter);
    }
    victims->last_look_ns = look->id;
    victims->look_flags = look->kind;
    victims->most_ready = MAX(victims->most_ready, (uint32_t)MAX(look->value, 0));
}

static void add_timers(struct victims *victims, const struct victim_scene *scene, const struct span *batch)
{
    const struct stretch *stretch = scene->stretch;
    uint64_t due_ns = batch->deadline_ms * NS_PER_MS,
             held_until_ns = stretch->callback_start_ns + stretch->callback_ns;
    /* When a batch of timers outlasts the next one's time, Node forgets that time, and asks for 1 ms. */
    bool is_overdue = stretch->callback_kind == CALLBACK_TIMER_BATCH &&
                      stretch->callback_ns >= scene->shortest_ns && due_ns + 2 * NS_PER_MS >= held_until_ns &&
                      due_ns <= held_until_ns + NS_PER_MS;
    if (!is_overdue && (due_ns >= scene->end_ns || time_since(due_ns, batch->start_ns) < scene->shortest_ns))
        return;
    struct party *party = party_of(victims, VICTIM_TIMER, 0, 0);
    if (party->served_ns)
        return;
    party->served_ns = batch->start_ns;
    party->was_ready = true;
    if (!is_overdue)
        party->earliest_ns = party->since_ns = due_ns;
    else if (!party->since_ns)
        party->earliest_ns = stretch->callback_start_ns;
}

static void add_request(struct victims *victims, const struct victim_scene *scene, const struct span *span,
                        uint64_t done_ns, uint64_t served_ns)
{
    if (done_ns >= scene->end_ns ||
        time_since(done_ns, served_ns ? served_ns : scene->end_ns) < scene->shortest_ns)
        return;
    struct party *party = party_of(victims, VICTIM_WORK, span->kind, 0);
    if (party->since_ns) {
        party->count++;
        return;
    }
    party->earliest_ns = party->since_ns = done_ns;
    party->served_ns = served_ns;
    g_snprintf(party->detail, sizeof party->detail, "%s, done after %s and then held",
               callback_kind_name(span->kind),
               text_duration(MAX(span->work.queued_ns, 0) + MAX(span->work.ran_ns, 0)).text);
}

void victims_add_abandoned(struct victims *victims, const struct victim_scene *scene,
                           const struct span *request)
{
    if (request->work.queued_ns >= 0 && request->work.ran_ns >= 0)
        add_request(victims, scene, request,
                    request->start_ns + request->work.queued_ns + request->work.ran_ns, 0);
}

static bool reads_a_socket(uint8_t kind)
{
    return kind == CALLBACK_TCP_READ || kind == CALLBACK_UDP_READ || kind == CALLBACK_PIPE_READ ||
           kind == CALLBACK_TTY_READ || kind == CALLBACK_ACCEPT;
}

void victims_add_callback(struct victims *victims, const struct victim_scene *scene,
                          const struct span *callback, bool was_ready)
{
    if (callback->kind == CALLBACK_TIMER_BATCH) {
        add_timers(victims, scene, callback);
    } else if (is_pool_kind(callback->kind) && callback->work.held_ns > 0) {
        add_request(victims, scene, callback, callback->start_ns - callback->work.held_ns,
                    callback->start_ns);
    } else if (reads_a_socket(callback->kind) || callback->kind == CALLBACK_MESSAGE) {
        struct party *party = callback->kind == CALLBACK_MESSAGE
                                  ? party_of(victims, VICTIM_MESSAGE, 0, 0)
                                  : party_of(victims, VICTIM_SOCKET, callback->fd, MOST_UNSEEN_PARTIES);
        if (!party || party->served_ns)
            return;
        party->served_ns = callback->start_ns;
        party->was_ready = was_ready;
        party->callback_kind = callback->kind;
    }
}

/* A look that would have seen it, and did not, shows that it came later. */
static uint64_t earliest_unseen_ns(const struct victims *victims, const struct victim_scene *scene,
                                   const struct party *party)
{
    uint8_t needs = party->kind == VICTIM_MESSAGE ? LOOK_SAW_MEMORY
                    : party->kind == VICTIM_SOCKET && party->callback_kind != CALLBACK_PIPE_READ &&
                            party->callback_kind != CALLBACK_TTY_READ
                        ? LOOK_SAW_SOCKETS
                        : 0;
    return MAX(MAX(party->earliest_ns, scene->stretch->start_ns),
               victims->look_flags & needs ? victims->last_look_ns : 0);
}

/* When the next timer came due during a batch of them, which only the samples tell; 0 if none is known to. */
static uint64_t hidden_due_ns(const struct victim_scene *scene)
{
    const struct stretch *stretch = scene->stretch;
    if (!scene->timer_gap || stretch->callback_kind != CALLBACK_TIMER_BATCH || !stretch->callback_id)
        return 0;
    uint64_t due_ns =
        MAX((stretch->callback_id + scene->timer_gap - 1) * NS_PER_MS, stretch->callback_start_ns);
    return time_since(due_ns, scene->end_ns) >= scene->shortest_ns ? due_ns : 0;
}

static GArray *all_parties(const struct victims *victims, const struct victim_scene *scene)
{
    struct victims copy = {.parties = victims->parties ? g_array_copy(victims->parties) : NULL};
    struct party *timer = party_of(&copy, VICTIM_TIMER, 0, 0);
    uint64_t due_ns = hidden_due_ns(scene);
    if (due_ns && (!timer->since_ns || due_ns < timer->since_ns))
        timer->earliest_ns = timer->since_ns = due_ns;
    return copy.parties;
}

void victims_report(const struct victims *victims, const struct victim_scene *scene, struct finding *finding)
{
    uint32_t sockets = 0;
    g_autoptr(GArray) parties = all_parties(victims, scene);
    for (guint i = 0; i < parties->len; i++) {
        const struct party *party = &g_array_index(parties, struct party, i);
        struct victim victim = {.kind = party->kind, .count = party->count};
        if (party->since_ns) {
            victim.waited_ns =
                time_since(party->since_ns, party->served_ns ? party->served_ns : scene->end_ns);
            bool is_close = (party->since_ns - party->earliest_ns) * 10 <= victim.waited_ns;
            victim.bound = party->served_ns && is_close ? BOUND_NONE : BOUND_AT_LEAST;
        } else if (party->was_ready) {
            uint64_t earliest_ns = earliest_unseen_ns(victims, scene, party);
            victim.waited_ns = time_since(earliest_ns, party->served_ns);
            victim.bound = BOUND_AT_MOST;
            /* Most likely it is the answer to something that the stall itself sent. */
            if (earliest_ns == victims->last_look_ns &&
                victim.waited_ns * 3 < time_since(scene->stretch->start_ns, scene->end_ns))
                continue;
        }
        if (!victim.waited_ns || victim.waited_ns < scene->shortest_ns)
            continue;
        if (*party->detail)
            g_strlcpy(victim.detail, party->detail, sizeof victim.detail);
        else if (party->kind == VICTIM_SOCKET)
            g_snprintf(victim.detail, sizeof victim.detail, "%s on fd %d",
                       callback_kind_name(party->callback_kind), party->key);
        else
            g_strlcpy(victim.detail,
                      party->kind == VICTIM_TIMER ? "a timer" : "a message from another thread",
                      sizeof victim.detail);
        sockets += party->kind == VICTIM_SOCKET;
        finding_add_victim(finding, &victim);
    }
    finding->more_victims += victims->most_ready - MIN(sockets, victims->most_ready);
}
