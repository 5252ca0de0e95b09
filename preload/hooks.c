#include "preload/hooks.h"

thread_local struct loop_state loop_state;

hook_function *hook_for(enum site_role role)
{
    static hook_function *const hooks[SITE_ROLE_COUNT] = {
        [SITE_RUN] = hook_run,
        [SITE_LOOP_CLOSE] = hook_loop_close,
        [SITE_WORK_SUBMIT] = hook_work_submit,
        [SITE_QUEUE_WORK] = hook_queue_work,
        [SITE_LOAD_ENVIRONMENT] = hook_load_environment,
        [SITE_MESSAGE] = hook_message,
        [SITE_TIMERS] = hook_timers,
        [SITE_IDLE] = hook_idle,
        [SITE_PREPARE] = hook_prepare,
        [SITE_POLL] = hook_poll,
        [SITE_CHECK] = hook_check,
        [SITE_HANDLE_CALLBACK] = hook_handle_callback,
        [SITE_WATCHER_CALLBACK] = hook_watcher_callback,
        [SITE_CLOSE_CALLBACK] = hook_close_callback,
        [SITE_READ_CALLBACK] = hook_read_callback,
        [SITE_UDP_READ_CALLBACK] = hook_udp_read_callback,
        [SITE_ACCEPT_CALLBACK] = hook_accept_callback,
        [SITE_WRITE_CALLBACK] = hook_request_callback,
        [SITE_SHUTDOWN_CALLBACK] = hook_request_callback,
        [SITE_URING_CALLBACK] = hook_request_callback,
        [SITE_FS_WATCH_CALLBACK] = hook_fs_watch_callback,
        [SITE_WORK_DONE] = hook_work_done,
        [SITE_WORK_RUN] = hook_work_run,
        [SITE_IMMEDIATES] = (hook_function *)(void (*)(void))hook_immediates,
        [SITE_NATIVE_IMMEDIATE] = hook_native_immediate,
        [SITE_DRAIN_TICKS] = hook_drain_ticks,
        [SITE_DRAIN_MICROTASKS] = hook_drain_microtasks,
        [SITE_EPOLL_WAIT] = hook_epoll_wait,
        [SITE_WRITE] = hook_write,
        [SITE_WRITEV] = hook_writev,
        [SITE_DUP] = hook_dup,
    };
    bool is_for_output = role == SITE_WRITE || role == SITE_WRITEV || role == SITE_DUP;
    return role >= SITE_ROLE_COUNT || (is_for_output && !shim.captures_output) ? NULL : hooks[role];
}
