/* Seeded properties of the rings: the shim's own writer on one side, and the collector's readers on the
 * other. */
#include <sys/mman.h>

#include "cli/base/clock.h"
#include "cli/model/observations.h"
#include "cli/record/arena_copy.h"
#include "cli/record/arena_history.h"
#include "preload/ring.c"      // NOLINT(bugprone-suspicious-include): built here, so that it is sanitized too
#include "preload/slow_ring.c" // NOLINT(bugprone-suspicious-include)
#include "tests/unit/unit.h"

enum {
    SEEDS = 8,
    ARENA_SIZE = 2 << 20,
    THRESHOLD_MS = 50,
};

struct shim shim;
static struct arena_map map;
static struct ring_origin origin;

static void start_afresh(enum ring_class ring_class)
{
    ring_release(&ring_writer);
    g_free(shim.arena);
    shim = (struct shim){.arena = g_malloc0(ARENA_SIZE),
                         .arena_blocks = ARENA_SIZE / BLOCK_SIZE,
                         .threshold_ms = THRESHOLD_MS};
    used_blocks = ARENA_HEADER_BLOCKS;
    ring_count = 0;
    ring_writer.ring_class = ring_class;
    map = (struct arena_map){shim.arena, ARENA_SIZE};
    origin = (struct ring_origin){.pid = getpid(), .inner_pid = getpid(), .is_past = true};
}

static struct ring_reader *first_ring(const struct arena_map *of)
{
    struct ring_view view;
    assert_true(arena_view_ring(of, 0, &view));
    return ring_reader_new(&view, &origin, 1);
}

/* Every field follows from the number, so that a reader can tell a torn or misplaced event. */
static struct event numbered_event(uint64_t number)
{
    static uint8_t bytes[EVENT_MAX_RING_DATA + 256];
    for (size_t i = 0; !bytes[sizeof bytes - 1] && i < sizeof bytes; i++)
        bytes[i] = i * 7 % 255 + 1;
    uint64_t mix = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (struct event){.time_ns = number * 40000 + (mix >> 48) % 40000,
                          .type = EVENT_OUTPUT,
                          .kind = (mix >> 20) % EVENT_KIND_LIMIT,
                          .value = mix >> 63 ? (int32_t)mix : 0,
                          .id = mix >> 62 & 1 ? mix : 0,
                          .data = bytes + (uint8_t)number,
                          .size =
                              number % 97 ? (mix >> 59 & 3) * 3 : (mix >> 30) % (EVENT_MAX_RING_DATA + 1)};
}

static void write_numbered(uint64_t number)
{
    struct event event = numbered_event(number);
    ring_write(&ring_writer, event.time_ns, event.type, event.kind, event.value, event.id, event.data,
               event.size);
}

struct tally {
    uint64_t next, lost;
};

static void read_numbered(struct ring_reader *reader, struct tally *tally, uint64_t most)
{
    for (const struct event *event; most-- && (event = ring_reader_peek(reader)); reader->stream.next++) {
        if (event->type == EVENT_LOSS) {
            tally->next += event->count;
            tally->lost += event->count;
            continue;
        }
        struct event expected = numbered_event(tally->next++);
        assert_true(event->time_ns == expected.time_ns && event->kind == expected.kind);
        assert_true(event->value == expected.value && event->id == expected.id &&
                    event->size == expected.size);
        assert_memory_equal(event->data, expected.data, event->size);
    }
}

static void each_reader_gets_every_event_or_counts_it_lost(void **)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        start_afresh(RING_POOL);
        uint64_t written = 0;
        write_numbered(written++);
        g_autofree struct ring_reader *keen = first_ring(&map), *lazy = first_ring(&map);
        struct tally keen_tally = {}, lazy_tally = {};
        for (int round = 0; round < 2000; round++) {
            for (int burst = g_rand_int_range(random, 0, 60); burst--;)
                write_numbered(written++);
            read_numbered(keen, &keen_tally, UINT64_MAX);
            read_numbered(lazy, &lazy_tally, g_rand_int_range(random, 0, 30));
        }
        read_numbered(lazy, &lazy_tally, UINT64_MAX);
        assert_true(keen_tally.next == written && keen_tally.lost == 0);
        assert_true(lazy_tally.next == written && lazy_tally.lost > 0);
    }
}

