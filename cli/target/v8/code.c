#include "cli/target/v8/code.h"

#include "cli/base/varint.h"

enum {
    CODE_ALIGNMENT = 32,
    MAX_CODE_SIZE = 1 << 20,
    HINT_STRETCH = 256,
    CODE_KIND_MASK = 15,
    REGEXP_KIND = 3, /* one more from V8 14 */
    INSTRUCTION_STREAM_CODE = 8,
    WRAPPED = 8, /* what interpreter data and function wrappers hold */
};

/* A source position as V8 packs it: a flag, then the offset and the inlining, each plus 1. */
static int64_t position_offset(uint64_t packed)
{
    return (int64_t)(packed >> 1 & ((1 << 30) - 1)) - 1;
}

static int64_t position_inlining(uint64_t packed)
{
    return (int64_t)(packed >> 31 & 0xffff) - 1;
}

/* Code holds its deoptimization data or its bytecode, and in the next field its table of positions. */
static int code_data_offset(const struct v8_layout *layout)
{
    return layout->code_wrapper >= 0 ? layout->code_wrapper - 2 * V8_WORD : 2 * V8_WORD;
}

static v8_value code_data(const struct v8_heap *heap, v8_value code)
{
    return v8_field(heap, code, code_data_offset(heap->layout));
}

static v8_value code_table(const struct v8_heap *heap, v8_value code)
{
    return v8_field(heap, code, code_data_offset(heap->layout) + V8_WORD);
}

static int code_kind(const struct v8_heap *heap, v8_value code)
{
    return v8_field32(heap, code, heap->layout->code_flags) & CODE_KIND_MASK;
}

v8_value v8_bytecode_in(const struct v8_heap *heap, v8_value holder)
{
    if (v8_expect(heap, holder, heap->layout->code_type))
        holder = code_data(heap, holder);
    if (v8_expect(heap, holder, heap->layout->interpreter_data_type))
        holder = v8_field(heap, holder, WRAPPED);
    return v8_expect(heap, holder, heap->layout->bytecode_type);
}

/* Up to Node 18, instructions follow the header of their Code; since, that of an InstructionStream. */
static int header_size(const struct v8_layout *layout)
{
    return layout->instruction_stream_header >= 0 ? layout->instruction_stream_header : layout->code_start;
}

static v8_value code_starting_at(const struct v8_heap *heap, uint64_t start)
{
    const struct v8_layout *layout = heap->layout;
    v8_value holder = start - header_size(layout) + 1;
    if (layout->instruction_stream_header < 0)
        return v8_expect(heap, holder, layout->code_type);
    holder = v8_expect(heap, holder, layout->instruction_stream_type);
    v8_value code = v8_expect(heap, v8_field(heap, holder, INSTRUCTION_STREAM_CODE), layout->code_type);
    return code && v8_field(heap, code, layout->code_start) == start ? code : 0;
}

static void classify(const struct v8_heap *heap, struct v8_code *code)
{
    const struct v8_layout *layout = heap->layout;
    int kind = code_kind(heap, code->object);
    if (kind == layout->baseline_kind) {
        code->kind = V8_CODE_BASELINE;
        code->bytecode = v8_bytecode_in(heap, code->object);
    } else if (kind > layout->baseline_kind) {
        code->kind = V8_CODE_OPTIMIZED;
        v8_value shared = v8_element(heap, code_data(heap, code->object), layout->deopt_shared_index);
        if (v8_expect(heap, shared, layout->shared_wrapper_type))
            shared = v8_field(heap, shared, WRAPPED);
        code->shared = v8_expect(heap, shared, layout->shared_type);
    } else if (kind == REGEXP_KIND + v8_is_14_or_later(layout)) {
        code->kind = V8_CODE_REGEXP;
    }
}

static uint64_t *hint_for(struct v8_code_hints *hints, uint64_t address)
{
    return &hints->starts[address / HINT_STRETCH % G_N_ELEMENTS(hints->starts)];
}

static bool covers(const struct v8_heap *heap, const struct v8_code *code, uint64_t pc)
{
    return pc - code->start < v8_field32(heap, code->object, heap->layout->code_size);
}

