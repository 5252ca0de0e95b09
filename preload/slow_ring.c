#include "preload/slow_ring.h"

enum {
    POLLS_KEPT = 3,      /* the one that ends the stall, and two more */
    WHOLE_EVENTS = 2048, /* of an iteration, before it is thinned */
    LONG_SHARE = 16,     /* from then on a span is long if it takes this share of the time since */
    MOST_OPEN = 16,
};

static constexpr uint64_t NEVER = UINT64_C(1) << 62;

struct open_span {
    uint64_t tick, id;
    int32_t value;
    uint8_t type, kind;
};

/* A place in the fast ring, between two events. */
struct cursor {
    uint64_t block, tick, events;
    uint32_t word;
};

struct keeper {
    struct ring_writer writer;
    struct cursor cursor;
    uint64_t noted_poll_tick, poll_block; /* where the iteration began, if that was before the last advance */

    struct open_span open[MOST_OPEN];
    uint32_t depth, written_depth, too_deep;
    uint32_t whole_left;
    uint64_t thin_since, totals_since;
    struct {
        uint64_t ticks;
        int32_t count;
    } left_out[EVENT_RUN + 1];
};

thread_local struct iteration_clock iteration_clock;
static thread_local struct keeper keeper;

static void write_event(uint64_t tick, const struct event *event)
{
    ring_write(&keeper.writer, tick, event->type, event->kind, event->value, event->id, event->data,
               event->size);
}

static void write_mark(enum excerpt_mark mark, uint64_t tick, struct loop_progress progress)
{
    write_event(tick, &(struct event){.type = EVENT_EXCERPT,
                                      .kind = mark,
                                      .count = keeper.cursor.events,
                                      .data = &progress,
                                      .size = sizeof progress});
}

/* Writes what was held back: whatever is written at this tick must come after it. */
static void settle(uint64_t tick)
{
    for (; keeper.written_depth < keeper.depth; keeper.written_depth++) {
        const struct open_span *span = &keeper.open[keeper.written_depth];
        write_event(
            span->tick,
            &(struct event){.type = span->type, .kind = span->kind, .value = span->value, .id = span->id});
    }
    for (int type = 0; type <= EVENT_RUN; type++)
        if (keeper.left_out[type].count)
            write_event(tick, &(struct event){.type = EVENT_TOTALS,
                                              .kind = type,
                                              .value = keeper.left_out[type].count,
                                              .count = keeper.left_out[type].ticks});
    memset(keeper.left_out, 0, sizeof keeper.left_out);
    keeper.totals_since = tick;
}

static void keep(uint64_t tick, const struct event *event)
{
    settle(tick);
    write_event(tick, event);
    if (keeper.whole_left && --keeper.whole_left == 0)
        keeper.thin_since = tick;
}

static bool is_long(uint64_t since, uint64_t tick)
{
    return tick - since >= (tick - keeper.thin_since + iteration_clock.allowance) / LONG_SHARE;
}

static void open_span(uint64_t tick, const struct event *event)
{
    if (keeper.depth == MOST_OPEN) {
        keeper.too_deep++;
        return;
    }
    keeper.open[keeper.depth++] = (struct open_span){tick, event->id, event->value, event->type, event->kind};
    if (keeper.whole_left)
        settle(tick);
}

static void close_span(uint64_t tick, const struct event *event)
{
    if (keeper.too_deep) {
        keeper.too_deep--;
        return;
    }
    uint32_t depth = keeper.depth;
    while (depth && keeper.open[depth - 1].type != event->kind)
        depth--;
    if (!depth) {
        if (event->kind == EVENT_RUN)
            keep(tick, event);
        return;
    }
    const struct open_span *span = &keeper.open[--depth];
    if (depth < keeper.written_depth || is_long(span->tick, tick)) {
        keep(tick, event);
        keeper.written_depth = depth;
    } else {
        keeper.left_out[span->type].ticks += tick - span->tick;
        keeper.left_out[span->type].count += keeper.left_out[span->type].count < INT32_MAX;
    }
    keeper.depth = depth;
}

static bool is_in_nested_loop(void)
{
    for (uint32_t depth = 0; depth < keeper.depth; depth++)
        if (keeper.open[depth].type == EVENT_RUN)
            return true;
    return false;
}

static void sift(uint64_t tick, const struct event *event)
{
    switch (event->type) {
    case EVENT_RUN:
        /* The thread's own loop is no span: the phases are inside it. */
        if (!keeper.depth && !event->kind)
            keep(tick, event);
        else
            open_span(tick, event);
        break;
    case EVENT_WAIT:
    case EVENT_CALLBACK:
    case EVENT_DRAIN:
    case EVENT_GC:
        open_span(tick, event);
        break;
    case EVENT_END:
        if (event->kind != EVENT_JS_CALL)
            close_span(tick, event);
        break;
    case EVENT_PHASE:
    case EVENT_POLL:
        if (!is_in_nested_loop()) {
            keep(tick, event);
            keeper.depth = keeper.written_depth = keeper.too_deep = 0;
        }
        break;
    default:
        /* Such as a submit, which would seem never to be delivered. */
        break;
    }
}

