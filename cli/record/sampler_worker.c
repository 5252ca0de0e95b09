#include "cli/record/sampler_worker.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cli/base/clock.h"
#include "cli/record/sampler_placement.h"
#include "cli/record/sampler_thread.h"
#include "cli/target/source_map_folder.h"
#include "preload/submit_capture.h"

enum {
    MAX_WAITING_CAPTURES = 64,
    MAX_WAITING_RESULTS = 1024,
};

/* After so long with nothing to do, symbols and scripts are let go. */
static constexpr uint64_t KEPT_WARM_NS = 60 * NS_PER_S;

struct order {
    enum {
        ORDER_WATCH,
        ORDER_NAME,
        ORDER_FORGET,
        ORDER_FINISH
    } type;
    struct js_thread thread;
    enum sample_reason reason;
    uint64_t interval_ns;
    struct event submit;
    size_t capture_size;
    uint8_t capture[];
};

struct sampler_worker {
    const char *source_maps;
    GThread *thread;
    GAsyncQueue *orders, *results;
    int doorbell;

    /* The thread's own. */
    GPtrArray *samplers; /* struct thread_sampler */
    struct source_map_folder *folder;
    struct sampler_tools tools;
    struct sampler_placement placement;
};

static void add_result(struct sampler_worker *worker, const struct event *event, const char *problem)
{
    if (g_async_queue_length(worker->results) > MAX_WAITING_RESULTS)
        return;
    struct sampler_result *result = g_new(struct sampler_result, 1);
    *result = (struct sampler_result){*event, g_strdup(problem), worker->tools.naming_ns};
    result->event.data = g_memdup2(event->data, event->size);
    g_async_queue_push(worker->results, result);
}

static void add_note(void *context, pid_t pid, const char *text)
{
    struct event event = {.data = text, .size = strlen(text), .pid = pid, .tid = pid, .type = EVENT_NOTE};
    add_result(context, &event, NULL);
}

static void add_sample_as(struct sampler_worker *worker, struct stack_sample *sample, enum event_type type,
                          uint8_t kind)
{
    source_map_folder_apply(worker->folder, sample);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    stack_sample_encode(sample, bytes);
    struct event event = {.time_ns = sample->time_ns,
                          .id = sample->time_ns,
                          .data = bytes->data,
                          .size = bytes->len,
                          .pid = sample->pid,
                          .tid = sample->tid,
                          .type = type,
                          .kind = kind};
    add_result(worker, &event, sample->problem);
}

static void add_sample(void *context, struct stack_sample *sample)
{
    add_sample_as(context, sample, EVENT_SAMPLE, 0);
}

static void name_submit(struct sampler_worker *worker, const struct order *order)
{
    struct submit_registers registers;
    memcpy(&registers, order->capture, sizeof registers);
    struct thread_capture capture = {
        .registers = {.pc = registers.pc,
                      .general = {[REGISTER_SP] = registers.sp, [REGISTER_FP] = registers.fp}},
        .stack = order->capture + sizeof registers,
        .stack_size = order->capture_size - sizeof registers,
        .is_old = true,
    };
    g_autoptr(StackSample) sample = stack_sample_new();
    sample->time_ns = order->submit.time_ns;
    sample->reason = SAMPLE_SUBMIT;
    sample->request = order->submit.id;
    sample->state = THREAD_RUNNING;
    if (sampler_name_frames(&worker->tools, &order->thread, &capture, sample))
        add_sample_as(worker, sample, EVENT_SUBMIT_STACK, order->submit.kind);
}

static void watch(struct sampler_worker *worker, const struct order *order)
{
    struct thread_sampler *sampler = NULL;
    for (guint i = 0; i < worker->samplers->len && !sampler; i++) {
        struct thread_sampler *candidate = worker->samplers->pdata[i];
        sampler = candidate->thread.tid == order->thread.tid ? candidate : NULL;
    }
    if (!sampler && !order->interval_ns)
        return;
    if (!sampler)
        g_ptr_array_add(worker->samplers, sampler = thread_sampler_new(&order->thread));
    sampler->thread = order->thread;
    thread_sampler_set(sampler, order->reason, order->interval_ns);
}

static void warm_up(struct sampler_worker *worker)
{
    if (worker->tools.reader)
        return;
    worker->tools.reader = stack_reader_new(add_note, worker);
    worker->tools.ptrace = ptrace_sampler_new();
    worker->folder = worker->source_maps ? source_map_folder_open(worker->source_maps, NULL) : NULL;
}

static void cool_down(struct sampler_worker *worker)
{
    g_clear_pointer(&worker->tools.reader, stack_reader_free);
    g_clear_pointer(&worker->tools.ptrace, ptrace_sampler_free);
    g_clear_pointer(&worker->folder, source_map_folder_close);
    malloc_trim(0);
}

/* Returns false when told to finish. */
static bool carry_out_orders(struct sampler_worker *worker)
{
    eventfd_read(worker->doorbell, &(eventfd_t){});
    for (void *next; (next = g_async_queue_try_pop(worker->orders));) {
        g_autofree struct order *order = next;
        if (order->type == ORDER_FINISH)
            return false;
        if (order->type != ORDER_FORGET)
            warm_up(worker);
        if (order->type == ORDER_WATCH)
            watch(worker, order);
        else if (order->type == ORDER_NAME)
            name_submit(worker, order);
        else if (worker->tools.reader)
            stack_reader_forget(worker->tools.reader, order->thread.pid);
    }
    return true;
}

