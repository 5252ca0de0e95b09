/*
 * The memory that the shim shares with collectors: a header, then one ring for each thread.
 * A ring overwrites its oldest block. Blocks are numbered from 1 and decode alone, so any number of
 * readers can follow it, each with its own cursor, and the writer never waits for them.
 * A JS thread has a second ring, which keeps its stalls for longer: see slow_ring.h.
 */
#pragma once

#include <stdatomic.h>

#include "preload/event.h"
#include "preload/plan.h"

#define ARENA_NAME "uvtrace-arena"               /* of the memfd, and the end of a file's name */
#define ARENA_MAGIC UINT64_C(0x32414e4552415655) /* "UVARENA2"; the digit changes with the layout */

enum {
    BLOCK_SIZE = 4096,
    BLOCK_WORDS = (BLOCK_SIZE - 56) / 4,
    ARENA_MAX_RINGS = 1536, /* libuv's largest pool, and 256 loops */
    EVENT_MAX_RING_DATA = 3968,
};

/*
 * An event is one word, then the parts that the word announces: a 64-bit count of ticks if the delta is
 * DELTA_FOLLOWS, a 32-bit value, a 64-bit id, and a length followed by that many bytes, padded to a word.
 * The low half of the word is the event's code, which the trace file uses too.
 */
enum {
    CODE_KIND_SHIFT = 6,
    CODE_HAS_VALUE = 1 << 13,
    CODE_HAS_ID = 1 << 14,
    CODE_HAS_DATA = 1 << 15,
    WORD_DELTA_SHIFT = 16, /* ticks since the block's previous event, or since its base */
    DELTA_FOLLOWS = 0xffff,
    EVENT_MAX_FIXED_WORDS = 7,
    FILL_EVENTS_SHIFT = 16,
    FILL_WORDS_MASK = (1 << FILL_EVENTS_SHIFT) - 1,
};

static inline uint32_t event_code(uint32_t type, uint32_t kind, int32_t value, uint64_t id, uint32_t size)
{
    return type | kind << CODE_KIND_SHIFT | (value ? CODE_HAS_VALUE : 0) | (id ? CODE_HAS_ID : 0) |
           (size ? CODE_HAS_DATA : 0);
}

static inline uint64_t take_wide(const uint32_t **at)
{
    uint64_t value;
    __builtin_memcpy(&value, *at, sizeof value);
    *at += 2;
    return value;
}

/* Those before any data. */
static inline ptrdiff_t announced_words(uint32_t word)
{
    return 2 * (word >> WORD_DELTA_SHIFT == DELTA_FOLLOWS) + !!(word & CODE_HAS_VALUE) +
           2 * !!(word & CODE_HAS_ID) + !!(word & CODE_HAS_DATA);
}

/*
 * Fills in all of an event but its time and thread, and moves *tick on to it.
 * Returns the word after it, or NULL if the words up to `end` hold no whole event.
 */
static inline const uint32_t *event_decode(const uint32_t *at, const uint32_t *end, uint64_t *tick,
                                           struct event *event)
{
    uint32_t word = *at++, delta = word >> WORD_DELTA_SHIFT;
    if ((end - at < EVENT_MAX_FIXED_WORDS && end - at < announced_words(word)) ||
        word % EVENT_TYPE_LIMIT == 0)
        return NULL;
    *tick += delta == DELTA_FOLLOWS ? take_wide(&at) : delta;
    event->type = word % EVENT_TYPE_LIMIT;
    event->kind = (word >> CODE_KIND_SHIFT) % EVENT_KIND_LIMIT;
    event->value = word & CODE_HAS_VALUE ? (int32_t)*at++ : 0;
    event->id = word & CODE_HAS_ID ? take_wide(&at) : 0;
    event->size = 0;
    event->data = at;
    if (__builtin_expect(!(word & CODE_HAS_DATA), 1))
        return at;
    event->size = *at++;
    event->data = at;
    size_t data_words = ((size_t)event->size + 3) / 4;
    return data_words <= (size_t)(end - at) ? at + data_words : NULL;
}

/* One moment by both clocks. */
struct clock_pair {
    uint64_t tick, ns;
};

/* A loop's running totals, which tell what it did while its events were being overwritten. */
struct loop_progress {
    uint64_t polls, idle_ticks;
};

struct block {
    _Atomic uint64_t number; /* 0 while the writer resets it */
    uint64_t first_event;    /* how many the ring had before this block; the measure of a gap */
    struct clock_pair base;  /* when it was begun, which may be after its first event */
    struct loop_progress progress;
    uint32_t tid;
    _Atomic uint32_t fill; /* events << FILL_EVENTS_SHIFT | words */
    uint32_t words[BLOCK_WORDS];
};

static_assert(sizeof(struct block) == BLOCK_SIZE, "a block is a page");

enum ring_class {
    RING_HELPER,
    RING_MAIN,
    RING_WORKER,
    RING_POOL,
    RING_SLOW /* goes with the ring before it */
};

struct ring {
    _Atomic uint64_t head;        /* the block being written; 0 until the ring is ready */
    uint32_t first_block, blocks; /* its place in the arena, in blocks */
    uint32_t ring_class;
    _Atomic uint32_t owner; /* a thread id; 0 once the ring may be reused */
    /* The owner's loop, for a reader that comes after its EVENT_RUN was overwritten. */
    uint64_t loop;
    int32_t epoll_fd;
    uint32_t run_flags;
};

enum arena_flag {
    ARENA_USES_TSC = 1, /* otherwise a tick is a nanosecond of CLOCK_MONOTONIC */
    ARENA_JS_DETAIL = 2,
    ARENA_CAPTURES_OUTPUT = 4,
    ARENA_IS_SET_UP = 8, /* the shim has done what it could; until then the versions and texts may change */
    ARENA_IS_HOOKED = 16,
    ARENA_HAS_EXITED = 32, /* by exit(), not by a signal */
};

struct arena {
    uint64_t magic;
    _Atomic uint32_t flags;
    uint32_t pid;
    uint32_t node_version, uv_version;
    struct clock_pair start;
    _Atomic uint32_t ring_count, unused;
    _Atomic uint64_t homeless_events; /* from threads for which no ring was left */

    /* For whoever reads a file after its process has gone. */
    _Atomic uint32_t beat_count;
    int32_t exit_status;
    struct heartbeat {
        struct clock_pair time;
        int64_t unix_ns;
    } beats[2]; /* the latest is at beat_count % 2, so that a kill leaves it whole */
    char script[128];

    char problem[PROBLEM_SIZE];     /* what the hooks miss */
    char bad_setting[PROBLEM_SIZE]; /* a variable that could not be obeyed */
    struct ring rings[ARENA_MAX_RINGS];
};

enum {
    ARENA_HEADER_BLOCKS = (sizeof(struct arena) + BLOCK_SIZE - 1) / BLOCK_SIZE
};
