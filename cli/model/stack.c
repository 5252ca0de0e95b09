#include "cli/model/stack.h"

#include "cli/base/varint.h"

/* A stored field's tag is its place in one of the tables below: add at the end, and never reorder. */
enum field_type {
    NUMBER,
    TEXT,
    FRAMES
};

struct field {
    enum field_type type;
    size_t offset;
    uint64_t limit; /* of an enumeration */
};

#define SAMPLE(member) offsetof(struct stack_sample, member)
static const struct field sample_fields[] = {
    {FRAMES, SAMPLE(frames), 0},
    {NUMBER, SAMPLE(time_ns), 0},
    {NUMBER, SAMPLE(pid), 0},
    {NUMBER, SAMPLE(tid), 0},
    {NUMBER, SAMPLE(reason), SAMPLE_REASONS},
    {NUMBER, SAMPLE(weight_ns), 0},
    {NUMBER, SAMPLE(request), 0},
    {NUMBER, SAMPLE(state), THREAD_STATES},
    {NUMBER, SAMPLE(syscall), 0},
    {NUMBER, SAMPLE(syscall_argument), 0},
    {TEXT, SAMPLE(descriptor), 0},
    {NUMBER, SAMPLE(cpu_ns), 0},
    {NUMBER, SAMPLE(runqueue_ns), 0},
    {NUMBER, SAMPLE(vm_state), VM_STATES},
    {NUMBER, SAMPLE(dispatcher), DISPATCHERS},
    {NUMBER, SAMPLE(progress.known), 0},
    {NUMBER, SAMPLE(progress.async_id), 0},
    {NUMBER, SAMPLE(progress.async_ids_made), 0},
    {NUMBER, SAMPLE(progress.microtasks), 0},
    {NUMBER, SAMPLE(progress.timers), 0},
    {NUMBER, SAMPLE(progress.immediates), 0},
    {NUMBER, SAMPLE(truncated), 0},
    {TEXT, SAMPLE(problem), 0},
    {NUMBER, SAMPLE(progress.timer_gap), 0},
};

#define FRAME(member) offsetof(struct stack_frame, member)
static const struct field frame_fields[] = {
    {NUMBER, FRAME(kind), FRAME_KINDS},   {NUMBER, FRAME(inlined), 0},
    {TEXT, FRAME(at.function), 0},        {TEXT, FRAME(at.file), 0},
    {NUMBER, FRAME(at.line), 0},          {NUMBER, FRAME(at.column), 0},
    {TEXT, FRAME(generated.function), 0}, {TEXT, FRAME(generated.file), 0},
    {NUMBER, FRAME(generated.line), 0},   {NUMBER, FRAME(generated.column), 0},
    {NUMBER, FRAME(name_line), 0},        {NUMBER, FRAME(name_column), 0},
};

#define MEMBER(type, record, field) (*(type *)((char *)(record) + (field)->offset))

struct stack_sample *stack_sample_new(void)
{
    struct stack_sample *sample = g_new0(struct stack_sample, 1);
    sample->frames = g_array_new(false, false, sizeof(struct stack_frame));
    sample->texts = g_string_chunk_new(1024);
    return sample;
}

void stack_sample_free(struct stack_sample *sample)
{
    if (!sample)
        return;
    g_array_unref(sample->frames);
    g_string_chunk_free(sample->texts);
    g_free(sample);
}

static const char *keep_bytes(struct stack_sample *sample, const char *bytes, size_t size)
{
    size = strnlen(bytes, MIN(size, STACK_MAX_TEXT));
    if (size == 0)
        return NULL;
    if (g_utf8_validate_len(bytes, size, NULL))
        return g_string_chunk_insert_len(sample->texts, bytes, size);
    g_autofree char *valid = g_utf8_make_valid(bytes, size);
    return g_string_chunk_insert(sample->texts, valid);
}

const char *stack_sample_keep(struct stack_sample *sample, const char *text)
{
    return text ? keep_bytes(sample, text, STACK_MAX_TEXT) : NULL;
}

