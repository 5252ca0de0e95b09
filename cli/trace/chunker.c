#include "cli/trace/chunker.h"

#include <zstd.h>

#include "cli/base/clock.h"
#include "cli/trace/codec.h"

enum {
    EVENTS_PER_CHUNK = 1 << 16,
    BYTES_PER_CHUNK = 1 << 20,
    CARRY_SHARE = 4, /* a chunk holds this many times its carry, so carries cannot outgrow the trace */
    SMALL_CARRY = 256,
    COMPRESSION_LEVEL = 1,
};

static constexpr uint64_t LONGEST_WAIT_NS = 200 * NS_PER_MS;

struct chunker {
    struct chunker_options options;
    chunk_summarizer *summarize;
    void *summary_context;
    struct event_encoder carry, events;
    struct chunk_header header;
    size_t most_events, most_bytes;
    ZSTD_CCtx *compressor;
    GByteArray *plain, *chunk;
};

struct chunker *chunker_new(const struct chunker_options *options)
{
    struct chunker *chunker = g_new0(struct chunker, 1);
    chunker->options = *options;
    if (!options->events_per_chunk)
        chunker->options.events_per_chunk = EVENTS_PER_CHUNK;
    chunker->compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(chunker->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(chunker->compressor, ZSTD_c_checksumFlag, 1);
    chunker->plain = g_byte_array_new();
    chunker->chunk = g_byte_array_new();
    return chunker;
}

void chunker_free(struct chunker *chunker)
{
    if (!chunker)
        return;
    encoder_release(&chunker->carry);
    encoder_release(&chunker->events);
    ZSTD_freeCCtx(chunker->compressor);
    g_byte_array_unref(chunker->plain);
    g_byte_array_unref(chunker->chunk);
    g_free(chunker);
}

void chunker_summarize_with(struct chunker *chunker, chunk_summarizer *summarize, void *context)
{
    chunker->summarize = summarize;
    chunker->summary_context = context;
}

static void add_to_carry(void *encoder, const struct event *event)
{
    encoder_add(encoder, event);
}

static void begin_chunk(struct chunker *chunker, uint64_t time_ns)
{
    model_carry(chunker->options.model, chunker->options.only_pid, add_to_carry, &chunker->carry);
    chunker->header = (struct chunk_header){.magic = CHUNK_MAGIC, .start_ns = time_ns, .end_ns = time_ns};
    chunker->most_events = MAX(chunker->options.events_per_chunk, (size_t)chunker->carry.count * CARRY_SHARE);
    chunker->most_bytes = MAX(BYTES_PER_CHUNK, encoder_size(&chunker->carry) * CARRY_SHARE);
}

static void pack_section(struct chunker *chunker, enum chunk_section section)
{
    GByteArray *plain = chunker->plain, *chunk = chunker->chunk;
    if (!plain->len)
        return;
    size_t start = chunk->len, room = ZSTD_compressBound(plain->len);
    g_byte_array_set_size(chunk, start + room);
    size_t size = ZSTD_compress2(chunker->compressor, chunk->data + start, room, plain->data, plain->len);
    if (ZSTD_isError(size))
        g_error("cannot compress: %s", ZSTD_getErrorName(size));
    g_byte_array_set_size(chunk, start + size);
    g_byte_array_set_size(plain, 0);
    chunker->header.sizes[section] = size;
}

void chunker_cut(struct chunker *chunker, uint64_t now_ns, enum trace_ending ending)
{
    if (!chunker->events.count && ending == ENDING_NONE)
        return;
    if (!chunker->events.count)
        begin_chunk(chunker, now_ns);
    struct chunk_header *header = &chunker->header;
    header->ending = ending;
    header->end_ns = MAX(header->end_ns, now_ns);
    header->event_count = chunker->events.count;

    g_byte_array_set_size(chunker->chunk, sizeof *header);
    encoder_take(&chunker->carry, chunker->plain);
    pack_section(chunker, SECTION_CARRY);
    encoder_take(&chunker->events, chunker->plain);
    pack_section(chunker, SECTION_EVENTS);
    if (chunker->summarize)
        chunker->summarize(chunker->summary_context, header->event_count, chunker->plain);
    pack_section(chunker, SECTION_SUMMARY);
    header->checksum = HEADER_CHECKSUM(header);
    memcpy(chunker->chunk->data, header, sizeof *header);
    chunker->options.consume(chunker->options.context, header, chunker->chunk);
}

static inline bool is_full(const struct chunker *chunker)
{
    return chunker->events.count >= chunker->most_events ||
           column_size(&chunker->events.columns[COLUMN_OPERANDS]) >= chunker->most_bytes;
}

static inline void append(struct chunker *chunker, const struct event *event)
{
    chunker->header.end_ns = event->time_ns;
    encoder_add(&chunker->events, event);
}

static G_GNUC_NO_INLINE void add_unusual(struct chunker *chunker, const struct event *event)
{
    if (event->type == EVENT_SUBMIT_CAPTURE)
        return;
    if (is_full(chunker))
        chunker_cut(chunker, 0, ENDING_NONE);
    if (!chunker->events.count)
        begin_chunk(chunker, event->time_ns);
    if (event->type == EVENT_LOSS)
        chunker->header.lost_events += event->count;
    append(chunker, event);
}

void chunker_add(struct chunker *chunker, const struct event *event)
{
    if (G_UNLIKELY(event->type == EVENT_SUBMIT_CAPTURE || event->type == EVENT_LOSS ||
                   !chunker->events.count || is_full(chunker)))
        add_unusual(chunker, event);
    else
        append(chunker, event);
}

void chunker_tick(struct chunker *chunker, uint64_t now_ns)
{
    uint64_t wait_ns = LONGEST_WAIT_NS * (1 + chunker->carry.count / SMALL_CARRY);
    if (chunker->events.count && now_ns >= chunker->header.start_ns + wait_ns)
        chunker_cut(chunker, now_ns, ENDING_NONE);
}
