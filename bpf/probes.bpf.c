/* One program serves every probe: its cookie names the process, and the probe's entry in a table. */
#include "bpf/probe.h"
#include "bpf/tasks.h"
#include "bpf/x86_64/registers.h"

/* A program that may sleep can also read a page that the process has not touched yet. */
const volatile bool may_sleep = false;
const volatile bool follows_all = false;

/* Gives zeros where it cannot read. */
static inline __attribute__((always_inline)) void fetch(void *out, uint32_t size, uint64_t address)
{
    if (may_sleep)
        bpf_copy_from_user(out, size, (const void *)address);
    else
        bpf_probe_read_user(out, size, (const void *)address);
}

#define PEEK(type, address)                                                                                  \
    ({                                                                                                       \
        type peeked;                                                                                         \
        fetch(&peeked, sizeof peeked, address);                                                              \
        peeked;                                                                                              \
    })

#include "preload/facts.h"

/* The kernel lets only programs under a licence that agrees with the GPL read a process's memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    HANDLE_IS_CLOSED = 2,
    GC_SCAVENGE = 1,
    GC_MARK_COMPACT = 4,
    SMALLEST_CAPTURE = 1024,
};

struct probe probes[MOST_PROBES];
struct traced_process processes[MOST_TRACED_PROCESSES];

struct thread {
    uint64_t loop, idle_address; /* the second is of the loop's idle time, after a poll that may block */
    uint64_t work;               /* the pool request that it runs */
    uint32_t tid, slot, serial;
    uint8_t work_kind;
    bool has_told_loop;
    uint8_t unused[2]; /* older verifiers refuse padding that was never written */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MOST_TRACED_THREADS);
    __type(key, uint32_t);
    __type(value, struct thread);
} threads SEC(".maps");

/* The processes whose descendants are of interest, and whether a signal has ended each. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MOST_TRACED_THREADS);
    __type(key, uint32_t);
    __type(value, bool);
} followed SEC(".maps");

/* The collector sets its size, and reads it on a timer: a wake-up would cost more than the hit. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} hits SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16);
} execs SEC(".maps");

INLINED struct thread *current_thread(uint32_t slot, uint32_t serial)
{
    uint32_t key = bpf_get_current_pid_tgid();
    struct thread *thread = bpf_map_lookup_elem(&threads, &key);
    if (thread && thread->serial == serial)
        return thread;
    struct thread new_thread = {.tid = task_id(bpf_get_current_task()), .slot = slot, .serial = serial};
    bpf_map_update_elem(&threads, &key, &new_thread, BPF_ANY);
    return bpf_map_lookup_elem(&threads, &key);
}

INLINED void send(struct traced_process *process, struct hit *hit)
{
    if (process->lost || bpf_ringbuf_output(&hits, hit, sizeof *hit, BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&process->lost, 1);
}

INLINED bool wants_capture(struct traced_process *process, const struct hit *hit)
{
    const uint64_t period_ns = CAPTURE_PERIOD_MS * 1000000ULL;
    bool is_dns = hit->kind == CALLBACK_DNS_LOOKUP || hit->kind == CALLBACK_DNS_REVERSE;
    int64_t room = is_dns ? (process->pool_size + 1) / 2 : process->pool_size;
    if (process->pool_requests < room && !process->has_older_requests)
        return false;
    uint64_t *due_ns = &process->capture_due_ns[hit->kind % CAPTURE_BUCKETS];
    if (*due_ns > hit->time_ns + (CAPTURE_BURST - 1) * period_ns)
        return false;
    *due_ns = (*due_ns > hit->time_ns ? *due_ns : hit->time_ns) + period_ns;
    return true;
}

INLINED bool send_with_stack(const struct pt_regs *registers, struct traced_process *process,
                             const struct hit *hit)
{
    struct submit_hit *out = process->lost ? 0 : bpf_ringbuf_reserve(&hits, sizeof *out, 0);
    if (!out)
        return false;
    out->hit = *hit;
    out->registers = (struct submit_registers){registers->ip, registers->sp, registers->bp};
    out->stack_size = 0;
    /* The stack may end before the piece does. */
    for (uint32_t size = CAPTURE_STACK_SIZE; size >= SMALLEST_CAPTURE; size /= 2) {
        if (bpf_probe_read_user(out->stack, size, (const void *)registers->sp) == 0) {
            out->stack_size = size;
            break;
        }
    }
    bpf_ringbuf_submit(out, BPF_RB_NO_WAKEUP);
    return true;
}

