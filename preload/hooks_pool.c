/* Thread-pool requests, up to their delivery, which is a callback. */
#include <errno.h>

#include "preload/hooks.h"
#include "preload/pool_watch.h"

static void submitted(uint8_t kind, word work)
{
    emit(EVENT_WORK_SUBMIT, kind, 0, work);
    pool_watch_submitted(kind, work);
}

HOOK(hook_work_submit)
{
    word work = second, done = fifth;
    submitted(work_kind(&shim.landmarks, work, done), work);
    return CALL_ORIGINAL();
}

HOOK(hook_queue_work)
{
    word request = second, run = third;
    /* libuv refuses a request with nothing to run. */
    if (run)
        submitted(queued_work_kind(&shim.landmarks, request, run), request + QUEUED_WORK);
    return CALL_ORIGINAL();
}

HOOK(hook_work_run)
{
    word work = first;
    uint8_t kind = work_kind(&shim.landmarks, work, PEEK(uint64_t, work + WORK_DONE));
    ring_writer.ring_class = RING_POOL;
    emit(EVENT_WORK_START, kind, 0, work);
    word result = CALL_ORIGINAL();
    /* Where such a job keeps its error is Node's secret, but libuv clears errno before each of its calls. */
    bool found_no_file = (kind == CALLBACK_READ_FILE || kind == CALLBACK_WRITE_FILE) && errno == ENOENT;
    emit(EVENT_WORK_FINISH, kind, found_no_file ? -ENOENT : work_error(kind, work), work);
    pool_watch_finished();
    return result;
}