/* Instructions often look like pointers, and to follow one takes a system call; a known map spares that. */
static bool search_back(const struct v8_heap *heap, v8_value map, uint64_t pc, struct v8_code *code)
{
    code->start = pc - pc % CODE_ALIGNMENT;
    for (size_t steps = 0; steps < MAX_CODE_SIZE / CODE_ALIGNMENT; steps++, code->start -= CODE_ALIGNMENT) {
        v8_value word;
        if (!heap->memory->read(heap->memory, code->start - header_size(heap->layout), &word, sizeof word))
            break;
        if ((!map || word == map) && (code->object = code_starting_at(heap, code->start)))
            return covers(heap, code, pc);
    }
    return false;
}

/* The function on the stack may by now have other code, or never had this (OSR): so search from the pc. */
bool v8_code_find(const struct v8_heap *heap, struct v8_code_hints *hints, uint64_t isolate, uint64_t pc,
                  struct v8_code *code)
{
    struct v8_code found = {.start = *hint_for(hints, pc)};
    found.object = pc - found.start < MAX_CODE_SIZE ? code_starting_at(heap, found.start) : 0;
    if (!covers(heap, &found, pc)) {
        if (!(hints->isolate == isolate && search_back(heap, hints->map, pc, &found)) &&
            !search_back(heap, 0, pc, &found))
            return false;
        hints->isolate = isolate;
        hints->map = memory_word(heap->memory, found.start - header_size(heap->layout));
        for (uint64_t at = found.start; at - found.start < MAX_CODE_SIZE && covers(heap, &found, at);
             at += HINT_STRETCH)
            *hint_for(hints, at) = found.start;
        *hint_for(hints, pc) = found.start;
    }
    *code = found;
    classify(heap, code);
    return true;
}

/* The packed position of the last entry at or before `offset`; 0 if there is none. */
static uint64_t look_up_position(const struct v8_heap *heap, v8_value array, int64_t offset)
{
    size_t size;
    g_autofree uint8_t *bytes = v8_bytes(heap, array, V8_ARRAY_HEADER, &size);
    if (!bytes)
        return 0;
    const uint8_t *at = bytes;
    /* Each step in the code carries flags: "is a statement", and from V8 14 "can take a breakpoint". */
    int flag_bits = 1 + v8_is_14_or_later(heap->layout);
    int64_t entry_offset = -1;
    uint64_t position = 0, code_step, position_step;
    while (varint_take(&at, bytes + size, &code_step) && varint_take(&at, bytes + size, &position_step)) {
        entry_offset += (uint32_t)code_step >> flag_bits;
        if (entry_offset > offset)
            break;
        position += (position_step >> 1) ^ -(position_step & 1);
    }
    return position;
}

int64_t v8_bytecode_position(const struct v8_heap *heap, v8_value bytecode, int64_t offset)
{
    int wrapper = heap->layout->bytecode_wrapper;
    v8_value table = v8_field(heap, bytecode, wrapper >= 0 ? wrapper + V8_WORD : 4 * V8_WORD);
    if (offset < 0 || offset >= v8_integer(v8_field(heap, bytecode, V8_WORD)))
        return -1;
    return position_offset(look_up_position(heap, table, offset));
}

/* The first two bytecodes are prefixes that widen the operands of the next. Returns 0 for nonsense. */
static size_t bytecode_size(const struct v8_bytecode_sizes *sizes, const uint8_t *at, size_t available)
{
    size_t scale = at[0] < 2 ? at[0] + 1 : 0, prefix = scale != 0;
    if (prefix >= available || at[prefix] >= sizes->count)
        return 0;
    return prefix + sizes->sizes[scale * sizes->count + at[prefix]];
}

