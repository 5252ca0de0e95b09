#include "preload/ring.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/slow_ring.h"

thread_local alignas(CPU_CACHE_LINE) struct ring_writer ring_writer;

enum {
    FEWEST_BLOCKS = 2,
    SLOW_SHARE = 6, /* of a JS thread's blocks */
    STEADY_PAIR_TICKS = 2000,
};

struct clock_pair clocks_now(void)
{
    /* An interrupt between the readings would put the two clocks out of step. */
    for (int tries_left = 3;; tries_left--) {
        uint64_t before = ticks_now(), ns = monotonic_now(), width = ticks_now() - before;
        if (width < STEADY_PAIR_TICKS || !tries_left)
            return (struct clock_pair){shim.uses_tsc ? before + width / 2 : ns, ns};
    }
}

static uint32_t blocks_for(enum ring_class ring_class, uint32_t left)
{
    /* 6 MiB holds 0.2 s or more of the hottest loop, which is plenty for a collector that is there. */
    static const struct {
        uint32_t collected, share;
    } sizes[] = {
        [RING_HELPER] = {16, 512},
        [RING_MAIN] = {1536, 2},
        [RING_WORKER] = {1536, 16},
        [RING_POOL] = {128, 128},
    };
    uint32_t blocks = shim.arena_blocks / sizes[ring_class].share;
    if (shim.has_collector && blocks > sizes[ring_class].collected)
        blocks = sizes[ring_class].collected;
    /* Rings shrink as the arena fills, so that late threads still get one. */
    uint32_t fair = ring_class == RING_MAIN ? left : left > shim.arena_blocks / 4 ? left / 8 : left / 32;
    blocks = blocks < fair ? blocks : fair;
    return blocks > FEWEST_BLOCKS ? blocks : FEWEST_BLOCKS;
}

/* Each ring's place, out of the reach of other processes. */
static struct place {
    uint32_t first_block, blocks;
    bool has_slow_ring;
} places[ARENA_MAX_RINGS];
static _Atomic uint32_t used_blocks = ARENA_HEADER_BLOCKS, ring_count;

static void take_ring(struct ring_writer *writer, uint32_t index, uint32_t tid)
{
    writer->ring = &shim.arena->rings[index];
    writer->blocks = (struct block *)shim.arena + places[index].first_block;
    writer->block_count = places[index].blocks;
    writer->head = atomic_load(&writer->ring->head);
    atomic_store(&writer->ring->owner, tid);
}

static int reuse_ring(enum ring_class ring_class, uint32_t tid)
{
    uint32_t count = atomic_load(&ring_count);
    for (uint32_t i = 0; i < count && i < ARENA_MAX_RINGS; i++) {
        struct ring *ring = &shim.arena->rings[i];
        uint32_t nobody = 0;
        if (atomic_load(&ring->head) && places[i].blocks && ring->ring_class == ring_class &&
            atomic_compare_exchange_strong(&ring->owner, &nobody, tid))
            return (int)i;
    }
    return -1;
}

static void set_up_ring(uint32_t index, enum ring_class ring_class, struct place place)
{
    struct ring *ring = &shim.arena->rings[index];
    places[index] = place;
    ring->first_block = place.first_block;
    ring->blocks = place.blocks;
    ring->ring_class = ring_class;
    atomic_fetch_add(&shim.arena->ring_count, 1);
}

static int new_ring(enum ring_class ring_class)
{
    uint32_t first = atomic_load(&used_blocks), blocks;
    do {
        if (shim.arena_blocks - first < FEWEST_BLOCKS)
            return -1;
        blocks = blocks_for(ring_class, shim.arena_blocks - first);
    } while (!atomic_compare_exchange_weak(&used_blocks, &first, first + blocks));

    bool runs_js = ring_class == RING_MAIN || ring_class == RING_WORKER;
    uint32_t slow_blocks = runs_js && blocks / SLOW_SHARE >= FEWEST_BLOCKS ? blocks / SLOW_SHARE : 0;
    uint32_t index = atomic_fetch_add(&ring_count, slow_blocks ? 2 : 1);
    if (index + 1 >= ARENA_MAX_RINGS)
        return -1;
    blocks -= slow_blocks;
    set_up_ring(index, ring_class, (struct place){first, blocks, slow_blocks > 0});
    if (slow_blocks)
        set_up_ring(index + 1, RING_SLOW, (struct place){first + blocks, slow_blocks, false});
    return (int)index;
}

static bool claim_ring(struct ring_writer *writer, uint64_t tick)
{
    int host_errno = errno;
    uint32_t tid = syscall(SYS_gettid);
    errno = host_errno;
    int index = reuse_ring(writer->ring_class, tid);
    if (index < 0)
        index = new_ring(writer->ring_class);
    writer->is_homeless = index < 0;
    if (writer->is_homeless)
        return false;
    take_ring(writer, index, tid);
    if (places[index].has_slow_ring)
        take_ring(slow_ring_start(tick), index + 1, tid);
    return true;
}

static void begin_block(struct ring_writer *writer)
{
    uint64_t events = 0;
    if (writer->head) {
        const struct block *last = ring_block(writer, writer->head);
        events = last->first_event +
                 (atomic_load_explicit(&last->fill, memory_order_relaxed) >> FILL_EVENTS_SHIFT);
    }

    struct block *block = ring_block(writer, ++writer->head);
    /* A fault on a read also maps the pages around, if a collector has touched them; one on a write does not.
     */
    (void)*(volatile uint32_t *)&block->tid;
    /* A reader checks the number again after copying, so it must change before anything else does. */
    atomic_store_explicit(&block->number, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    block->first_event = events;
    block->base = clocks_now();
    block->progress = iteration_clock.progress;
    block->tid = atomic_load_explicit(&writer->ring->owner, memory_order_relaxed);
    atomic_store_explicit(&block->fill, 0, memory_order_relaxed);
    /* Release: a reader that sees the number or the head sees this header, and the last block's whole fill.
     */
    atomic_store_explicit(&block->number, writer->head, memory_order_release);
    atomic_store_explicit(&writer->ring->head, writer->head, memory_order_release);

    writer->block = block;
    writer->next = block->words;
    writer->end = block->words + BLOCK_WORDS;
    writer->quick_end = shim.uses_tsc ? writer->end - EVENT_MAX_FIXED_WORDS + 1 : NULL;
    writer->last_tick = block->base.tick;
    writer->fill = 0;
}

bool ring_advance(struct ring_writer *writer, uint64_t tick)
{
    if (!shim.arena)
        return false;
    if (!writer->ring && (writer->is_homeless || !claim_ring(writer, tick))) {
        atomic_fetch_add_explicit(&shim.arena->homeless_events, 1, memory_order_relaxed);
        return false;
    }
    if (writer == &ring_writer && writer->block)
        slow_ring_before_advance(tick);
    begin_block(writer);
    return true;
}

void emit_data(enum event_type type, uint32_t kind, int32_t value, uint64_t id, const void *data,
               uint32_t size)
{
    ring_write(&ring_writer, ticks_now(), type, kind, value, id, data, size);
}

void emit_slowly(enum event_type type, uint32_t kind, int32_t value, uint64_t id)
{
    emit_data(type, kind, value, id, NULL, 0);
}

void ring_release(struct ring_writer *writer)
{
    if (writer->ring) {
        slow_ring_stop();
        writer->ring->loop = 0;
        atomic_store(&writer->ring->owner, 0);
    }
    *writer = (struct ring_writer){};
}
