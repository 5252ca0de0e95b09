/* Seeded, well-formed events of a few loops and a pool, and the trace file that holds them. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "cli/trace/chunker.h"
#include "cli/trace/reader.h"

enum {
    MADE_UP_LOOPS = 3,
    MADE_UP_PID = 100,
    MADE_UP_POOL_TID = 900,
    MADE_UP_START_NS = 1000000
};

struct made_up_loop {
    uint32_t tid, step;
    uint64_t iteration, asleep_until;
    GArray *open; /* the types of the events whose spans are open */
    GQueue finished;
};

struct made_up {
    GRand *random;
    GArray *events;
    uint64_t time_ns, last_work;
    GQueue queued; /* a request's id is a count, times the number of loops, plus its loop */
    struct made_up_loop loops[MADE_UP_LOOPS];
};

static inline bool one_in(struct made_up *maker, int chances)
{
    return g_rand_int_range(maker->random, 0, chances) == 0;
}

static inline struct event *make_event(struct made_up *maker, uint32_t tid, uint8_t type, uint8_t kind,
                                       uint64_t id)
{
    maker->time_ns += g_rand_int_range(maker->random, 1, one_in(maker, 50) ? 5000000 : 300);
    struct event event = {
        .time_ns = maker->time_ns, .id = id, .pid = MADE_UP_PID, .tid = tid, .type = type, .kind = kind};
    g_array_append_val(maker->events, event);
    return &g_array_index(maker->events, struct event, maker->events->len - 1);
}

static inline void make_open(struct made_up *maker, struct made_up_loop *loop, uint8_t type, uint8_t kind,
                             uint64_t id)
{
    make_event(maker, loop->tid, type, kind, id)->value = g_rand_int_range(maker->random, -1, 40);
    g_array_append_val(loop->open, type);
    /* Some spans outlast many chunks. */
    if (one_in(maker, 60))
        loop->asleep_until = maker->events->len + g_rand_int_range(maker->random, 1, 1500);
}

static inline void make_inside(struct made_up *maker, struct made_up_loop *loop)
{
    static const char *const texts[] = {"a line\n", "no newline", "two\nlines\n", "\n"};
    uint8_t innermost = g_array_index(loop->open, uint8_t, loop->open->len - 1);
    int choice =
        innermost == EVENT_WAIT || innermost == EVENT_GC ? -1 : g_rand_int_range(maker->random, 0, 8);
    if (choice == 0) {
        struct event *output = make_event(maker, loop->tid, EVENT_OUTPUT, 0, 0);
        output->fd = 1;
        output->data = texts[g_rand_int_range(maker->random, 0, G_N_ELEMENTS(texts))];
        output->size = strlen(output->data);
    } else if (choice == 1) {
        uint64_t id = ++maker->last_work * MADE_UP_LOOPS + (loop - maker->loops);
        make_event(maker, loop->tid, EVENT_WORK_SUBMIT, CALLBACK_CRYPTO, id);
        g_queue_push_tail(&maker->queued, (void *)id);
    } else if (choice == 2) {
        make_open(maker, loop, innermost == EVENT_DRAIN ? EVENT_GC : EVENT_DRAIN, 1, 0);
    } else {
        make_event(maker, loop->tid, EVENT_END, innermost, 0);
        g_array_set_size(loop->open, loop->open->len - 1);
    }
}

static inline void make_loop_step(struct made_up *maker, struct made_up_loop *loop)
{
    static const uint8_t order[] = {PHASE_IDLE, PHASE_PREPARE, PHASE_POLL, PHASE_CHECK, PHASE_TIMERS};
    bool is_in_poll = loop->step && order[(loop->step - 1) % G_N_ELEMENTS(order)] == PHASE_POLL;
    if (loop->open->len) {
        make_inside(maker, loop);
    } else if (is_in_poll && !one_in(maker, 3)) {
        uint64_t work = (uint64_t)g_queue_pop_head(&loop->finished);
        if (!work && one_in(maker, 2))
            make_open(maker, loop, EVENT_WAIT, 0, 0);
        else
            make_open(maker, loop, EVENT_CALLBACK, work ? CALLBACK_CRYPTO : CALLBACK_TCP_READ, work);
    } else {
        uint8_t phase = order[loop->step++ % G_N_ELEMENTS(order)];
        if (phase == PHASE_POLL)
            make_event(maker, loop->tid, EVENT_POLL, POLL_HAS_TIMER, ++loop->iteration)->timeout_ms = 7;
        else
            make_event(maker, loop->tid, EVENT_PHASE, phase, 0);
    }
}

