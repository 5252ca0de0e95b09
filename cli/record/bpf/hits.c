/* Turns hits into the events that the shim would have written. One hit often ends one span and starts
 * another. */
#include "cli/base/clock.h"
#include "cli/record/bpf/traced.h"

/* uv__io_poll keeps 1,024 epoll events on its stack, so what it calls runs at least this far down. */
static constexpr uint64_t POLL_FRAME_SIZE = 1024 * 12;

static struct event event_of(const struct hit *hit, enum event_type type)
{
    return (struct event){
        .time_ns = hit->time_ns, .id = hit->id, .value = hit->value, .type = type, .kind = hit->kind};
}

static void emit_mark(struct traced *process, const struct traced_thread *thread, enum event_type type,
                      uint8_t kind, uint64_t time_ns)
{
    traced_emit(process, thread, (struct event){.time_ns = time_ns, .type = type, .kind = kind});
}

void hits_tell_wait(struct traced *process, struct traced_thread *thread)
{
    if (thread->wait.type && !thread->has_told_wait)
        traced_emit(process, thread, thread->wait);
    thread->has_told_wait = true;
}

void hits_end_wait(struct traced *process, struct traced_thread *thread, uint64_t idle_ns,
                   uint64_t loop_time_ms, uint64_t now_ns)
{
    uint64_t since_ns = MIN(thread->wait.time_ns, now_ns);
    uint64_t time_ns = since_ns + MIN(idle_ns - thread->idle_before_wait_ns, now_ns - since_ns);
    /* libuv forgets the part of a wait that came before a signal. Its clock still tells when it woke. */
    uint64_t woke_ns = loop_time_ms * NS_PER_MS - process->clock_offset_ns;
    if (woke_ns > time_ns && woke_ns <= now_ns)
        time_ns = woke_ns;
    /* Most polls that may block find something ready, and do not. */
    if (time_ns > thread->wait.time_ns || thread->has_told_wait) {
        hits_tell_wait(process, thread);
        emit_mark(process, thread, EVENT_END, EVENT_WAIT, MAX(time_ns, thread->wait.time_ns));
    }
    thread->wait = (struct event){};
}

void hits_forget(struct traced_thread *thread)
{
    memset(thread->callbacks, 0, sizeof thread->callbacks);
    thread->runs = 0;
    thread->marked_phase = PHASE_UNKNOWN;
    thread->is_outside_loop = false;
    thread->wait = (struct event){};
}

static struct open_callback *open_callback(struct traced_thread *thread)
{
    return &thread->callbacks[MIN(thread->runs, MOST_NESTED_RUNS - 1)];
}

static void end_callback(struct traced *process, struct traced_thread *thread, uint64_t time_ns)
{
    if (open_callback(thread)->sp)
        emit_mark(process, thread, EVENT_END, EVENT_CALLBACK, time_ns);
    open_callback(thread)->sp = 0;
}

/* The callback of a stream's request runs in one of three phases, none of which has a probe of its own. */
static void mark_phase(struct traced *process, struct traced_thread *thread, const struct hit *hit)
{
    bool is_of_request = hit->role == SITE_WRITE_CALLBACK || hit->role == SITE_SHUTDOWN_CALLBACK;
    bool is_outside_poll = thread->poll_sp && hit->sp + POLL_FRAME_SIZE > thread->poll_sp;
    enum phase phase = hit->flags & HIT_IS_CLOSING || hit->kind == CALLBACK_CLOSE ? PHASE_CLOSE
                       : is_of_request && is_outside_poll                         ? PHASE_PENDING
                                                                                  : PHASE_UNKNOWN;
    if (phase != PHASE_UNKNOWN && phase != thread->marked_phase)
        emit_mark(process, thread, EVENT_PHASE, phase, hit->time_ns);
    thread->marked_phase = phase;
}

static void begin_callback(struct traced *process, struct traced_thread *thread, const struct hit *hit)
{
    struct open_callback *open = open_callback(thread);
    /* As in the shim, a run of native immediates is one callback, and counts only if it is in no other. */
    if (hit->kind == CALLBACK_NATIVE_IMMEDIATE &&
        (thread->is_outside_loop || (open->sp && (open->kind == hit->kind || open->sp > hit->sp + 64))))
        return;
    end_callback(process, thread, hit->time_ns);
    mark_phase(process, thread, hit);
    *open = (struct open_callback){hit->sp, hit->kind};
    traced_emit(process, thread, event_of(hit, EVENT_CALLBACK));
}

static void begin_poll(struct traced *process, struct traced_thread *thread, const struct hit *hit)
{
    end_callback(process, thread, hit->time_ns);
    if (thread->runs || (thread->loop && hit->kind & POLL_HELPER_LOOP))
        return;
    thread->poll_sp = hit->sp;
    thread->marked_phase = PHASE_UNKNOWN;
    thread->is_in_own_run = true;
    traced_emit(process, thread, event_of(hit, EVENT_POLL));
    if (hit->value == 0)
        return;
    thread->wait = (struct event){.time_ns = hit->time_ns, .timeout_ms = hit->value, .type = EVENT_WAIT};
    thread->has_told_wait = false;
    thread->idle_before_wait_ns = hit->idle_ns;
}

