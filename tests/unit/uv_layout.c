/* Our offsets against libuv's own header. */
#include "preload/uv_layout.h"

#include <uv.h>

#include "cli/model/span.h"
#include "tests/unit/unit.h"

#define ASSERT_AT(constant, type, field) assert_int_equal(constant, offsetof(type, field))

static void loop_fields(void **)
{
    ASSERT_AT(LOOP_ACTIVE_HANDLES, uv_loop_t, active_handles);
    ASSERT_AT(LOOP_ACTIVE_REQUESTS, uv_loop_t, active_reqs);
    ASSERT_AT(LOOP_INTERNAL_FIELDS, uv_loop_t, internal_fields);
    ASSERT_AT(LOOP_STOP_FLAG, uv_loop_t, stop_flag);
    ASSERT_AT(LOOP_BACKEND_FD, uv_loop_t, backend_fd);
    ASSERT_AT(LOOP_PENDING_QUEUE, uv_loop_t, pending_queue);
    ASSERT_AT(LOOP_HANDLES, uv_loop_t, handle_queue);
    ASSERT_AT(LOOP_ASYNC_HANDLES, uv_loop_t, async_handles);
    ASSERT_AT(LOOP_POOL_ASYNC, uv_loop_t, wq_async);
    ASSERT_AT(LOOP_CLOSING_HANDLES, uv_loop_t, closing_handles);
    ASSERT_AT(LOOP_PREPARE_HANDLES, uv_loop_t, prepare_handles);
    ASSERT_AT(LOOP_CHECK_HANDLES, uv_loop_t, check_handles);
    ASSERT_AT(LOOP_IDLE_HANDLES, uv_loop_t, idle_handles);
    ASSERT_AT(LOOP_TIMER_HEAP, uv_loop_t, timer_heap);
    ASSERT_AT(LOOP_TIME, uv_loop_t, time);
    ASSERT_AT(LOOP_WATCHERS, uv_loop_t, watchers);
    ASSERT_AT(LOOP_WATCHER_COUNT, uv_loop_t, nwatchers);
    ASSERT_AT(LOOP_CHILD_WATCHER, uv_loop_t, child_watcher);
}

static void handle_fields(void **)
{
    ASSERT_AT(HANDLE_LOOP, uv_handle_t, loop);
    ASSERT_AT(HANDLE_TYPE, uv_handle_t, type);
    ASSERT_AT(HANDLE_LINKS, uv_handle_t, handle_queue);
    ASSERT_AT(HANDLE_FLAGS, uv_handle_t, flags);
    ASSERT_AT(ASYNC_LINKS, uv_async_t, queue);
    ASSERT_AT(ASYNC_PENDING, uv_async_t, pending);
    ASSERT_AT(FS_EVENT_PATH, uv_fs_event_t, path);
    ASSERT_AT(STREAM_UNSENT, uv_stream_t, write_queue_size);
    ASSERT_AT(STREAM_UNSENT, uv_udp_t, send_queue_size);
    ASSERT_AT(STREAM_CONNECT_REQUEST, uv_stream_t, connect_req);
    assert_int_equal(TYPE_FS_POLL, UV_FS_POLL);
    ASSERT_AT(HANDLE_CLOSE_CB, uv_handle_t, close_cb);
    ASSERT_AT(HANDLE_OWN_CB, uv_timer_t, timer_cb);
    ASSERT_AT(HANDLE_OWN_CB, uv_async_t, async_cb);
    ASSERT_AT(HANDLE_OWN_CB, uv_signal_t, signal_cb);
    ASSERT_AT(HANDLE_OWN_CB, uv_process_t, exit_cb);
    ASSERT_AT(HANDLE_OWN_CB, uv_poll_t, poll_cb);
    ASSERT_AT(HANDLE_OWN_CB, uv_check_t, check_cb);
    ASSERT_AT(TIMER_DEADLINE, uv_timer_t, timeout);
    assert_int_equal(TIMER_HEAP_NODE, TIMER_DEADLINE - 3 * sizeof(void *));
    ASSERT_AT(SIGNAL_NUMBER, uv_signal_t, signum);
    ASSERT_AT(PROCESS_PID, uv_process_t, pid);
    ASSERT_AT(POLL_HANDLE_FD, uv_poll_t, io_watcher.fd);
    ASSERT_AT(FS_EVENT_CB, uv_fs_event_t, cb);
    ASSERT_AT(STREAM_READ_CB, uv_stream_t, read_cb);
    ASSERT_AT(STREAM_FD, uv_stream_t, io_watcher.fd);
    ASSERT_AT(STREAM_CONNECTION_CB, uv_stream_t, connection_cb);
    ASSERT_AT(UDP_RECV_CB, uv_udp_t, recv_cb);
    ASSERT_AT(UDP_FD, uv_udp_t, io_watcher.fd);
}