static void quick_events_of_every_size_stay_inside_their_blocks(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    start_afresh(RING_POOL);
    shim.uses_tsc = true;
    emit_end(EVENT_DRAIN);
    g_autofree struct ring_reader *reader = first_ring(&map);
    assert_non_null(ring_reader_peek(reader));
    for (int round = 0; round < 100000; round++) {
        reader->stream.next++;
        int32_t value = g_rand_boolean(random) ? round : 0;
        uint64_t id = g_rand_boolean(random) ? round : 0;
        ring_writer.last_tick -= g_rand_boolean(random) ? DELTA_FOLLOWS : 0;
        emit(EVENT_CALLBACK, CALLBACK_TCP_READ, value, id);
        assert_true(ring_writer.next <= ring_writer.end);
        const struct event *event = ring_reader_peek(reader);
        assert_true(event && event->type == EVENT_CALLBACK && event->value == value && event->id == id);
    }
}

static void a_reader_makes_the_pages_that_a_busy_writer_will_need(void **)
{
    start_afresh(RING_MAIN);
    g_free(shim.arena);
    map.arena = shim.arena =
        mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    origin.is_past = false;
    emit_end(EVENT_DRAIN);
    g_autofree struct ring_reader *reader = first_ring(&map);
    while (ring_writer.head < 100) {
        emit_end(EVENT_DRAIN);
        while (ring_reader_peek(reader))
            reader->stream.next++;
    }
    unsigned char is_there[16];
    assert_int_equal(mincore(ring_writer.block + 1, sizeof is_there * BLOCK_SIZE, is_there), 0);
    for (size_t i = 0; i < sizeof is_there; i++)
        assert_true(is_there[i] & 1);
    ring_release(&ring_writer);
    munmap(g_steal_pointer(&shim.arena), ARENA_SIZE);
}

static _Atomic uint64_t hot_count;
static _Atomic bool stays_hot;

static void *write_hotly(void *)
{
    ring_writer.ring_class = RING_POOL;
    for (uint64_t number = 0; stays_hot; atomic_store_explicit(&hot_count, ++number, memory_order_release))
        write_numbered(number);
    return NULL;
}

static void nothing_is_torn_while_the_writer_laps(void **)
{
    start_afresh(RING_POOL);
    numbered_event(0);
    stays_hot = true;
    GThread *writer = g_thread_new("writer", write_hotly, NULL);
    while (!hot_count)
        g_thread_yield();
    g_autofree struct ring_reader *live = first_ring(&map);
    struct tally tally = {};
    for (int round = 0; round < 300 || hot_count < 3000000; round++) {
        read_numbered(live, &tally, 1000);
        g_autoptr(ArenaCopy) copy = arena_copy_new(&map, false);
        g_autofree struct ring_reader *copied = first_ring(&copy->map);
        read_numbered(copied, &(struct tally){}, UINT64_MAX);
    }
    stays_hot = false;
    g_thread_join(writer);
    read_numbered(live, &tally, UINT64_MAX);
    assert_int_equal(tally.next, hot_count);
}

/* A loop on a made-up clock, which calls what the hooks call. */
static struct {
    uint64_t now_ns, polls, idle_ns, events, drains;
} loop;

static void put(uint64_t after_ns, enum event_type type, uint32_t kind, uint64_t id)
{
    loop.events++;
    ring_write(&ring_writer, loop.now_ns += after_ns, type, kind, 0, id, NULL, 0);
}