INLINED void read_loop(uint64_t loop, int mode, struct hit *hit)
{
    hit->kind = run_flags(loop, mode);
    hit->value = PEEK(int32_t, loop + LOOP_BACKEND_FD);
    hit->id = loop;
}

INLINED void read_poll(struct traced_process *process, struct thread *thread, uint64_t loop, struct hit *hit)
{
    if (!thread->has_told_loop) {
        struct hit first = *hit;
        first.role = ROLE_LOOP;
        read_loop(loop, 0, &first);
        send(process, &first);
        thread->has_told_loop = true;
    }
    uint64_t head[LOOP_HEAD_WORDS], tail[LOOP_TAIL_WORDS], flags_and_count[2];
    fetch(head, sizeof head, loop);
    fetch(tail, sizeof tail, loop + LOOP_TAIL);
    uint64_t fields = head[LOOP_INTERNAL_FIELDS / 8];
    fetch(flags_and_count, sizeof flags_and_count, fields);
    hit->kind = poll_flags_from(loop, head, tail, flags_and_count[0]);
    hit->id = process->counts_iterations ? flags_and_count[1] : 0;
    if (hit->value == 0 || hit->kind & POLL_HELPER_LOOP)
        return;
    thread->loop = loop;
    thread->idle_address = fields + process->idle_offset;
    hit->idle_ns = PEEK(uint64_t, thread->idle_address);
    hit->flags |= HIT_HAS_IDLE;
}

/* False for libuv's own housekeeping. */
INLINED bool read_callback(const struct landmarks *marks, uint64_t object, struct hit *hit)
{
    struct callback_facts facts = callback_facts(marks, hit->role, object);
    hit->kind = facts.kind;
    hit->value = facts.fd;
    hit->id = facts.id;
    if ((hit->role == SITE_WRITE_CALLBACK || hit->role == SITE_SHUTDOWN_CALLBACK) &&
        PEEK(uint32_t, request_handle(object) + HANDLE_FLAGS) & HANDLE_IS_CLOSED)
        hit->flags |= HIT_IS_CLOSING;
    return facts.kind != CALLBACK_NONE;
}

INLINED void read_finish(struct traced_process *process, struct thread *thread, struct hit *hit)
{
    hit->id = thread->work;
    hit->kind = thread->work_kind;
    hit->value = work_error(hit->kind, hit->id);
    thread->work = 0;
    if (process->pool_requests > 0)
        __sync_fetch_and_add(&process->pool_requests, -1);
    else
        process->has_older_requests = true;
}

/* Fills in the hit of a site; false if it tells nothing. */
INLINED bool read_site(const struct pt_regs *registers, struct traced_process *process, struct thread *thread,
                       uint64_t object, struct hit *hit)
{
    if (hit->role == SITE_POLL) {
        hit->value = (int32_t)SECOND_ARGUMENT(registers);
        read_poll(process, thread, object, hit);
        return true;
    }
    struct landmarks marks = process->landmarks;
    landmarks_relocate(&marks, process->bias);
    switch (hit->role) {
    case SITE_RUN:
        read_loop(object, (int)SECOND_ARGUMENT(registers), hit);
        return true;
    case SITE_GC:
        hit->kind =
            (uint32_t)SECOND_ARGUMENT(registers) == process->young_space ? GC_SCAVENGE : GC_MARK_COMPACT;
        return true;
    case SITE_WORK_SUBMIT:
        hit->id = SECOND_ARGUMENT(registers);
        hit->kind = work_kind(&marks, hit->id, FIFTH_ARGUMENT(registers));
        return true;
    case SITE_QUEUE_WORK:
        hit->role = SITE_WORK_SUBMIT;
        hit->id = SECOND_ARGUMENT(registers) + QUEUED_WORK;
        hit->kind = queued_work_kind(&marks, SECOND_ARGUMENT(registers), THIRD_ARGUMENT(registers));
        return THIRD_ARGUMENT(registers) != 0;
    case SITE_WORK_RUN:
        hit->id = thread->work = object;
        hit->kind = thread->work_kind = work_kind(&marks, object, PEEK(uint64_t, object + WORK_DONE));
        return true;
    case ROLE_WORK_FINISH:
        read_finish(process, thread, hit);
        return hit->id != 0;
    case SITE_WORK_DONE:
        if (work_was_cancelled(object) && process->pool_requests > 0)
            __sync_fetch_and_add(&process->pool_requests, -1);
        return read_callback(&marks, object, hit);
    case SITE_LOAD_ENVIRONMENT:
    case ROLE_RUN_END:
    case ROLE_GC_END:
        return true;
    case ROLE_NONE:
        return false;
    default:
        return read_callback(&marks, object, hit);
    }
}