static void request_fields(void **)
{
    ASSERT_AT(REQUEST_TYPE, uv_req_t, type);
    ASSERT_AT(WRITE_CB, uv_write_t, cb);
    ASSERT_AT(WRITE_CB, uv_connect_t, cb);
    ASSERT_AT(WRITE_HANDLE, uv_write_t, handle);
    ASSERT_AT(CONNECT_HANDLE, uv_connect_t, handle);
    ASSERT_AT(SHUTDOWN_CB, uv_shutdown_t, cb);
    ASSERT_AT(SHUTDOWN_CB, uv_udp_send_t, cb);
    ASSERT_AT(SHUTDOWN_HANDLE, uv_shutdown_t, handle);
    ASSERT_AT(SHUTDOWN_HANDLE, uv_udp_send_t, handle);
    ASSERT_AT(FS_TYPE, uv_fs_t, fs_type);
    ASSERT_AT(FS_CB, uv_fs_t, cb);
    ASSERT_AT(FS_RESULT, uv_fs_t, result);
    ASSERT_AT(FS_WORK, uv_fs_t, work_req);
    ASSERT_AT(QUEUED_WORK_CB, uv_work_t, work_cb);
    ASSERT_AT(QUEUED_WORK, uv_work_t, work_req);
    assert_int_equal(QUEUED_SIZE, sizeof(uv_work_t));
    assert_true(offsetof(uv_random_t, work_req) >= QUEUED_WORK);
    ASSERT_AT(WORK_RUN, struct uv__work, work);
    ASSERT_AT(WORK_DONE, struct uv__work, done);
}

static void type_codes(void **)
{
    static const int pairs[][2] = {
        {TYPE_ASYNC, UV_ASYNC},
        {TYPE_CHECK, UV_CHECK},
        {TYPE_FS_EVENT, UV_FS_EVENT},
        {TYPE_IDLE, UV_IDLE},
        {TYPE_PIPE, UV_NAMED_PIPE},
        {TYPE_POLL, UV_POLL},
        {TYPE_PREPARE, UV_PREPARE},
        {TYPE_PROCESS, UV_PROCESS},
        {TYPE_TCP, UV_TCP},
        {TYPE_TIMER, UV_TIMER},
        {TYPE_TTY, UV_TTY},
        {TYPE_UDP, UV_UDP},
        {TYPE_SIGNAL, UV_SIGNAL},
        {REQUEST_CONNECT, UV_CONNECT},
        {REQUEST_WRITE, UV_WRITE},
        {REQUEST_SHUTDOWN, UV_SHUTDOWN},
        {REQUEST_UDP_SEND, UV_UDP_SEND},
        {REQUEST_FS, UV_FS},
        {REQUEST_WORK, UV_WORK},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        assert_int_equal(pairs[i][0], pairs[i][1]);
    assert_string_equal(callback_kind_name(CALLBACK_FS + UV_FS_OPEN), "fs.open");
    assert_string_equal(callback_kind_name(CALLBACK_FS + UV_FS_SCANDIR), "fs.scandir");
    assert_string_equal(callback_kind_name(CALLBACK_FS + UV_FS_LUTIME), "fs.lutime");
}

RUN_UNIT_TESTS(cmocka_unit_test(loop_fields), cmocka_unit_test(handle_fields),
               cmocka_unit_test(request_fields), cmocka_unit_test(type_codes))