static void start_loop(void)
{
    start_afresh(RING_MAIN);
    memset(&loop, 0, sizeof loop);
    put(NS_PER_S, EVENT_PHASE, PHASE_MAIN, 0);
    put(2 * THRESHOLD_MS * NS_PER_MS, EVENT_RUN, 0, 1);
}

static void begin_turn(uint64_t wait_ns)
{
    put(100, EVENT_POLL, 0, ++loop.polls);
    slow_ring_at_poll(loop.now_ns, loop.polls);
    if (wait_ns) {
        put(100, EVENT_WAIT, 0, 0);
        slow_ring_after_wait(wait_ns);
        put(wait_ns, EVENT_END, EVENT_WAIT, 0);
        loop.idle_ns += wait_ns;
    }
    put(100, EVENT_PHASE, PHASE_CHECK, 0);
    put(100, EVENT_CALLBACK, CALLBACK_IMMEDIATE_BATCH, 0);
}

static void drain_often(uint64_t times)
{
    for (loop.drains += times; times--;) {
        put(50, EVENT_DRAIN, DRAIN_TICKS, 0);
        put(50, EVENT_END, EVENT_DRAIN, 0);
    }
}

static void end_turn(uint64_t after_ns)
{
    put(after_ns, EVENT_END, EVENT_CALLBACK, 0);
}

struct replay {
    struct recorder_part part;
    uint64_t events, polls, idle_ns, drains;
    GArray *stalls; /* the start and the length of each long callback */
};

static void count_event(struct recorder_part *part, const struct event *event)
{
    struct replay *replay = (struct replay *)part;
    struct loop_counters counters;
    if (event->type == EVENT_LOOP_COUNTERS && event_item(event, 0, &counters, sizeof counters)) {
        replay->polls += counters.iterations;
        replay->idle_ns += counters.idle_ns;
    } else if (event->type == EVENT_TOTALS) {
        replay->drains += event->kind == EVENT_DRAIN ? event->value : 0;
    } else if (event->type != EVENT_LOOP) {
        replay->events += event->type == EVENT_LOSS ? event->count : 1;
        replay->polls += event->type == EVENT_POLL;
        replay->drains += event->type == EVENT_DRAIN;
    }
}

static void count_span(void *context, const struct model_thread *, const struct span *span)
{
    struct replay *replay = context;
    replay->idle_ns += span->type == SPAN_WAIT ? span->dur_ns : 0;
    if (span->type == SPAN_CALLBACK && span->dur_ns >= THRESHOLD_MS * NS_PER_MS)
        g_array_append_vals(replay->stalls, (uint64_t[]){span->start_ns, span->dur_ns}, 2);
}

static struct replay replay_history(uint32_t most_blocks)
{
    struct replay replay = {.part.event = count_event, .stalls = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    g_autoptr(ArenaHistory) history = arena_history_new(&map, &origin, most_blocks);
    g_autoptr(Recorder) recorder = recorder_new();
    recorder_add(recorder, &replay.part);
    model_add_sink(recorder_model(recorder), &(struct model_sink){.context = &replay, .closed = count_span});
    arena_history_merge(history, recorder);
    recorder_drain(recorder, loop.now_ns);
    model_finish(recorder_model(recorder), loop.now_ns);
    return replay;
}

static void assert_near(uint64_t actual, uint64_t expected, uint64_t slack)
{
    assert_in_range(actual, expected - slack, expected + slack);
}

static void every_stall_outlives_the_fast_ring_and_the_totals_add_up(void **)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GArray) stalls = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        start_loop();
        for (int stall = 0; stall < 20; stall++) {
            /* So few turns apart that excerpts run into each other, or so many that the ring laps. */
            for (int turns = stall % 3 ? g_rand_int_range(random, 0, 5) : g_rand_int_range(random, 0, 90000);
                 turns--;) {
                begin_turn(turns % 64 == 1 ? NS_PER_S : 0);
                end_turn(300);
            }
            begin_turn(g_rand_boolean(random) * NS_PER_S);
            uint64_t start_ns = loop.now_ns;
            drain_often(g_rand_int_range(random, 0, 4) ? 3 : g_rand_int_range(random, 0, 200000));
            end_turn(g_rand_int_range(random, THRESHOLD_MS, 2000) * NS_PER_MS);
            g_array_append_vals(stalls, (uint64_t[]){start_ns, loop.now_ns - start_ns}, 2);
        }
        assert_true(ring_writer.head > ring_writer.block_count);
        struct replay replay = replay_history(UINT32_MAX);
        assert_int_equal(replay.stalls->len, stalls->len);
        assert_memory_equal(replay.stalls->data, stalls->data, stalls->len * sizeof(uint64_t));
        assert_int_equal(replay.polls, loop.polls);
        assert_near(replay.idle_ns, loop.idle_ns, NS_PER_S);
        /* The fast ring may begin among spans that were summed up only later. */
        assert_near(replay.events, loop.events, loop.events / 20);
        g_array_unref(replay.stalls);
    }
}

