/*
 * Spans wait in a queue until those that started before them have closed. When a long span holds up too
 * many, its end is looked up: the carries tell which chunk it closes in, and that chunk decodes alone.
 */
#include "cli/trace/playback.h"

enum {
    QUEUE_SIZE = 1 << 15,
    MOST_QUEUED_TEXT = 8 << 20
};

struct waiting {
    struct span span;
    const struct span
        *open; /* the model's own, so that most spans are never copied; NULL once `span` is final */
};

struct playback {
    struct trace_reader *reader;
    struct playback_options options;
    struct waiting *queue;
    uint64_t head, tail; /* a span's tag is its place in this count; 0 is no place */
    uint64_t origin;     /* the tag at the start of the memory */
    size_t text_size;
    size_t chunk;
    GHashTable *carried; /* while the first carry is fed: the spans that it opens, in no order */
    bool has_stopped;
};

static struct waiting *place(const struct playback *playback, uint64_t tag)
{
    return &playback->queue[(tag - playback->origin) & (playback->options.queue_size - 1)];
}

static guint span_hash(const void *key)
{
    const struct span *span = key;
    return span->start_ns * 31 + span->tid;
}

static gboolean is_same_span(const void *left_span, const void *right_span)
{
    const struct span *left = left_span, *right = right_span;
    return left->start_ns == right->start_ns && left->tid == right->tid && left->type == right->type &&
           left->depth == right->depth && left->phase == right->phase && left->id == right->id;
}

static void settle(struct playback *playback, struct waiting *waiting, const struct span *span)
{
    waiting->span = *span;
    waiting->open = NULL;
    if (span_has_text(span)) {
        waiting->span.text.bytes = g_string_free(g_string_new_len(span->text.bytes, span->text.size), FALSE);
        playback->text_size += span->text.size;
    }
}

struct lookup {
    struct playback *playback;
    const struct span *wanted;
    bool was_seen;
    GHashTable *open; /* the queue's open spans */
};

static void notice_opened(void *context, const struct model_thread *, struct span *span)
{
    struct lookup *lookup = context;
    lookup->was_seen |= is_same_span(span, lookup->wanted);
}

static bool is_open_at_start_of(struct playback *playback, size_t chunk, const struct span *span)
{
    if (chunk >= playback->reader->chunk_count)
        return false;
    struct lookup lookup = {.wanted = span};
    g_autoptr(Model) model = model_new();
    model_add_sink(model, &(struct model_sink){.context = &lookup, .opened = notice_opened});
    return trace_reader_feed(playback->reader, chunk, SECTION_CARRY, model, NULL) && lookup.was_seen;
}

static size_t last_chunk_with(struct playback *playback, const struct span *span)
{
    /* Most spans end soon, so probe near first. */
    size_t chunk = playback->chunk, step = 1;
    for (; is_open_at_start_of(playback, chunk + step, span); step *= 2)
        chunk += step;
    for (step /= 2; step; step /= 2)
        if (is_open_at_start_of(playback, chunk + step, span))
            chunk += step;
    return chunk;
}

static void settle_if_open(void *context, const struct model_thread *, const struct span *span)
{
    struct lookup *lookup = context;
    /* A span of no length may look like an open one that began in the same nanosecond. */
    if (!span->dur_ns && !span->unfinished && span->type != SPAN_OUTPUT)
        return;
    struct waiting *waiting = g_hash_table_lookup(lookup->open, span);
    if (waiting) {
        g_hash_table_remove(lookup->open, span);
        settle(lookup->playback, waiting, span);
    }
}

/* Closes the head of the queue, and every other open span that ends in the same chunk. */
static void look_ahead(struct playback *playback)
{
    struct waiting *head = place(playback, playback->head);
    size_t chunk = last_chunk_with(playback, head->open);
    g_autoptr(GHashTable) open = g_hash_table_new(span_hash, is_same_span);
    for (uint64_t tag = playback->head; tag < playback->tail; tag++)
        if (place(playback, tag)->open)
            g_hash_table_insert(open, (void *)place(playback, tag)->open, place(playback, tag));

    struct lookup lookup = {.playback = playback, .open = open};
    g_autoptr(Model) model = model_new();
    model_add_sink(model, &(struct model_sink){.context = &lookup, .closed = settle_if_open});
    struct trace_reader *reader = playback->reader;
    if (trace_reader_feed(reader, chunk, SECTION_CARRY, model, NULL) &&
        trace_reader_feed(reader, chunk, SECTION_EVENTS, model, NULL) && chunk + 1 == reader->chunk_count)
        model_finish(model, reader->end_ns);
}

static void deliver(struct playback *playback, const struct span *span)
{
    if (!playback->has_stopped &&
        (span_end_ns(span) >= playback->options.from_ns || span_is_about_process(span)))
        playback->has_stopped = !playback->options.consume(playback->options.context, span);
}

