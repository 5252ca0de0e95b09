/* A libuv loop's handles, read from outside while it runs. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct loop_place {
    uint32_t pid;
    uint64_t address;
};

/* It has no padding, so that lists of them can be compared as bytes. */
struct live_handle {
    uint64_t address;
    uint64_t path;    /* the address of a watched file's name */
    int32_t number;   /* a descriptor, a child's pid, or a signal; else -1 */
    uint8_t type;     /* enum uv_handle_code */
    uint8_t is_nodes; /* of a timer, the one that runs JS timers; of an async handle, a message port */
    uint8_t is_listening;
    uint8_t requests; /* enum stream_request */
};

enum stream_request {
    STREAM_IS_CONNECTING = 1,
    STREAM_IS_WRITING = 2,
};

/* Those that keep it alive, as struct live_handle. NULL if it cannot be read, or changed meanwhile. */
GArray *loop_live_handles(const struct loop_place *loop);

/* How many there are by libuv's own count, which is quick to read; -1 if it cannot be. */
int64_t loop_count_handles(const struct loop_place *loop);

/* False if the loop is known to have stopped watching this descriptor. */
bool loop_may_watch(const struct loop_place *loop, int fd);

struct loop_wakers {
    uint64_t next_timer_ns; /* 0 if there is none */
    bool has_message;
};

bool loop_read_wakers(const struct loop_place *loop, struct loop_wakers *wakers);
