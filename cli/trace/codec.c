#include "cli/trace/codec.h"

#include "cli/base/varint.h"
#include "preload/arena.h"

enum {
    CODE_SWITCH_THREAD = 0,                 /* no event has type 0 */
    MOST_FIXED_BYTES = 5 * VARINT_MAX_SIZE, /* of an event, in any one column */
    RESERVED_EVENTS = 128,
};

static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t coded)
{
    return coded >> 1 ^ -(coded & 1);
}

static void reserve(struct column *column, size_t size)
{
    size_t used = column_size(column);
    if (column->capacity - used >= size)
        return;
    column->capacity = 2 * column->capacity + size;
    column->bytes = g_realloc(column->bytes, column->capacity);
    column->end = column->bytes + used;
}

static inline uint8_t *put_code(uint8_t *at, uint16_t code)
{
    return mempcpy(at, &code, sizeof code);
}

/* All but the event's data. It works on copies, since a store of a byte might change anything else. */
static inline void put_fixed_parts(struct event_encoder *encoder, const struct event *event, uint32_t size)
{
    struct codec_context *last = &encoder->context;
    struct column *columns = encoder->columns;
    uint8_t *codes = columns[COLUMN_CODES].end, *operands = columns[COLUMN_OPERANDS].end;
    if (event->tid != last->tid || event->pid != last->pid) {
        codes = put_code(codes, CODE_SWITCH_THREAD);
        operands = varint_put(operands, zigzag((uint64_t)event->pid - last->pid));
        operands = varint_put(operands, zigzag((uint64_t)event->tid - event->pid));
        last->pid = event->pid;
        last->tid = event->tid;
    }
    const struct event copy = *event;
    uint64_t delta_ns = copy.time_ns - last->time_ns;
    last->time_ns = copy.time_ns;
    columns[COLUMN_TIMES].end = varint_put(columns[COLUMN_TIMES].end, zigzag(delta_ns));
    uint32_t code = event_code(copy.type, copy.kind, 0, 0, size);
    if (copy.value) {
        code |= CODE_HAS_VALUE;
        operands = varint_put(operands, zigzag((uint64_t)(int64_t)copy.value));
    }
    if (copy.id) {
        code |= CODE_HAS_ID;
        operands = varint_put(operands, zigzag(copy.id - last->ids[copy.type]));
        last->ids[copy.type] = copy.id;
    }
    columns[COLUMN_CODES].end = put_code(codes, code);
    columns[COLUMN_OPERANDS].end = operands;
    encoder->count++;
}

static G_GNUC_NO_INLINE void reserve_and_add(struct event_encoder *encoder, const struct event *event)
{
    for (int column = 0; column < COLUMN_COUNT; column++)
        reserve(&encoder->columns[column],
                (size_t)RESERVED_EVENTS * MOST_FIXED_BYTES + (column == COLUMN_OPERANDS ? event->size : 0));
    encoder->reserved_count = encoder->count + RESERVED_EVENTS;
    put_fixed_parts(encoder, event, event->size);
    struct column *operands = &encoder->columns[COLUMN_OPERANDS];
    if (event->size)
        operands->end = mempcpy(varint_put(operands->end, event->size), event->data, event->size);
}

void encoder_add(struct event_encoder *encoder, const struct event *event)
{
    if (G_UNLIKELY(event->size || encoder->count >= encoder->reserved_count))
        reserve_and_add(encoder, event);
    else
        put_fixed_parts(encoder, event, 0);
}

size_t encoder_size(const struct event_encoder *encoder)
{
    size_t size = 0;
    for (int column = 0; column < COLUMN_COUNT; column++)
        size += column_size(&encoder->columns[column]);
    return size;
}

void encoder_take(struct event_encoder *encoder, GByteArray *out)
{
    uint32_t sizes[] = {column_size(&encoder->columns[COLUMN_CODES]),
                        column_size(&encoder->columns[COLUMN_TIMES])};
    g_byte_array_append(out, (const uint8_t *)sizes, sizeof sizes);
    for (struct column *column = encoder->columns; column < encoder->columns + COLUMN_COUNT; column++) {
        if (column_size(column))
            g_byte_array_append(out, column->bytes, column_size(column));
        column->end = column->bytes;
    }
    encoder->context = (struct codec_context){};
    encoder->count = encoder->reserved_count = 0;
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
