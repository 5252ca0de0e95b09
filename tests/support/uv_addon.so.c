/* A native addon that uses libuv directly. Each of its callbacks prints its own name once. */
#include <stdio.h>
#include <uv.h>

void *napi_register_module_v1(void *env, void *exports);

static void finish(const char *name, void *handle)
{
    dprintf(1, "%s\n", name);
    if (handle)
        uv_close(handle, NULL);
}

static void on_idle(uv_idle_t *handle)
{
    finish("idle", handle);
}

static void on_prepare(uv_prepare_t *handle)
{
    finish("prepare", handle);
}

static void on_check(uv_check_t *handle)
{
    finish("check", handle);
}

static void on_timer(uv_timer_t *handle)
{
    finish("timer", handle);
}

static void do_work(uv_work_t *)
{
    uv_sleep(1);
}

static void on_work_done(uv_work_t *, int status)
{
    finish(status == 0 ? "work" : "failed", NULL);
}

void *napi_register_module_v1(void *, void *exports)
{
    static uv_idle_t idle;
    static uv_prepare_t prepare;
    static uv_check_t check;
    static uv_timer_t timer;
    static uv_work_t work;
    uv_loop_t *loop = uv_default_loop();
    uv_idle_init(loop, &idle);
    uv_idle_start(&idle, on_idle);
    uv_prepare_init(loop, &prepare);
    uv_prepare_start(&prepare, on_prepare);
    uv_check_init(loop, &check);
    uv_check_start(&check, on_check);
    uv_timer_init(loop, &timer);
    uv_timer_start(&timer, on_timer, 2, 0);
    uv_queue_work(loop, &work, do_work, on_work_done);
    return exports;
}
