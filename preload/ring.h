/* Writes events to the calling thread's ring. */
#pragma once

#include <time.h>

#include "preload/cpu.h"
#include "preload/event.h"
#include "preload/inlined.h"
#include "preload/shim.h"

struct ring_writer {
    uint32_t *next, *end; /* the free words of the block */
    uint32_t *quick_end;  /* up to here an event without data needs no call; NULL if the clock needs one */
    struct block *block;
    uint64_t last_tick;
    uint32_t fill;
    enum ring_class ring_class; /* decides the size of the ring that the first event claims */
    struct ring *ring;
    /* Copies of what `ring` says: the shim follows no number that another process could have changed. */
    struct block *blocks;
    uint32_t block_count;
    uint64_t head;
    bool is_homeless;
};

extern thread_local struct ring_writer ring_writer __attribute__((visibility("hidden")));

/* Moves on to a new block, claiming a ring first if need be. False if the event must be dropped. */
bool ring_advance(struct ring_writer *writer, uint64_t tick);

/* Lets another thread have the ring; what it holds stays readable. */
void ring_release(struct ring_writer *writer);

static inline struct block *ring_block(const struct ring_writer *writer, uint64_t number)
{
    return writer->blocks + (number - 1) % writer->block_count;
}

static inline uint64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline uint64_t ticks_now(void)
{
    return __builtin_expect(shim.uses_tsc, 1) ? cpu_ticks() : monotonic_now();
}

struct clock_pair clocks_now(void);

/* The block must have room. */
INLINED void ring_put(struct ring_writer *writer, uint64_t tick, enum event_type type, uint32_t kind,
                      int32_t value, uint64_t id, const void *data, uint32_t size)
{
    uint32_t *start = writer->next, *at = start + 1;
    uint64_t delta = tick - writer->last_tick;
    if (__builtin_expect(delta >= DELTA_FOLLOWS, 0)) {
        memcpy(at, &delta, sizeof delta);
        at += 2;
        delta = DELTA_FOLLOWS;
    }
    *start = event_code(type, kind, value, id, size) | (uint32_t)delta << WORD_DELTA_SHIFT;
    if (__builtin_expect(value != 0, 1))
        *at++ = value;
    if (id) {
        memcpy(at, &id, sizeof id);
        at += 2;
    }
    if (size) {
        *at++ = size;
        memcpy(at, data, size);
        at += (size + 3) / 4;
    }
    writer->next = at;
    writer->last_tick = tick;
    writer->fill += (1U << FILL_EVENTS_SHIFT) + (uint32_t)(at - start);
    /* Release: a reader that sees the new fill sees the words. */
    atomic_store_explicit(&writer->block->fill, writer->fill, memory_order_release);
}

/* `size` is at most EVENT_MAX_RING_DATA. */
INLINED void ring_write(struct ring_writer *writer, uint64_t tick, enum event_type type, uint32_t kind,
                        int32_t value, uint64_t id, const void *data, uint32_t size)
{
    if (__builtin_expect(writer->end - writer->next >= EVENT_MAX_FIXED_WORDS + (size + 3) / 4, 1) ||
        ring_advance(writer, tick))
        ring_put(writer, tick, type, kind, value, id, data, size);
}

void emit_data(enum event_type type, uint32_t kind, int32_t value, uint64_t id, const void *data,
               uint32_t size);

/* A server's own work evicts the hooks between requests, so every cache line in them counts. */
__attribute__((cold)) void emit_slowly(enum event_type type, uint32_t kind, int32_t value, uint64_t id);

INLINED void emit(enum event_type type, uint32_t kind, int32_t value, uint64_t id)
{
    if (ring_writer.next < ring_writer.quick_end)
        ring_put(&ring_writer, cpu_ticks(), type, kind, value, id, NULL, 0);
    else
        emit_slowly(type, kind, value, id);
}

INLINED void emit_end(enum event_type opened_by)
{
    emit(EVENT_END, opened_by, 0, 0);
}