static void an_endless_stall_keeps_its_start_in_little_room(void **)
{
    start_loop();
    begin_turn(NS_PER_S);
    uint64_t start_ns = loop.now_ns;
    drain_often(5000000);
    assert_true(keeper.writer.head < 8);
    for (uint32_t most_blocks = ITERATION_MOST_BLOCKS + 1; most_blocks < 10000; most_blocks *= 100) {
        struct replay replay = replay_history(most_blocks);
        assert_int_equal(replay.stalls->len, 2);
        assert_int_equal(g_array_index(replay.stalls, uint64_t, 0), start_ns);
        assert_near(replay.drains, loop.drains, loop.drains / 10);
        g_array_unref(replay.stalls);
    }
}

static void late_threads_get_rings_and_no_two_overlap(void **)
{
    start_afresh(RING_MAIN);
    emit(EVENT_PHASE, PHASE_MAIN, 0, 0);
    for (int worker = 0; worker < 400; worker++) {
        ring_writer = (struct ring_writer){.ring_class = RING_WORKER};
        keeper = (struct keeper){};
        emit(EVENT_PHASE, PHASE_MAIN, 0, 0);
        assert_true(ring_writer.ring || worker >= 32);
    }
    assert_true(shim.arena->homeless_events > 0);
    uint32_t end = ARENA_HEADER_BLOCKS;
    for (uint32_t i = 0; i < shim.arena->ring_count; i++) {
        assert_int_equal(shim.arena->rings[i].first_block, end);
        end += shim.arena->rings[i].blocks;
    }
    assert_true(end <= shim.arena_blocks);
}

static void a_file_that_is_cut_short_reads_as_empty(void **)
{
    start_afresh(RING_POOL);
    shim.arena->magic = ARENA_MAGIC;
    for (uint64_t number = 0; number < 200; number++)
        write_numbered(number);
    int fd = memfd_create("file", MFD_CLOEXEC);
    assert_int_equal(write(fd, shim.arena, ARENA_SIZE), ARENA_SIZE);
    g_autoptr(ArenaMap) file = arena_map_open(fd, NULL);
    g_autofree struct ring_reader *reader = first_ring(file);
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_null(ring_reader_peek(reader));
    assert_int_equal(file->arena->magic, 0);
    close(fd);
}

RUN_UNIT_TESTS(cmocka_unit_test(each_reader_gets_every_event_or_counts_it_lost),
               cmocka_unit_test(quick_events_of_every_size_stay_inside_their_blocks),
               cmocka_unit_test(a_reader_makes_the_pages_that_a_busy_writer_will_need),
               cmocka_unit_test(nothing_is_torn_while_the_writer_laps),
               cmocka_unit_test(every_stall_outlives_the_fast_ring_and_the_totals_add_up),
               cmocka_unit_test(an_endless_stall_keeps_its_start_in_little_room),
               cmocka_unit_test(late_threads_get_rings_and_no_two_overlap),
               cmocka_unit_test(a_file_that_is_cut_short_reads_as_empty))