static struct cursor start_of_block(uint64_t number)
{
    const struct block *block = ring_block(&ring_writer, number);
    return (struct cursor){number, block->base.tick, block->first_event, 0};
}

/* False at the end of what was written. */
static bool read_event(struct cursor *cursor, struct event *event)
{
    for (;; *cursor = start_of_block(cursor->block + 1)) {
        const struct block *block = ring_block(&ring_writer, cursor->block);
        uint32_t words = atomic_load_explicit(&block->fill, memory_order_relaxed) & FILL_WORDS_MASK;
        const uint32_t *next =
            cursor->word < words && words <= BLOCK_WORDS
                ? event_decode(block->words + cursor->word, block->words + words, &cursor->tick, event)
                : NULL;
        if (next) {
            cursor->word = next - block->words;
            cursor->events++;
            return true;
        }
        if (cursor->block >= ring_writer.head)
            return false;
    }
}

static void catch_up(void)
{
    for (struct event event; read_event(&keeper.cursor, &event);)
        sift(keeper.cursor.tick, &event);
    if (!keeper.whole_left && is_long(keeper.totals_since, keeper.cursor.tick))
        settle(keeper.cursor.tick);
}

static void note_poll_block(void)
{
    if (keeper.noted_poll_tick != iteration_clock.poll_tick) {
        keeper.noted_poll_tick = iteration_clock.poll_tick;
        keeper.poll_block = ring_writer.head;
    }
}

static void begin_excerpt(void)
{
    const struct iteration_clock *clock = &iteration_clock;
    struct loop_progress before = clock->progress;
    before.idle_ticks -= clock->deadline - clock->poll_tick - clock->allowance;
    /* If the last excerpt ended at this very poll, this one goes on from there. */
    if (keeper.cursor.tick != clock->poll_tick) {
        before.polls -= before.polls > 0;
        struct cursor ahead = keeper.cursor = start_of_block(keeper.poll_block);
        for (struct event event; read_event(&ahead, &event) && ahead.tick < clock->poll_tick;)
            keeper.cursor = ahead;
    }
    write_mark(EXCERPT_BEGIN, clock->poll_tick, before);
    keeper.whole_left = WHOLE_EVENTS;
}

static void keep_stall(void)
{
    if (!iteration_clock.polls_to_keep)
        begin_excerpt();
    iteration_clock.polls_to_keep = POLLS_KEPT;
}

static void end_excerpt(uint64_t polls)
{
    settle(keeper.cursor.tick);
    write_mark(EXCERPT_END, keeper.cursor.tick,
               (struct loop_progress){polls, iteration_clock.progress.idle_ticks});
}

void slow_ring_before_advance(uint64_t tick)
{
    if (!keeper.writer.ring)
        return;
    note_poll_block();
    uint64_t blocks = ring_writer.head + 1 - keeper.poll_block;
    if (tick >= iteration_clock.deadline || blocks >= ring_writer.block_count ||
        blocks >= ITERATION_MOST_BLOCKS)
        keep_stall();
    if (iteration_clock.polls_to_keep)
        catch_up();
}

void slow_ring_keep_iteration(uint64_t tick)
{
    if (!keeper.writer.ring || !shim.arena) {
        iteration_clock = (struct iteration_clock){.allowance = NEVER};
        return;
    }
    note_poll_block();
    if (tick >= iteration_clock.deadline)
        keep_stall();
    catch_up();
    keeper.whole_left = WHOLE_EVENTS;
    if (--iteration_clock.polls_to_keep == 0)
        end_excerpt(iteration_clock.progress.polls + 1);
}

struct ring_writer *slow_ring_start(uint64_t tick)
{
    /* Node has taken milliseconds to get here, which is long enough to tell how fast ticks are. */
    struct clock_pair now = clocks_now();
    double ticks_per_ns = (double)(now.tick - shim.start.tick + 1) / (double)(now.ns - shim.start.ns + 1);
    uint64_t allowance = (uint64_t)(ticks_per_ns * 1e6 * shim.threshold_ms);
    iteration_clock =
        (struct iteration_clock){.poll_tick = tick, .deadline = tick + allowance, .allowance = allowance};
    keeper = (struct keeper){.writer.ring_class = RING_SLOW};
    return &keeper.writer;
}

void slow_ring_stop(void)
{
    if (keeper.writer.ring && iteration_clock.polls_to_keep) {
        catch_up();
        end_excerpt(iteration_clock.progress.polls);
    }
    keeper = (struct keeper){};
    iteration_clock = (struct iteration_clock){};
}