/* True if it is news. */
static bool learn_loop(struct traced_thread *thread, const struct hit *hit)
{
    if (thread->loop)
        return false;
    if (!(hit->kind & RUN_HELPER_LOOP))
        thread->loop = hit->id;
    return true;
}

static void begin_run(struct traced *process, struct traced_thread *thread, const struct hit *hit)
{
    bool is_outermost = !(hit->kind & RUN_ONE_PASS) && !thread->runs &&
                        (!(hit->kind & RUN_HELPER_LOOP) || !(thread->loop || thread->is_outside_loop));
    learn_loop(thread, hit);
    if (is_outermost)
        hits_forget(thread);
    else
        thread->runs++;
    thread->is_in_own_run |= is_outermost;
    open_callback(thread)->sp = 0;
    traced_emit(process, thread, event_of(hit, EVENT_RUN));
    if (is_outermost && is_sampled(process->level))
        emit_mark(process, thread, EVENT_PHASE, PHASE_UNKNOWN, hit->time_ns);
}

static void end_run(struct traced *process, struct traced_thread *thread, const struct hit *hit)
{
    end_callback(process, thread, hit->time_ns);
    /* It may as well be that of a spawnSync which was under way at the attach. */
    if (!thread->runs && !thread->is_in_own_run)
        return;
    thread->is_outside_loop |= !thread->runs;
    thread->runs -= thread->runs > 0;
    emit_mark(process, thread, EVENT_END, EVENT_RUN, hit->time_ns);
}

static void submit(struct traced *process, const struct traced_thread *thread, const struct hit *hit,
                   size_t size)
{
    traced_emit(process, thread, event_of(hit, EVENT_WORK_SUBMIT));
    const struct submit_hit *whole = (const struct submit_hit *)hit;
    if (size < sizeof *whole || !whole->stack_size)
        return;
    struct event capture = event_of(hit, EVENT_SUBMIT_CAPTURE);
    capture.kind = CAPTURE_LAST_PIECE;
    capture.data = &whole->registers;
    capture.size = sizeof whole->registers + whole->stack_size;
    traced_emit(process, thread, capture);
}

static void feed_site(struct traced *process, struct traced_thread *thread, const struct hit *hit,
                      size_t size)
{
    switch (hit->role) {
    case ROLE_NONE:
        break;
    case SITE_POLL:
        begin_poll(process, thread, hit);
        break;
    case ROLE_LOOP:
        if (learn_loop(thread, hit))
            traced_emit(process, thread, event_of(hit, EVENT_LOOP));
        break;
    case SITE_LOAD_ENVIRONMENT:
        /* One overload calls another. */
        if (!thread->is_outside_loop)
            emit_mark(process, thread, EVENT_PHASE, PHASE_MAIN, hit->time_ns);
        thread->is_outside_loop = true;
        break;
    case SITE_RUN:
        begin_run(process, thread, hit);
        break;
    case ROLE_RUN_END:
        end_run(process, thread, hit);
        break;
    case SITE_GC:
        traced_emit(process, thread, event_of(hit, EVENT_GC));
        break;
    case ROLE_GC_END:
        emit_mark(process, thread, EVENT_END, EVENT_GC, hit->time_ns);
        break;
    case SITE_WORK_SUBMIT:
        submit(process, thread, hit, size);
        break;
    case SITE_WORK_RUN:
        traced_emit(process, thread, event_of(hit, EVENT_WORK_START));
        break;
    case ROLE_WORK_FINISH:
        traced_emit(process, thread, event_of(hit, EVENT_WORK_FINISH));
        break;
    case ROLE_EXITING:
        emit_mark(process, thread, EVENT_EXITING, 0, hit->time_ns);
        thread->loop = 0;
        break;
    case ROLE_THREAD_END:
        traced_end_thread(process, thread, hit->time_ns);
        break;
    default:
        begin_callback(process, thread, hit);
    }
}

void hits_feed(struct traced *process, const struct hit *hit, size_t size)
{
    if (hit->last_level < process->level ||
        (hit->time_ns < process->looked_ns && !is_sampled(hit->last_level)))
        return;
    struct traced_thread *thread = traced_thread(process, hit->tid);
    thread->last_hit_ns = hit->time_ns;
    /* libuv has timed the wait, which saves a probe after it. */
    if (thread->wait.type)
        hits_end_wait(process, thread, hit->flags & HIT_HAS_IDLE ? hit->idle_ns : UINT64_MAX,
                      hit->loop_time_ms, hit->time_ns);
    /* libuv also passes such a probe on other ways, some of them inside a callback. */
    if (hit->flags & HIT_ENDS_CALLBACK && hit->sp >= open_callback(thread)->sp)
        end_callback(process, thread, hit->time_ns);
    feed_site(process, thread, hit, size);
}