static void keep_out_of_the_way(struct sampler_worker *worker)
{
    cpu_set_t busy;
    CPU_ZERO(&busy);
    for (guint i = 0; i < worker->samplers->len; i++) {
        const struct thread_sampler *sampler = worker->samplers->pdata[i];
        int cpu = sampler->perf ? perf_sampler_cpu(sampler->perf) : -1;
        if (cpu >= 0)
            CPU_SET(cpu, &busy);
    }
    sampler_placement_avoid(&worker->placement, &busy);
}

static void wait_for_work(struct sampler_worker *worker)
{
    guint count = worker->samplers->len;
    struct pollfd *fds = g_new(struct pollfd, count + 1);
    uint64_t now = monotonic_ns(), due_ns = now + KEPT_WARM_NS;
    for (guint i = 0; i < count; i++) {
        const struct thread_sampler *sampler = worker->samplers->pdata[i];
        fds[i] = (struct pollfd){sampler->perf ? perf_sampler_fd(sampler->perf) : -1, POLLIN, 0};
        due_ns = MIN(due_ns, MAX(sampler->due_ns, now));
    }
    fds[count] = (struct pollfd){worker->doorbell, POLLIN, 0};
    struct timespec timeout = {(due_ns - now) / NS_PER_S, (due_ns - now) % NS_PER_S};
    if (ppoll(fds, count + 1, &timeout, NULL) == 0 && count == 0)
        cool_down(worker);
    for (guint i = 0; i < count; i++)
        ((struct thread_sampler *)worker->samplers->pdata[i])->is_gone |= (fds[i].revents & POLLHUP) != 0;
    g_free(fds);
}

static void *work(void *context)
{
    struct sampler_worker *worker = context;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (carry_out_orders(worker)) {
        for (guint i = worker->samplers->len; i-- > 0;) {
            struct thread_sampler *sampler = worker->samplers->pdata[i];
            thread_sampler_run(sampler, &worker->tools);
            if (sampler->is_gone)
                g_ptr_array_remove_index_fast(worker->samplers, i);
        }
        keep_out_of_the_way(worker);
        wait_for_work(worker);
    }
    g_ptr_array_set_size(worker->samplers, 0);
    cool_down(worker);
    return NULL;
}

struct sampler_worker *sampler_worker_new(const char *source_maps)
{
    struct sampler_worker *worker = g_new0(struct sampler_worker, 1);
    worker->source_maps = source_maps;
    worker->orders = g_async_queue_new_full(g_free);
    worker->results = g_async_queue_new_full((GDestroyNotify)sampler_result_free);
    worker->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    worker->samplers = g_ptr_array_new_with_free_func((GDestroyNotify)thread_sampler_free);
    worker->tools.deliver = add_sample;
    worker->tools.context = worker;
    return worker;
}

void sampler_worker_free(struct sampler_worker *worker)
{
    sampler_worker_finish(worker);
    g_async_queue_unref(worker->orders);
    g_async_queue_unref(worker->results);
    g_ptr_array_unref(worker->samplers);
    close(worker->doorbell);
    g_free(worker);
}

static void give_order(struct sampler_worker *worker, const struct order *order, const uint8_t *capture)
{
    if (!worker->thread && (order->type == ORDER_WATCH || order->type == ORDER_NAME))
        worker->thread = g_thread_try_new("sampler", work, worker, NULL);
    if (!worker->thread)
        return;
    struct order *copy = g_malloc(sizeof *order + order->capture_size);
    *copy = *order;
    if (capture)
        memcpy(copy->capture, capture, order->capture_size);
    g_async_queue_push(worker->orders, copy);
    eventfd_write(worker->doorbell, 1);
}

void sampler_worker_watch(struct sampler_worker *worker, const struct js_thread *thread,
                          enum sample_reason reason, uint64_t interval_ns)
{
    give_order(worker, &(struct order){ORDER_WATCH, *thread, reason, .interval_ns = interval_ns}, NULL);
}

void sampler_worker_name(struct sampler_worker *worker, const struct js_thread *thread,
                         const struct event *submit, const GByteArray *capture)
{
    if (capture->len > sizeof(struct submit_registers) &&
        g_async_queue_length(worker->orders) < MAX_WAITING_CAPTURES)
        give_order(worker,
                   &(struct order){ORDER_NAME, *thread, .submit = *submit, .capture_size = capture->len},
                   capture->data);
}

void sampler_worker_forget(struct sampler_worker *worker, pid_t pid)
{
    give_order(worker, &(struct order){ORDER_FORGET, .thread.pid = pid}, NULL);
}

void sampler_worker_finish(struct sampler_worker *worker)
{
    give_order(worker, &(struct order){.type = ORDER_FINISH}, NULL);
    if (worker->thread)
        g_thread_join(g_steal_pointer(&worker->thread));
}

struct sampler_result *sampler_worker_take(struct sampler_worker *worker)
{
    return g_async_queue_try_pop(worker->results);
}

void sampler_result_free(struct sampler_result *result)
{
    g_free((void *)result->event.data);
    g_free(result->problem);
    g_free(result);
}
