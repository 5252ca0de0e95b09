/*
 * uv_run and its phases. A phase ends where the next begins, so each costs at most one clock reading.
 * Idle, prepare and poll take the last event's: only a few instructions of libuv's lie between.
 * Idle is marked only when its queue holds something. So are pending and close, which are inlined in uv_run.
 */
#include "preload/hooks.h"
#include "preload/slow_ring.h"

static inline void mark_pending_if_due(void)
{
    if (queue_is_filled(loop_state.loop + LOOP_PENDING_QUEUE))
        emit(EVENT_PHASE, PHASE_PENDING, 0, 0);
}

HOOK(hook_run)
{
    word loop = first;
    struct loop_state outer = loop_state;
    uint8_t flags = run_flags(loop, (int)second);
    int32_t epoll_fd = PEEK(int32_t, loop + LOOP_BACKEND_FD);
    emit(EVENT_RUN, flags, epoll_fd, loop);

    bool is_js_thread = ring_writer.ring_class != RING_HELPER;
    if (!loop_state.own_loop && !(is_js_thread && flags & RUN_HELPER_LOOP)) {
        loop_state.own_loop = loop;
        if (ring_writer.ring) {
            ring_writer.ring->epoll_fd = epoll_fd;
            ring_writer.ring->run_flags = flags;
            ring_writer.ring->loop = loop;
        }
    }
    loop_state.loop = loop;
    loop_state.in_native_immediate = false;
    word result = CALL_ORIGINAL();
    loop_state.loop = outer.loop;
    loop_state.in_native_immediate = outer.in_native_immediate;
    emit_end(EVENT_RUN);
    return result;
}

HOOK(hook_loop_close)
{
    word result = CALL_ORIGINAL();
    if ((int)result == 0 && first == loop_state.own_loop && ring_writer.ring_class != RING_MAIN) {
        emit(EVENT_THREAD_END, 0, 0, 0);
        ring_release(&ring_writer);
        loop_state = (struct loop_state){};
    }
    return result;
}

HOOK(hook_timers)
{
    emit(EVENT_PHASE, PHASE_TIMERS, 0, next_timer_deadline(loop_state.loop));
    word result = CALL_ORIGINAL();
    if (!PEEK(uint32_t, loop_state.loop + LOOP_STOP_FLAG))
        mark_pending_if_due();
    return result;
}

static inline void mark_at_once(enum phase phase, bool has_handles)
{
    ring_write(&ring_writer, ring_writer.last_tick, EVENT_PHASE, phase, has_handles, 0, NULL, 0);
}

HOOK(hook_idle)
{
    if (queue_is_filled(loop_state.loop + LOOP_IDLE_HANDLES))
        mark_at_once(PHASE_IDLE, true);
    return CALL_ORIGINAL();
}

HOOK(hook_prepare)
{
    mark_at_once(PHASE_PREPARE, queue_is_filled(loop_state.loop + LOOP_PREPARE_HANDLES));
    return CALL_ORIGINAL();
}

HOOK(hook_poll)
{
    word loop = loop_state.loop;
    bool is_own = loop == loop_state.own_loop;
    uint64_t tick = ring_writer.last_tick;
    ring_write(&ring_writer, tick, EVENT_POLL, poll_flags(loop), (int32_t)second,
               is_own ? ++loop_state.polls : 0, NULL, 0);
    if (is_own)
        slow_ring_at_poll(tick, loop_state.polls);
    word result = CALL_ORIGINAL();
    mark_pending_if_due();
    return result;
}

HOOK(hook_check)
{
    emit(EVENT_PHASE, PHASE_CHECK, 0, 0);
    word result = CALL_ORIGINAL();
    end_native_immediate();
    if (PEEK(uint64_t, loop_state.loop + LOOP_CLOSING_HANDLES))
        emit(EVENT_PHASE, PHASE_CLOSE, 0, 0);
    return result;
}

HOOK(hook_epoll_wait)
{
    int32_t timeout_ms = (int32_t)fourth;
    /* A look that cannot block is work, not idle time; libuv counts it the same way. */
    if (timeout_ms == 0)
        return CALL_ORIGINAL();
    uint64_t start = ticks_now();
    ring_write(&ring_writer, start, EVENT_WAIT, 0, timeout_ms, 0, NULL, 0);
    word result = CALL_ORIGINAL();
    uint64_t end = ticks_now();
    if (loop_state.loop == loop_state.own_loop)
        slow_ring_after_wait(end - start);
    ring_write(&ring_writer, end, EVENT_END, EVENT_WAIT, (int32_t)result, 0, NULL, 0);
    return result;
}
