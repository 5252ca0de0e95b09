/*
 * A hook stands in for a call. It gets the call's first five arguments, then the function that was to be
 * called, and makes a real call to it: no return address is ever replaced. The resolver accepts only
 * callees that may change every scratch register, so plain C is safe here.
 */
#pragma once

#include "preload/facts.h"
#include "preload/ring.h"

typedef uint64_t word;
typedef word hooked_function(word, word, word, word, word);
typedef word hook_function(word, word, word, word, word, hooked_function *);

#define HOOK(name)                                                                                           \
    word name(word first, word second, word third, word fourth, word fifth, hooked_function *original)
#define CALL_ORIGINAL() original(first, second, third, fourth, fifth)

/* What a server runs for every request lies together, to take few pages. */
#define PER_REQUEST __attribute__((hot))

struct loop_state {
    word loop;      /* the one in the innermost uv_run; 0 outside */
    word own_loop;  /* the loop that this thread exists for */
    uint64_t polls; /* of own_loop */
    uint32_t open_callbacks;
    bool in_native_immediate;
    enum {
        NOT_IN_PORT,
        BEFORE_FIRST_MESSAGE,
        BETWEEN_MESSAGES
    } port_stage;
};

extern thread_local struct loop_state loop_state __attribute__((visibility("hidden")));

/* A run of native immediates, with the ticks after it, ends where the next thing begins. */
static inline void end_native_immediate(void)
{
    if (__builtin_expect(loop_state.in_native_immediate, 0)) {
        loop_state.in_native_immediate = false;
        loop_state.open_callbacks--;
        emit_end(EVENT_CALLBACK);
    }
}

/* NULL for a role that this process has no use for. */
hook_function *hook_for(enum site_role role);

hook_function hook_run, hook_loop_close, hook_timers, hook_idle, hook_prepare, hook_poll, hook_check,
    hook_epoll_wait;
hook_function hook_handle_callback, hook_watcher_callback, hook_close_callback, hook_udp_read_callback,
    hook_accept_callback, hook_request_callback, hook_fs_watch_callback, hook_work_done,
    hook_native_immediate, hook_message;
PER_REQUEST hook_function hook_read_callback, hook_drain_ticks, hook_drain_microtasks;
hook_function hook_work_submit, hook_queue_work, hook_work_run;
hook_function hook_load_environment;
hook_function hook_write, hook_writev, hook_dup;

/* node::MakeCallback also takes an async context, in two floating-point registers. */
typedef word make_callback_function(word, word, word, word, word, double, double);
word hook_immediates(word first, word second, word third, word fourth, word fifth,
                     make_callback_function *original, double async_id, double trigger_id);