/* Free the result. */
static inline GArray *make_up_events(uint32_t seed, size_t count)
{
    struct made_up maker = {.random = g_rand_new_with_seed(seed),
                            .events = g_array_new(FALSE, FALSE, sizeof(struct event)),
                            .time_ns = MADE_UP_START_NS};
    make_event(&maker, MADE_UP_PID, EVENT_PROCESS, 0, 0);
    for (uint32_t i = 0; i < MADE_UP_LOOPS; i++) {
        maker.loops[i] = (struct made_up_loop){.tid = MADE_UP_PID + i, .open = g_array_new(FALSE, FALSE, 1)};
        make_event(&maker, MADE_UP_PID + i, EVENT_PHASE, PHASE_MAIN, 0);
        make_event(&maker, MADE_UP_PID + i, EVENT_RUN, 0, 0x1000 + i);
    }
    for (uint64_t running = 0; maker.events->len < count;) {
        struct made_up_loop *loop = &maker.loops[g_rand_int_range(maker.random, 0, MADE_UP_LOOPS)];
        if (loop == maker.loops || loop->asleep_until <= maker.events->len)
            make_loop_step(&maker, loop);
        if (running && one_in(&maker, 6)) {
            make_event(&maker, MADE_UP_POOL_TID, EVENT_WORK_FINISH, CALLBACK_CRYPTO, running);
            g_queue_push_tail(&maker.loops[running % MADE_UP_LOOPS].finished, (void *)running);
            running = 0;
        } else if (!running && (running = (uint64_t)g_queue_pop_head(&maker.queued))) {
            make_event(&maker, MADE_UP_POOL_TID, EVENT_WORK_START, CALLBACK_CRYPTO, running);
        }
    }
    for (uint32_t i = 0; i < MADE_UP_LOOPS; i++) {
        g_array_unref(maker.loops[i].open);
        g_queue_clear(&maker.loops[i].finished);
    }
    g_queue_clear(&maker.queued);
    g_rand_free(maker.random);
    return maker.events;
}

static inline void append_chunk(void *file, const struct chunk_header *, const GByteArray *bytes)
{
    g_byte_array_append(file, bytes->data, bytes->len);
}

static inline GByteArray *trace_bytes_of(const GArray *events, uint32_t events_per_chunk)
{
    struct trace_header header = trace_header_make(MADE_UP_START_NS, 100);
    GByteArray *file = g_byte_array_append(g_byte_array_new(), (const uint8_t *)&header, sizeof header);
    g_autoptr(Model) model = model_new();
    struct chunker *chunker = chunker_new(&(struct chunker_options){
        .model = model, .consume = append_chunk, .context = file, .events_per_chunk = events_per_chunk});
    uint64_t end_ns = MADE_UP_START_NS;
    for (guint i = 0; i < events->len; i++) {
        const struct event *event = &g_array_index(events, struct event, i);
        chunker_add(chunker, event);
        model_feed(model, event);
        end_ns = event->time_ns + 1;
    }
    chunker_cut(chunker, end_ns, ENDING_COMPLETE);
    chunker_free(chunker);
    return file;
}

static inline struct trace_reader *open_trace_bytes(const void *bytes, size_t size, GError **error)
{
    int fd = memfd_create("trace", MFD_CLOEXEC);
    if (write(fd, bytes, size) != (ssize_t)size)
        abort();
    return trace_reader_adopt(fd, "made-up", error);
}
