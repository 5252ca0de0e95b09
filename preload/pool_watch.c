#include "preload/pool_watch.h"

#include <stdlib.h>
#include <sys/auxv.h>

#include "preload/ring.h"
#include "preload/submit_capture.h"

enum {
    DEFAULT_POOL_SIZE = 4,
    MAX_POOL_SIZE = 1024,
    STACK_PIECES = 2,
    SURELY_OWN_STACK = 1 << 20,
};

static constexpr uint64_t PERIOD_NS = CAPTURE_PERIOD_MS * UINT64_C(1000000);

/* Relaxed throughout: a race costs at most one capture too many or too few. */
static _Atomic int32_t unfinished, pool_size;
static _Atomic uint64_t paid_until_ns[EVENT_KIND_LIMIT];

/* libuv too reads the variable at the first request, so a program may have set it itself. */
static int32_t threads_for(uint8_t kind)
{
    int32_t size = atomic_load_explicit(&pool_size, memory_order_relaxed);
    if (size == 0) {
        const char *digit = secure_getenv("UV_THREADPOOL_SIZE");
        size = digit ? 0 : DEFAULT_POOL_SIZE;
        for (; digit && *digit >= '0' && *digit <= '9' && size < MAX_POOL_SIZE; digit++)
            size = size * 10 + *digit - '0';
        size = size < 1 ? 1 : size > MAX_POOL_SIZE ? MAX_POOL_SIZE : size;
        atomic_store_explicit(&pool_size, size, memory_order_relaxed);
    }
    /* libuv lets name lookups have only half of the threads. */
    return kind == CALLBACK_DNS_LOOKUP || kind == CALLBACK_DNS_REVERSE ? (size + 1) / 2 : size;
}

static bool is_within_rate(uint8_t kind)
{
    _Atomic uint64_t *account = &paid_until_ns[kind % EVENT_KIND_LIMIT];
    uint64_t now = monotonic_now(), paid_until = atomic_load_explicit(account, memory_order_relaxed);
    if (paid_until > now + (CAPTURE_BURST - 1) * PERIOD_NS)
        return false;
    atomic_store_explicit(account, (paid_until > now ? paid_until : now) + PERIOD_NS, memory_order_relaxed);
    return true;
}

/* How much can be read from `sp` up; 0 on a stack that is not the thread's own, such as a coroutine's. */
static uint64_t stack_above(uint64_t sp)
{
    /* The kernel puts its random bytes atop the main stack, and glibc a thread's variables atop the thread's.
     */
    uint64_t end = ring_writer.ring_class == RING_MAIN     ? getauxval(AT_RANDOM)
                   : ring_writer.ring_class == RING_WORKER ? (uint64_t)&ring_writer
                                                           : 0;
    return end - sp < SURELY_OWN_STACK ? end - sp : 0;
}

/* Only bytes are copied: following pointers is for the collector, where a bad one does no harm. */
static __attribute__((noinline)) void capture(uint64_t id)
{
    const struct submit_registers caller = {(uint64_t)__builtin_return_address(0),
                                            (uint64_t)__builtin_dwarf_cfa(),
                                            *(uint64_t *)__builtin_frame_address(0)};
    uint64_t size = stack_above(caller.sp);
    if (size == 0)
        return;
    if (size > STACK_PIECES * EVENT_MAX_RING_DATA)
        size = STACK_PIECES * EVENT_MAX_RING_DATA;
    emit_data(EVENT_SUBMIT_CAPTURE, 0, 0, id, &caller, sizeof caller);
    for (uint32_t done = 0, piece; done < size; done += piece) {
        piece = size - done < EVENT_MAX_RING_DATA ? size - done : EVENT_MAX_RING_DATA;
        emit_data(EVENT_SUBMIT_CAPTURE, done + piece == size ? CAPTURE_LAST_PIECE : 0, sizeof caller + done,
                  id, (const void *)(caller.sp + done), piece);
    }
}

void pool_watch_submitted(uint8_t kind, uint64_t id)
{
    int32_t ahead = atomic_fetch_add_explicit(&unfinished, 1, memory_order_relaxed);
    /* The request that takes the last thread counts: what holds the pool may never have had to queue. */
    if (ahead + 1 < threads_for(kind))
        return;
    /* A stack may hold payload, which must not reach a file. */
    if (!shim.is_on_disk && is_within_rate(kind))
        capture(id);
}

void pool_watch_finished(void)
{
    atomic_fetch_sub_explicit(&unfinished, 1, memory_order_relaxed);
}