INLINED bool applies(const struct pt_regs *registers, const struct recipe *recipe)
{
    return recipe->branch == BRANCH_ALWAYS || condition_holds(registers, recipe->branch);
}

INLINED uint64_t first_argument(const struct pt_regs *registers, const struct recipe *recipe)
{
    uint64_t base = register_value(registers, recipe->base);
    return (recipe->loads ? PEEK(uint64_t, base + recipe->load_offset) : base) + recipe->offset;
}

SEC("uprobe")
int on_probe(struct pt_regs *registers)
{
    uint64_t cookie = bpf_get_attach_cookie(registers);
    uint32_t slot = (cookie >> 32) % MOST_TRACED_PROCESSES;
    struct traced_process *process = &processes[slot];
    const struct probe *probe = &probes[cookie % MOST_PROBES];
    if (process->level > probe->last_level)
        return 0;
    __sync_fetch_and_add(&process->cost_ns[probe->last_level % LEVEL_COUNT], probe->cost_ns);
    /* A process that was attached before its exec has no known addresses until now. */
    process->bias[probe->image % IMAGE_COUNT] = registers->ip - probe->address;

    struct recipe recipe = probe->recipes[0];
    if (!applies(registers, &recipe))
        recipe = probe->recipes[1];
    bool ends_callback = probe->ends_callback;
    if (recipe.role == ROLE_NONE && !ends_callback)
        return 0;
    struct hit hit = {.time_ns = bpf_ktime_get_ns(),
                      .sp = registers->sp,
                      .serial = process->serial,
                      .role = recipe.role,
                      .flags = ends_callback ? HIT_ENDS_CALLBACK : 0,
                      .last_level = probe->last_level};
    struct thread *thread = current_thread(slot, hit.serial);
    if (!thread)
        return 0;
    hit.tid = thread->tid;
    uint64_t idle_address = thread->idle_address;
    thread->idle_address = 0;
    if (idle_address)
        hit.loop_time_ms = PEEK(uint64_t, thread->loop + LOOP_TIME);
    if (!read_site(registers, process, thread, first_argument(registers, &recipe), &hit)) {
        hit.role = ROLE_NONE;
        if (!ends_callback && !idle_address)
            return 0;
    }
    if (idle_address && !(hit.flags & HIT_HAS_IDLE)) {
        hit.idle_ns = PEEK(uint64_t, idle_address);
        hit.flags |= HIT_HAS_IDLE;
    }
    if (hit.role == SITE_WORK_SUBMIT) {
        __sync_fetch_and_add(&process->pool_requests, 1);
        if (wants_capture(process, &hit) && send_with_stack(registers, process, &hit))
            return 0;
    }
    send(process, &hit);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_task_exit([[maybe_unused]] void *context)
{
    uint64_t ids = bpf_get_current_pid_tgid();
    uint32_t key = ids;
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    bool is_main = key == ids >> 32,
         is_killed = BPF_CORE_READ(task, signal, group_exit_code) & SIGNAL_IN_STATUS;
    if (is_main && is_killed) {
        uint32_t pid = task_id((uint64_t)task);
        bpf_map_update_elem(&followed, &pid, &is_killed, BPF_EXIST);
    }
    const struct thread *thread = bpf_map_lookup_elem(&threads, &key);
    if (!thread)
        return 0;
    struct traced_process *process = &processes[thread->slot % MOST_TRACED_PROCESSES];
    struct hit hit = {.time_ns = bpf_ktime_get_ns(),
                      .tid = thread->tid,
                      .serial = thread->serial,
                      .role = is_main ? ROLE_EXITING : ROLE_THREAD_END,
                      .last_level = LEVEL_SAMPLED};
    /* What a killed process was doing stays unfinished. */
    if (process->serial == hit.serial && !is_killed)
        send(process, &hit);
    bpf_map_delete_elem(&threads, &key);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec([[maybe_unused]] void *context)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    uint32_t pid = task_id((uint64_t)task), ancestor = pid;
    for (int generation = 0; ancestor && generation < MOST_ANCESTORS; generation++) {
        if (follows_all || bpf_map_lookup_elem(&followed, &ancestor)) {
            bpf_ringbuf_output(&execs, &pid, sizeof pid, 0);
            break;
        }
        task = BPF_CORE_READ(task, real_parent, group_leader);
        ancestor = task_id((uint64_t)task);
    }
    return 0;
}
