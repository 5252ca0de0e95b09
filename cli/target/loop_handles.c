#include "cli/target/loop_handles.h"

#include <string.h>

#include "cli/base/clock.h"
#include "cli/target/memory.h"
#include "preload/uv_layout.h"

enum {
    HANDLE_BYTES = 232, /* as far as any field that is read */
    MOST_HANDLES = 1 << 20,
    FEW_HANDLES = 256,
    LARGEST_WRAPPER = 256,
};

struct handle {
    uint64_t address;
    uint8_t bytes[HANDLE_BYTES];
};

static uint64_t word_at(const struct handle *handle, size_t offset)
{
    uint64_t word;
    memcpy(&word, handle->bytes + offset, sizeof word);
    return word;
}

static uint32_t int_at(const struct handle *handle, size_t offset)
{
    return (uint32_t)word_at(handle, offset);
}

static bool read_word(const struct loop_place *loop, uint64_t address, uint64_t *word)
{
    return memory_copy((pid_t)loop->pid, address, word, sizeof *word) == sizeof *word;
}

/* Follows a list whose links are at this offset in each handle. False unless it came to the end. */
static bool walk(const struct loop_place *loop, size_t head, size_t links, size_t limit,
                 void (*visit)(void *context, const struct handle *handle), void *context)
{
    uint64_t start = loop->address + head, previous = start, next;
    if (!read_word(loop, start, &next))
        return false;
    for (size_t count = 0; next != start; count++) {
        struct handle handle = {.address = next - links};
        if (count == limit ||
            memory_copy((pid_t)loop->pid, handle.address, handle.bytes, HANDLE_BYTES) <
                (ssize_t)(links + 2 * sizeof next) ||
            word_at(&handle, HANDLE_LOOP) != loop->address ||
            word_at(&handle, links + sizeof next) != previous)
            return false;
        visit(context, &handle);
        previous = next;
        next = word_at(&handle, links);
    }
    return true;
}

/* Of Node's async handles, only a MessagePort's lies inside the object that its `data` points to. */
static bool is_message_port(const struct handle *handle)
{
    return int_at(handle, HANDLE_TYPE) == TYPE_ASYNC &&
           handle->address - word_at(handle, 0) < LARGEST_WRAPPER && handle->address != word_at(handle, 0);
}

struct census {
    GArray *handles;
    bool has_seen_timer;
};

static void read_stream(const struct handle *handle, struct live_handle *live)
{
    bool is_udp = live->type == TYPE_UDP;
    live->number = (int32_t)int_at(handle, is_udp ? UDP_FD : STREAM_FD);
    live->is_listening = !is_udp && word_at(handle, STREAM_CONNECTION_CB);
    live->requests = (!is_udp && word_at(handle, STREAM_CONNECT_REQUEST) ? STREAM_IS_CONNECTING : 0) |
                     (word_at(handle, STREAM_UNSENT) ? STREAM_IS_WRITING : 0);
}

static void count_handle(void *context, const struct handle *handle)
{
    struct census *census = context;
    uint32_t flags = int_at(handle, HANDLE_FLAGS);
    struct live_handle live = {.address = handle->address, .number = -1, .type = int_at(handle, HANDLE_TYPE)};
    if (live.type == TYPE_TCP || live.type == TYPE_PIPE || live.type == TYPE_TTY || live.type == TYPE_UDP)
        read_stream(handle, &live);
    else if (live.type == TYPE_PROCESS || live.type == TYPE_SIGNAL || live.type == TYPE_POLL)
        live.number = (int32_t)int_at(handle, live.type == TYPE_POLL ? POLL_HANDLE_FD : PROCESS_PID);
    live.path = live.type == TYPE_FS_EVENT ? word_at(handle, FS_EVENT_PATH) : 0;
    /* Node's first timer runs all JS timers. It is inactive meanwhile, and referenced only while one of them
     * is. */
    bool is_js_timer = live.type == TYPE_TIMER && !census->has_seen_timer;
    census->has_seen_timer |= is_js_timer;
    live.is_nodes = is_js_timer || is_message_port(handle);
    bool holds_loop = flags & HANDLE_IS_REFERENCED && (flags & HANDLE_IS_ACTIVE || is_js_timer);
    if (!(flags & HANDLE_IS_CLOSING) && (holds_loop || live.requests))
        g_array_append_val(census->handles, live);
}

GArray *loop_live_handles(const struct loop_place *loop)
{
    g_autoptr(GArray) handles = g_array_new(FALSE, FALSE, sizeof(struct live_handle));
    return walk(loop, LOOP_HANDLES, HANDLE_LINKS, MOST_HANDLES, count_handle,
                &(struct census){.handles = handles})
               ? g_steal_pointer(&handles)
               : NULL;
}

int64_t loop_count_handles(const struct loop_place *loop)
{
    uint64_t word;
    return read_word(loop, loop->address + LOOP_ACTIVE_HANDLES, &word) ? (int64_t)(uint32_t)word : -1;
}

bool loop_may_watch(const struct loop_place *loop, int fd)
{
    uint64_t watchers, count, watcher;
    return !read_word(loop, loop->address + LOOP_WATCHERS, &watchers) ||
           !read_word(loop, loop->address + LOOP_WATCHER_COUNT, &count) ||
           ((uint32_t)fd < (uint32_t)count &&
            (!read_word(loop, watchers + fd * sizeof watcher, &watcher) || watcher));
}

static void notice_message(void *wakers, const struct handle *handle)
{
    ((struct loop_wakers *)wakers)->has_message |= is_message_port(handle) && int_at(handle, ASYNC_PENDING);
}

bool loop_read_wakers(const struct loop_place *loop, struct loop_wakers *wakers)
{
    *wakers = (struct loop_wakers){};
    uint64_t first_timer, deadline_ms = 0;
    if (!read_word(loop, loop->address + LOOP_TIMER_HEAP, &first_timer) ||
        (first_timer && !read_word(loop, first_timer - TIMER_HEAP_NODE + TIMER_DEADLINE, &deadline_ms)))
        return false;
    wakers->next_timer_ns = MIN(deadline_ms, UINT64_MAX / NS_PER_MS) * NS_PER_MS;
    /* The short list lacks those that are next in line during an async callback, so the long one goes first.
     */
    return walk(loop, LOOP_HANDLES, HANDLE_LINKS, FEW_HANDLES, notice_message, wakers) ||
           walk(loop, LOOP_ASYNC_HANDLES, ASYNC_LINKS, FEW_HANDLES, notice_message, wakers);
}
