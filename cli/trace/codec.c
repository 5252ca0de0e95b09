#include "cli/trace/codec.h"

#include "cli/base/varint.h"
#include "preload/arena.h"

enum {
    CODE_SWITCH_THREAD = 0, /* no event has type 0 */
    MOST_FIXED_BYTES = 5 * VARINT_MAX_SIZE,
};

static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t coded)
{
    return coded >> 1 ^ -(coded & 1);
}

static inline uint8_t *room_in(struct column *column, size_t size)
{
    if (G_UNLIKELY(column->capacity - column->size < size)) {
        column->capacity = 2 * column->capacity + size;
        column->bytes = g_realloc(column->bytes, column->capacity);
    }
    return column->bytes + column->size;
}

static inline void put_code(struct column *codes, uint16_t code)
{
    memcpy(room_in(codes, sizeof code), &code, sizeof code);
    codes->size += sizeof code;
}

void encoder_add(struct event_encoder *encoder, const struct event *event)
{
    struct codec_context *last = &encoder->context;
    struct column *codes = &encoder->columns[COLUMN_CODES], *times = &encoder->columns[COLUMN_TIMES];
    struct column *operands = &encoder->columns[COLUMN_OPERANDS];
    uint8_t *at = room_in(operands, MOST_FIXED_BYTES + (size_t)event->size);
    if (event->tid != last->tid || event->pid != last->pid) {
        put_code(codes, CODE_SWITCH_THREAD);
        at = varint_put(at, zigzag((uint64_t)event->pid - last->pid));
        at = varint_put(at, zigzag((uint64_t)event->tid - event->pid));
        last->pid = event->pid;
        last->tid = event->tid;
    }
    put_code(codes, event_code(event->type, event->kind, event->value, event->id, event->size));
    const uint8_t *times_end =
        varint_put(room_in(times, VARINT_MAX_SIZE), zigzag(event->time_ns - last->time_ns));
    times->size = times_end - times->bytes;
    last->time_ns = event->time_ns;
    if (event->value)
        at = varint_put(at, zigzag((uint64_t)(int64_t)event->value));
    if (event->id) {
        at = varint_put(at, zigzag(event->id - last->ids[event->type]));
        last->ids[event->type] = event->id;
    }
    if (event->size)
        at = mempcpy(varint_put(at, event->size), event->data, event->size);
    operands->size = at - operands->bytes;
    encoder->count++;
}

size_t encoder_size(const struct event_encoder *encoder)
{
    size_t size = 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        size += encoder->columns[column].size;
    return size;
}

void encoder_take(struct event_encoder *encoder, GByteArray *out)
{
    uint32_t sizes[] = {encoder->columns[COLUMN_CODES].size, encoder->columns[COLUMN_TIMES].size};
    g_byte_array_append(out, (const uint8_t *)sizes, sizeof sizes);
    for (struct column *column = encoder->columns; column < encoder->columns + COLUMN_COUNT; column++) {
        if (column->size)
            g_byte_array_append(out, column->bytes, column->size);
        column->size = 0;
    }
    encoder->context = (struct codec_context){};
    encoder->count = 0;
}

void encoder_release(struct event_encoder *encoder)
{
    for (int column = 0; column < COLUMN_COUNT; column++)
        g_free(encoder->columns[column].bytes);
}

struct cursor {
    const uint8_t *at, *end;
    bool overran;
};

static inline uint64_t take_varint(struct cursor *cursor)
{
    uint64_t value;
    cursor->overran |= !varint_take(&cursor->at, cursor->end, &value);
    return value;
}

bool events_decode(const uint8_t *bytes, size_t size, event_consumer *consume, void *context)
{
    uint32_t sizes[2];
    if (size < sizeof sizes)
        return size == 0;
    memcpy(sizes, bytes, sizeof sizes);
    if ((uint64_t)sizes[COLUMN_CODES] + sizes[COLUMN_TIMES] > size - sizeof sizes || sizes[COLUMN_CODES] % 2)
        return false;
    const uint8_t *codes = bytes + sizeof sizes, *codes_end = codes + sizes[COLUMN_CODES];
    struct cursor times = {codes_end, codes_end + sizes[COLUMN_TIMES], false};
    struct cursor operands = {times.end, bytes + size, false};

    uint64_t ids[EVENT_TYPE_LIMIT] = {};
    struct event event = {};
    for (; codes < codes_end; codes += sizeof(uint16_t)) {
        uint16_t code;
        memcpy(&code, codes, sizeof code);
        if (code == CODE_SWITCH_THREAD) {
            event.pid += unzigzag(take_varint(&operands));
            event.tid = event.pid + unzigzag(take_varint(&operands));
            continue;
        }
        event.type = code % EVENT_TYPE_LIMIT;
        event.kind = (code >> CODE_KIND_SHIFT) % EVENT_KIND_LIMIT;
        event.time_ns += unzigzag(take_varint(&times));
        event.value = code & CODE_HAS_VALUE ? (int32_t)unzigzag(take_varint(&operands)) : 0;
        event.id = code & CODE_HAS_ID ? ids[event.type] += unzigzag(take_varint(&operands)) : 0;
        uint64_t data_size = code & CODE_HAS_DATA ? take_varint(&operands) : 0;
        if (times.overran || operands.overran || data_size > (size_t)(operands.end - operands.at))
            return false;
        event.data = operands.at;
        event.size = data_size;
        operands.at += data_size;
        consume(context, &event);
    }
    return !operands.overran;
}