static struct stack_frame *append_frame(struct stack_sample *sample, const struct stack_frame *frame)
{
    if (sample->frames->len == STACK_MAX_FRAMES) {
        sample->truncated = true;
        return NULL;
    }
    g_array_append_vals(sample->frames, frame, 1);
    return stack_sample_frame(sample, sample->frames->len - 1);
}

void stack_sample_add(struct stack_sample *sample, const struct stack_frame *frame)
{
    struct stack_frame *copy = append_frame(sample, frame);
    for (size_t i = 0; copy && i < G_N_ELEMENTS(frame_fields); i++)
        if (frame_fields[i].type == TEXT) {
            const char **text = &MEMBER(const char *, copy, &frame_fields[i]);
            *text = stack_sample_keep(sample, *text);
        }
}

static void put_number(GByteArray *out, uint64_t value)
{
    uint8_t bytes[VARINT_MAX_SIZE];
    g_byte_array_append(out, bytes, varint_put(bytes, value) - bytes);
}

static void put_bytes(GByteArray *out, size_t tag, const void *bytes, size_t size)
{
    put_number(out, tag << 1 | 1);
    put_number(out, size);
    g_byte_array_append(out, bytes, size);
}

static void put_fields(GByteArray *out, const void *record, const struct field *fields, size_t count)
{
    for (size_t tag = 0; tag < count; tag++) {
        const struct field *field = &fields[tag];
        if (field->type == NUMBER && MEMBER(uint64_t, record, field)) {
            put_number(out, tag << 1);
            put_number(out, MEMBER(uint64_t, record, field));
        } else if (field->type == TEXT && MEMBER(char *, record, field)) {
            put_bytes(out, tag, MEMBER(char *, record, field), strlen(MEMBER(char *, record, field)));
        } else if (field->type == FRAMES) {
            const struct stack_sample *sample = record;
            g_autoptr(GByteArray) frame = g_byte_array_new();
            for (size_t i = 0; i < sample->frames->len; i++) {
                g_byte_array_set_size(frame, 0);
                put_fields(frame, stack_sample_frame(sample, i), frame_fields, G_N_ELEMENTS(frame_fields));
                put_bytes(out, tag, frame->data, frame->len);
            }
        }
    }
}

void stack_sample_encode(const struct stack_sample *sample, GByteArray *out)
{
    put_fields(out, sample, sample_fields, G_N_ELEMENTS(sample_fields));
}

static bool get_fields(struct stack_sample *sample, const uint8_t *at, size_t size, void *record,
                       const struct field *fields, size_t count)
{
    for (const uint8_t *end = at + size; at < end;) {
        uint64_t key, value;
        if (!varint_take(&at, end, &key) || !varint_take(&at, end, &value))
            return false;
        bool has_bytes = key & 1;
        if (has_bytes && value > (size_t)(end - at))
            return false;
        const uint8_t *bytes = at;
        at += has_bytes ? value : 0;
        if (key >> 1 >= count)
            continue;
        const struct field *field = &fields[key >> 1];
        if (has_bytes == (field->type == NUMBER))
            return false;
        if (field->type == NUMBER) {
            MEMBER(uint64_t, record, field) = field->limit && value >= field->limit ? 0 : value;
        } else if (field->type == TEXT) {
            MEMBER(const char *, record, field) = keep_bytes(sample, (const char *)bytes, value);
        } else {
            struct stack_frame frame = {};
            if (!get_fields(sample, bytes, value, &frame, frame_fields, G_N_ELEMENTS(frame_fields)))
                return false;
            append_frame(sample, &frame);
        }
    }
    return true;
}

struct stack_sample *stack_sample_decode(const void *bytes, size_t size)
{
    struct stack_sample *sample = stack_sample_new();
    if (size == 0 || get_fields(sample, bytes, size, sample, sample_fields, G_N_ELEMENTS(sample_fields)))
        return sample;
    stack_sample_free(sample);
    return NULL;
}