static void release_closed(struct playback *playback)
{
    for (; playback->head < playback->tail && !place(playback, playback->head)->open; playback->head++) {
        const struct span *span = &place(playback, playback->head)->span;
        deliver(playback, span);
        if (span_has_text(span)) {
            playback->text_size -= span->text.size;
            g_free((char *)span->text.bytes);
        }
    }
}

static void release_head(struct playback *playback)
{
    struct waiting *head = place(playback, playback->head);
    if (!playback->has_stopped)
        look_ahead(playback);
    /* Still open only if the file is damaged further on. */
    if (head->open) {
        struct span cut = *head->open;
        cut.unfinished = true;
        settle(playback, head, &cut);
    }
    release_closed(playback);
}

static void on_opened(void *context, const struct model_thread *, struct span *span)
{
    struct playback *playback = context;
    if (G_UNLIKELY(playback->carried)) {
        g_hash_table_add(playback->carried, span);
        return;
    }
    if (span->start_ns > playback->options.to_ns || playback->has_stopped)
        return;
    if (playback->tail - playback->head == playback->options.queue_size ||
        playback->text_size > MOST_QUEUED_TEXT)
        release_head(playback);
    /* The queue is mostly short, and then stays in the cache. */
    if (playback->head == playback->tail)
        playback->origin = playback->tail;
    span->tag = playback->tail++;
    place(playback, span->tag)->open = span;
}

static void on_closed(void *context, const struct model_thread *, const struct span *span)
{
    struct playback *playback = context;
    if (G_UNLIKELY(playback->carried)) {
        g_hash_table_remove(playback->carried, span);
        deliver(playback, span);
    } else if (span->tag >= playback->head && place(playback, span->tag)->open) {
        if (span->tag == playback->head) {
            deliver(playback, span);
            playback->head++;
        } else {
            settle(playback, place(playback, span->tag), span);
        }
        release_closed(playback);
    }
}

static int by_start(const void *left_span, const void *right_span)
{
    const struct span *left = left_span, *right = right_span;
    return left->start_ns != right->start_ns ? (left->start_ns > right->start_ns ? 1 : -1)
                                             : left->depth - right->depth;
}

static bool feed_first_carry(struct playback *playback, struct model *model, GError **error)
{
    g_autoptr(GHashTable) carried = playback->carried = g_hash_table_new(NULL, NULL);
    bool is_sound = trace_reader_feed(playback->reader, playback->chunk, SECTION_CARRY, model, error);
    playback->carried = NULL;
    g_autoptr(GList) spans = g_list_sort(g_hash_table_get_keys(carried), by_start);
    for (const GList *span = spans; span; span = span->next)
        on_opened(playback, NULL, span->data);
    return is_sound;
}

static bool play_chunks(struct playback *playback, GError **error)
{
    struct trace_reader *reader = playback->reader;
    const struct playback_options *options = &playback->options;
    size_t first = playback->chunk = trace_reader_seek(reader, options->from_ns);
    size_t last = trace_reader_seek(reader, options->to_ns + 1);
    g_autoptr(Model) model = model_new();
    model_add_sink(model,
                   &(struct model_sink){.context = playback, .opened = on_opened, .closed = on_closed});

    bool is_sound = feed_first_carry(playback, model, error);
    while (is_sound &&
           (is_sound = trace_reader_feed(reader, playback->chunk, SECTION_EVENTS, model, error)) &&
           playback->chunk < last && !playback->has_stopped) {
        playback->chunk++;
        if (options->progress)
            options->progress(options->context,
                              (double)(playback->chunk - first) / (double)(last + 1 - first));
    }
    if (!is_sound)
        model_finish(model, reader->chunks[playback->chunk].header.start_ns);
    else if (playback->chunk + 1 == reader->chunk_count)
        model_finish(model, reader->end_ns);
    while (playback->head < playback->tail)
        release_head(playback);
    return is_sound;
}

bool trace_play(struct trace_reader *reader, const struct playback_options *options, GError **error)
{
    struct playback playback = {.reader = reader, .options = *options, .head = 1, .tail = 1};
    if (!options->to_ns || options->to_ns == UINT64_MAX)
        playback.options.to_ns = UINT64_MAX - 1;
    if (!options->queue_size)
        playback.options.queue_size = QUEUE_SIZE;
    playback.queue = g_new(struct waiting, playback.options.queue_size);
    bool is_sound = !reader->chunk_count || play_chunks(&playback, error);
    g_free(playback.queue);
    if (!is_sound)
        return false;
    return playback.has_stopped || playback.chunk + 1 < reader->chunk_count ||
           trace_reader_check_tail(reader, error);
}