int64_t v8_baseline_offset(const struct v8_heap *heap, const struct v8_bytecode_sizes *sizes,
                           const struct v8_code *code, uint64_t pc)
{
    size_t table_size, length;
    g_autofree uint8_t *steps = v8_bytes(heap, code_table(heap, code->object), V8_ARRAY_HEADER, &table_size);
    g_autofree uint8_t *bytecodes = v8_bytes(heap, code->bytecode, heap->layout->bytecode_data, &length);
    if (!steps || !bytecodes)
        return -1;
    /* The table gives the size of the prologue, then of the code for each bytecode in turn. */
    const uint8_t *at = steps;
    uint64_t end, step;
    if (!varint_take(&at, steps + table_size, &end) || pc - code->start < end)
        return -1;
    for (size_t offset = 0; offset < length && varint_take(&at, steps + table_size, &step);) {
        end += step;
        if (pc - code->start < end)
            return offset;
        size_t size = bytecode_size(sizes, bytecodes + offset, length - offset);
        if (size == 0)
            break;
        offset += size;
    }
    return -1;
}

size_t v8_optimized_places(const struct v8_heap *heap, const struct v8_code *code, uint64_t pc,
                           struct v8_place *places, size_t capacity)
{
    enum {
        INLINING_SIZE = 16, /* the position of the call, then the callee's place among the literals */
    };
    const struct v8_layout *layout = heap->layout;
    v8_value data = code_data(heap, code->object);
    uint64_t position = look_up_position(heap, code_table(heap, code->object), pc - code->start);
    size_t count = 0;
    for (; position_inlining(position) >= 0 && count + 1 < capacity; count++) {
        v8_value inlinings = v8_element(heap, data, layout->deopt_inlining_index);
        v8_value literals = v8_element(heap, data, layout->deopt_literals_index);
        int64_t entry = V8_ARRAY_HEADER + position_inlining(position) * INLINING_SIZE;
        int32_t literal = v8_field32(heap, inlinings, entry + V8_WORD);
        v8_value callee = literal < 0 ? code->shared : v8_strong(v8_element(heap, literals, literal));
        places[count] =
            (struct v8_place){v8_expect(heap, callee, layout->shared_type), position_offset(position)};
        position = v8_field(heap, inlinings, entry);
    }
    places[count] =
        (struct v8_place){code->shared, position_inlining(position) < 0 ? position_offset(position) : -1};
    return count + 1;
}

static uint32_t take_number(const struct v8_heap *heap, uint64_t *address, size_t size)
{
    uint32_t number = 0;
    heap->memory->read(heap->memory, *address, &number, MIN(size, sizeof number));
    *address += size;
    return number;
}

int64_t v8_maglev_call_offset(const struct v8_heap *heap, const struct v8_code *code, uint64_t pc)
{
    enum {
        ENTRIES_AFTER_INLININGS = 4,
        ENTRY_WORDS = 3, /* the bytecode's offset, how to rebuild the frames, and the exit from the code */
    };
    const struct v8_layout *layout = heap->layout;
    /* The table of safepoints follows the instructions. */
    struct {
        uint32_t stack_slots, count, format, tagged_slots;
    } header;
    uint64_t table = code->start + v8_field32(heap, code->object, layout->code_size);
    if (code_kind(heap, code->object) != layout->baseline_kind + 1 ||
        !heap->memory->read(heap->memory, table, &header, sizeof header) || !(header.format & 1))
        return -1;
    size_t pc_size = header.format >> 4 & 7, index_size = header.format >> 7 & 7;
    size_t entry_size = 2 * pc_size + index_size + 1 + (header.format >> 1 & 7);
    uint64_t return_offset = pc + 1 - code->start;
    for (size_t low = 0, high = header.count; low < high;) {
        size_t middle = (low + high) / 2;
        uint64_t at = table + sizeof header + middle * entry_size, offset = take_number(heap, &at, pc_size);
        if (offset < return_offset) {
            low = middle + 1;
        } else if (offset > return_offset) {
            high = middle;
        } else {
            /* The index and the exit are both stored plus 1. */
            int64_t index = (int64_t)take_number(heap, &at, index_size) - 1;
            int64_t exit = (int64_t)take_number(heap, &at, pc_size) - 1;
            int64_t entry = layout->deopt_inlining_index + ENTRIES_AFTER_INLININGS + index * ENTRY_WORDS;
            v8_value data = code_data(heap, code->object);
            bool agrees = index >= 0 && v8_integer(v8_element(heap, data, entry + 2)) == exit;
            return agrees ? v8_integer(v8_element(heap, data, entry)) : -1;
        }
    }
    return -1;
}
