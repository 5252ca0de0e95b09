/* Callbacks from libuv, and the tick and microtask drains that end them. */
#include "preload/hooks.h"
#include "preload/js/calls.h"
#include "preload/pool_watch.h"

static hook_function deliver_work;

/* The callbacks of a loop that runs inside JS, as that of spawnSync does, leave that JS running. */
static inline void between_callbacks(void)
{
    if (__builtin_expect(js_thread != NULL, 0) && !loop_state.open_callbacks &&
        loop_state.loop == loop_state.own_loop)
        calls_reset(js_thread);
}

INLINED void begin_callback(struct callback_facts facts)
{
    between_callbacks();
    loop_state.open_callbacks++;
    emit(EVENT_CALLBACK, facts.kind, facts.fd, facts.id);
}

/* A hook ends by jumping to one of these two, which hand its result on. */
static PER_REQUEST __attribute__((noinline)) word end_drain(word result)
{
    emit_end(EVENT_DRAIN);
    return result;
}

static PER_REQUEST __attribute__((noinline)) word end_callback(word result)
{
    loop_state.open_callbacks--;
    between_callbacks();
    emit_end(EVENT_CALLBACK);
    return result;
}

#define CALLBACK_HOOK(name, role)                                                                            \
    HOOK(name)                                                                                               \
    {                                                                                                        \
        struct callback_facts facts = callback_facts(&shim.landmarks, role, first);                          \
        if (facts.kind == CALLBACK_NONE)                                                                     \
            return CALL_ORIGINAL();                                                                          \
        end_native_immediate();                                                                              \
        begin_callback(facts);                                                                               \
        if ((role) == SITE_HANDLE_CALLBACK && facts.kind == CALLBACK_MESSAGE)                                \
            loop_state.port_stage = BEFORE_FIRST_MESSAGE;                                                    \
        word result = CALL_ORIGINAL();                                                                       \
        if ((role) == SITE_HANDLE_CALLBACK)                                                                  \
            loop_state.port_stage = NOT_IN_PORT;                                                             \
        return end_callback(result);                                                                         \
    }

CALLBACK_HOOK(hook_handle_callback, SITE_HANDLE_CALLBACK)
CALLBACK_HOOK(hook_watcher_callback, SITE_WATCHER_CALLBACK)
CALLBACK_HOOK(hook_close_callback, SITE_CLOSE_CALLBACK)
CALLBACK_HOOK(hook_read_callback, SITE_READ_CALLBACK)
CALLBACK_HOOK(hook_udp_read_callback, SITE_UDP_READ_CALLBACK)
CALLBACK_HOOK(hook_accept_callback, SITE_ACCEPT_CALLBACK)
CALLBACK_HOOK(hook_request_callback, SITE_WRITE_CALLBACK)
CALLBACK_HOOK(hook_fs_watch_callback, SITE_FS_WATCH_CALLBACK)
CALLBACK_HOOK(deliver_work, SITE_WORK_DONE)

HOOK(hook_work_done)
{
    if (work_was_cancelled(first))
        pool_watch_finished();
    return deliver_work(first, second, third, fourth, fifth, original);
}

word hook_immediates(word first, word second, word third, word fourth, word fifth,
                     make_callback_function *original, double async_id, double trigger_id)
{
    end_native_immediate();
    begin_callback(callback_facts(&shim.landmarks, SITE_IMMEDIATES, 0));
    return end_callback(original(first, second, third, fourth, fifth, async_id, trigger_id));
}

/* Inside the loop, only native immediates and their ticks run with no callback open. */
static inline void notice_native_immediate(void)
{
    if (__builtin_expect(!loop_state.open_callbacks, 0) && loop_state.loop) {
        begin_callback(facts_of(CALLBACK_NATIVE_IMMEDIATE, -1, 0));
        loop_state.in_native_immediate = true;
    }
}

HOOK(hook_native_immediate)
{
    notice_native_immediate();
    return CALL_ORIGINAL();
}

HOOK(hook_message)
{
    if (loop_state.port_stage == NOT_IN_PORT)
        return CALL_ORIGINAL();
    /* One callback from libuv empties a port. Each message is shown as its own, or a flood would look like
     * one. */
    if (loop_state.port_stage == BETWEEN_MESSAGES) {
        end_callback(0);
        begin_callback(facts_of(CALLBACK_MESSAGE, -1, 0));
    }
    loop_state.port_stage = NOT_IN_PORT;
    word result = CALL_ORIGINAL();
    loop_state.port_stage = BETWEEN_MESSAGES;
    return result;
}

INLINED void begin_drain(enum drain_kind kind)
{
    notice_native_immediate();
    emit(EVENT_DRAIN, kind, 0, 0);
}

HOOK(hook_drain_ticks)
{
    begin_drain(DRAIN_TICKS);
    return end_drain(CALL_ORIGINAL());
}

HOOK(hook_drain_microtasks)
{
    /* Node makes this call after every callback. V8's queue keeps its length right after its vtable. */
    if (__builtin_expect(PEEK(intptr_t, first + sizeof(void *)) == 0, 1))
        return CALL_ORIGINAL();
    begin_drain(DRAIN_MICROTASKS);
    return end_drain(CALL_ORIGINAL());
}
