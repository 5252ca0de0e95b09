/* Events to bytes and back. Codes, times and operands go in separate columns, which compress far better. */
#pragma once

#include "cli/model/model.h"

enum {
    COLUMN_CODES,
    COLUMN_TIMES,
    COLUMN_OPERANDS,
    COLUMN_COUNT
};

struct column {
    uint8_t *bytes, *end;
    size_t capacity;
};

static inline size_t column_size(const struct column *column)
{
    return (uintptr_t)column->end - (uintptr_t)column->bytes;
}

/* What one event is written as a difference from. */
struct codec_context {
    uint64_t time_ns;
    uint32_t pid, tid;
    uint64_t ids[EVENT_TYPE_LIMIT];
};

/* Starts zeroed. */
struct event_encoder {
    struct column columns[COLUMN_COUNT];
    struct codec_context context;
    uint32_t count;
    uint32_t reserved_count; /* up to this count, the columns have room for events without data */
};

void encoder_add(struct event_encoder *encoder, const struct event *event);
size_t encoder_size(const struct event_encoder *encoder);

/* Moves the events to the end of `out`, and starts afresh. */
void encoder_take(struct event_encoder *encoder, GByteArray *out);
void encoder_release(struct event_encoder *encoder);

/* False if the bytes are malformed; the events before the fault have then been consumed. */
bool events_decode(const uint8_t *bytes, size_t size, event_consumer *consume, void *context);
