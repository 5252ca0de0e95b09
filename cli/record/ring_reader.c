#include "cli/record/ring_reader.h"

#include "cli/base/clock.h"
#include "cli/target/process.h"

enum {
    MOST_RETRIES = 8,
    BLOCKS_AHEAD = 48
};

static void go_to_block(struct ring_reader *reader, uint64_t number)
{
    reader->number = number;
    reader->has_header = false;
    reader->words_copied = reader->words_read = 0;
}

/* Copies the words that are new in the current block. False if the writer has taken the block back. */
static bool copy_block(struct ring_reader *reader)
{
    if (!block_copy(ring_view_block(&reader->view, reader->number), reader->number, &reader->copy,
                    reader->words_copied))
        return false;
    reader->words_copied = atomic_load_explicit(&reader->copy.fill, memory_order_relaxed);
    return true;
}

/* A time in the future would hold up the rest of the ring. */
static uint64_t latest_time(const struct ring_reader *reader)
{
    return reader->origin->is_past ? UINT64_MAX : monotonic_ns();
}

static uint32_t our_tid(const struct ring_origin *origin, uint32_t host_tid)
{
    return host_tid == origin->inner_pid      ? origin->pid
           : origin->pid == origin->inner_pid ? host_tid
                                              : process_outer_tid(origin->pid, host_tid);
}

static uint64_t time_of_first_event(const struct ring_reader *reader)
{
    uint64_t tick = reader->copy.base.tick;
    event_decode(reader->copy.words, reader->copy.words + reader->words_copied, &tick, &(struct event){});
    return tick_clock_time(reader->origin->clock, tick);
}

static struct event *add_event(struct ring_reader *reader, enum event_type type, uint64_t time_ns)
{
    struct event *event = reader->stream.end++;
    *event = (struct event){.time_ns = time_ns, .pid = reader->origin->pid, .tid = reader->tid, .type = type};
    return event;
}

static void enter_block(struct ring_reader *reader)
{
    const struct block *block = &reader->copy;
    uint32_t last_tid = reader->tid;
    if (block->tid != reader->host_tid || !reader->tid) {
        reader->host_tid = block->tid;
        reader->tid = our_tid(reader->origin, block->tid);
    }
    reader->has_header = true;
    reader->tick = block->base.tick;
    bool has_gap = reader->next_event < block->first_event;
    uint64_t start_ns = 0;
    if (has_gap || reader->owes_loop) {
        uint64_t first_ns = time_of_first_event(reader), latest_ns = latest_time(reader);
        start_ns = MIN(first_ns, latest_ns);
    }
    if (has_gap) {
        struct event *loss = add_event(reader, EVENT_LOSS, last_tid ? reader->last_ns : start_ns);
        loss->count = block->first_event - reader->next_event;
        loss->tid = last_tid ? last_tid : reader->tid;
        /* If the ring has a new owner, the end of the old one was among the lost. */
        if (loss->tid != reader->tid)
            add_event(reader, EVENT_THREAD_END, start_ns)->tid = last_tid;
        reader->owes_loop |= loss->tid != reader->tid || !last_tid;
    }
    reader->next_event = block->first_event;

    const struct ring *ring = reader->view.ring;
    if (reader->owes_loop && ring->loop && atomic_load(&ring->owner) == block->tid) {
        struct event *loop = add_event(reader, EVENT_LOOP, start_ns);
        loop->kind = ring->run_flags % EVENT_KIND_LIMIT;
        loop->fd = ring->epoll_fd;
        loop->address = ring->loop;
    }
    reader->owes_loop = false;
}

static void decode_batch(struct ring_reader *reader)
{
    const uint32_t *at = reader->copy.words + reader->words_read,
                   *end = reader->copy.words + reader->words_copied;
    const struct ring_origin origin = *reader->origin;
    struct event *first = reader->stream.end, *event = first;
    uint64_t tick = reader->tick;
    for (; at < end && event < reader->batch + RING_BATCH && (at = event_decode(at, end, &tick, event));
         event++) {
        event->time_ns = tick_clock_time(origin.clock, tick);
        event->pid = origin.pid;
        event->tid = reader->tid;
    }
    reader->tick = tick;
    /* The rest of a garbled block shows as a loss at the next one. */
    reader->words_read = at ? at - reader->copy.words : BLOCK_WORDS;
    reader->words_copied = MAX(reader->words_copied, reader->words_read);
    reader->next_event += event - first;
    reader->stream.end = event;
    if (event == first)
        return;
    if (G_UNLIKELY(event[-1].time_ns - reader->last_ns > (uint64_t)NS_PER_S))
        for (uint64_t latest_ns = latest_time(reader); first < event; first++)
            first->time_ns = MIN(first->time_ns, latest_ns);
    reader->last_ns = event[-1].time_ns;
}

/* A ring's pages come into being when first touched, which takes microseconds: better ours than the host's.
 */
static void touch_ahead(const struct ring_reader *reader)
{
    uint64_t number = reader->number + BLOCKS_AHEAD;
    if (!reader->origin->is_past && reader->number > BLOCKS_AHEAD / 4 && number <= reader->view.block_count)
        (void)*(const volatile uint32_t *)&ring_view_block(&reader->view, number)->tid;
}

/* Finds unread words, moving on to later blocks as needed. */
static bool find_words(struct ring_reader *reader)
{
    for (int retries = 0; reader->words_read == reader->words_copied && retries < MOST_RETRIES; retries++) {
        /* Read first: only a head seen before the copy proves that the block was complete. */
        uint64_t head = reader->view.head =
            atomic_load_explicit(&reader->view.ring->head, memory_order_acquire);
        if (!copy_block(reader)) {
            if (head <= reader->number)
                return false;
            /* Start well ahead of the writer, or it would catch up at once. */
            uint64_t safe = ring_view_oldest(&reader->view, reader->view.block_count / 4 * 3 + 1);
            go_to_block(reader, MAX(reader->number + 1, safe));
        } else if (reader->words_read == reader->words_copied) {
            if (head <= reader->number)
                return false;
            go_to_block(reader, reader->number + 1);
            touch_ahead(reader);
        }
    }
    return reader->words_read < reader->words_copied;
}

static bool refill(struct event_stream *stream)
{
    struct ring_reader *reader = (struct ring_reader *)stream;
    stream->next = stream->end = reader->batch;
    if (!find_words(reader))
        return false;
    if (!reader->has_header)
        enter_block(reader);
    decode_batch(reader);
    return stream->next < stream->end;
}

struct ring_reader *ring_reader_new(const struct ring_view *view, const struct ring_origin *origin,
                                    uint64_t first_block)
{
    struct ring_reader *reader = g_new0(struct ring_reader, 1);
    reader->stream = (struct event_stream){reader->batch, reader->batch, refill};
    reader->origin = origin;
    reader->view = *view;
    reader->owes_loop = first_block > 1;
    reader->next_event = first_block > 1 ? UINT64_MAX : 0;
    go_to_block(reader, first_block);
    return reader;
}

const struct event *ring_reader_peek(struct ring_reader *reader)
{
    struct event_stream *stream = &reader->stream;
    return stream->next < stream->end || refill(stream) ? stream->next : NULL;
}
