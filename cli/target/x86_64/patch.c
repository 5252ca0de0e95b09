/*
 * Writes the code that diverts a call to a hook. The hook gets the callee in R9, its sixth argument.
 *
 * A diversion takes five bytes and most indirect calls are shorter, so their neighbours move into the stub.
 * No jump from elsewhere may land among the moved instructions, except on the first.
 */
#include "cli/target/x86_64/decode.h"

enum {
    DIVERSION_SIZE = 5,
    MOST_NEIGHBOURS = 4,
    OP_CALL = 0xe8,
    OP_JUMP = 0xe9,
    OP_TRAP = 0xcc
};

/* The instructions from `first` up to, and not including, `end`. */
struct window {
    const struct instruction *first, *end;
};

struct assembler {
    const struct code *code;
    struct patch *patch;
    struct window window;
    uint8_t moved_to[PATCH_MAX_BYTES]; /* from an offset in the window to one in the stub */
    size_t size;
    bool has_failed;
};

static uint64_t end_address(struct window window)
{
    return window.end[-1].address + window.end[-1].length;
}

static void put(struct assembler *out, const void *bytes, size_t size)
{
    out->has_failed |= out->size + size > sizeof out->patch->stub;
    if (out->has_failed)
        return;
    memcpy(out->patch->stub + out->size, bytes, size);
    out->size += size;
}

#define PUT(out, ...) put(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static void link_field(struct assembler *out, size_t at, uint64_t target)
{
    out->has_failed |= out->patch->link_count == PATCH_MAX_LINKS;
    if (!out->has_failed)
        out->patch->links[out->patch->link_count++] = (struct stub_link){.target = target, .at = at};
}

static void put_link(struct assembler *out, uint64_t target)
{
    link_field(out, out->size, target);
    PUT(out, 0, 0, 0, 0);
}

static void put_stub_offset(struct assembler *out, size_t offset)
{
    int32_t relative = (int32_t)offset - (int32_t)(out->size + 4);
    put(out, &relative, sizeof relative);
}

/* The address is in the code, since a load would miss the data cache. */
static void put_hook(struct assembler *out, enum flow flow)
{
    PUT(out, 0x49, 0xbb); /* mov r11, HOOK */
    out->patch->hook_at = out->size;
    put(out, &(uint64_t){}, sizeof(uint64_t));
    PUT(out, 0x41, 0xff, flow == FLOW_CALL ? 0xd3 : 0xe3); /* call or jmp r11 */
}

static void put_destination(struct assembler *out, uint64_t target)
{
    if (target > out->window.first->address && target < end_address(out->window))
        put_stub_offset(out, out->moved_to[target - out->window.first->address]);
    else
        put_link(out, target);
}

static void put_jump(struct assembler *out, uint64_t target)
{
    PUT(out, OP_JUMP);
    put_destination(out, target);
}

/* Starts on an instruction of the window. */
static bool begin_moving(struct assembler *out, const struct instruction *at, struct decoded *decoded)
{
    out->moved_to[at->address - out->window.first->address] = out->size;
    out->has_failed |= !decode_at(out->code, at->address, decoded);
    return !out->has_failed;
}

static bool uses_rip(const struct decoded *decoded)
{
    return decoded->info.attributes & ZYDIS_ATTRIB_IS_RELATIVE && decoded->info.raw.disp.size == 32;
}

static void put_moved(struct assembler *out, const struct instruction *at)
{
    struct decoded decoded;
    if (!begin_moving(out, at, &decoded))
        return;
    uint8_t opcode = decoded.info.opcode;
    if (at->flow == FLOW_CALL || at->is_indirect || at->import ||
        decoded.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64) {
        out->has_failed = true;
    } else if (at->flow == FLOW_JUMP) {
        put_jump(out, at->target);
    } else if (at->flow == FLOW_BRANCH) {
        /* Only the Jcc family has a long form. */
        out->has_failed |= (opcode & 0xf0) != 0x70 && (opcode & 0xf0) != 0x80;
        PUT(out, 0x0f, 0x80 | (opcode & 0x0f));
        put_destination(out, at->target);
    } else {
        size_t field = decoded.info.raw.disp.offset;
        /* A link counts from the end of its field; the CPU, from the end of the instruction. */
        if (uses_rip(&decoded))
            link_field(out, out->size + field, at->reference - (at->length - field - 4));
        put(out, decoded.bytes, at->length);
    }
}

static void put_all_moved(struct assembler *out, struct window window)
{
    for (const struct instruction *at = window.first; at < window.end; at++)
        put_moved(out, at);
}

static void put_callee_in_r9(struct assembler *out, const struct instruction *call)
{
    struct decoded decoded;
    if (!begin_moving(out, call, &decoded))
        return;
    if (call->target) {
        PUT(out, 0x4c, 0x8d, 0x0d); /* lea r9, [rip + callee] */
        put_link(out, call->target);
    } else if (uses_rip(&decoded)) {
        PUT(out, 0x4c, 0x8b, 0x0d); /* mov r9, [rip + slot] */
        put_link(out, call->reference);
    } else {
        /* The same operand under another opcode: mov r9, OPERAND */
        size_t modrm = decoded.info.raw.modrm.offset;
        out->has_failed |=
            (decoded.info.attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS)) != 0;
        PUT(out, 0x4c | decoded.info.raw.rex.X << 1 | decoded.info.raw.rex.B, 0x8b,
            (decoded.bytes[modrm] & 0xc7) | 1 << 3);
        put(out, decoded.bytes + modrm + 1, call->length - modrm - 1);
    }
}

static bool mentions(const struct code *code, struct window window, ZydisRegister wanted)
{
    for (const struct instruction *at = window.first; at < window.end; at++) {
        struct decoded decoded;
        if (!decode_at(code, at->address, &decoded))
            return true;
        size_t count =
            at->flow == FLOW_CALL ? decoded.info.operand_count_visible : decoded.info.operand_count;
        for (const ZydisDecodedOperand *operand = decoded.operands; operand < decoded.operands + count;
             operand++)
            if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                    ? whole_register(operand->reg.value) == wanted
                    : operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                          (whole_register(operand->mem.base) == wanted ||
                           whole_register(operand->mem.index) == wanted))
                return true;
    }
    return false;
}

static bool is_entered_from_outside(const struct code *code, struct window window, uint64_t address)
{
    size_t from_inside = 0;
    for (const struct instruction *at = window.first; at < window.end; at++)
        from_inside += at->target == address;
    return code_jumps_to(code, address) > from_inside;
}

/* Replaces the window with a call that ends where the window does, or with a jump. */
static bool start_patch(struct assembler *out, uint8_t opcode)
{
    struct window window = out->window;
    static const uint8_t no_ops[][5] = {
        {0x90}, {0x66, 0x90}, {0x0f, 0x1f, 0x00}, {0x0f, 0x1f, 0x40, 0x00}, {0x0f, 0x1f, 0x44, 0x00, 0x00}};
    size_t length = end_address(window) - window.first->address, available;
    const uint8_t *original = elf_image_bytes(code_image(out->code), window.first->address, &available);
    if (length < DIVERSION_SIZE || length > PATCH_MAX_BYTES || length > available)
        return false;
    for (const struct instruction *at = window.first + 1; at < window.end; at++)
        if (is_entered_from_outside(out->code, window, at->address) || at[-1].flow == FLOW_JUMP ||
            at[-1].flow == FLOW_STOP)
            return false;

    struct patch *patch = out->patch;
    *patch = (struct patch){.address = window.first->address, .length = length};
    memcpy(patch->original, original, length);
    memset(patch->replacement, OP_TRAP, length);
    memset(patch->stub, OP_TRAP, sizeof patch->stub);
    out->size = 0;
    size_t at = 0;
    while (opcode == OP_CALL && at < length - DIVERSION_SIZE) {
        size_t size = MIN(length - DIVERSION_SIZE - at, G_N_ELEMENTS(no_ops));
        memcpy(patch->replacement + at, no_ops[size - 1], size);
        at += size;
    }
    patch->replacement[at] = opcode;
    patch->stub_link_at = at + 1;
    return true;
}

/* The best form: the hook is called from where the callee was, so the stack looks as it always did. */
static bool divert_in_place(const struct code *code, struct window window, struct patch *patch)
{
    const struct instruction *call = window.end - 1;
    struct assembler out = {.code = code, .patch = patch, .window = window};
    if (!start_patch(&out, call->flow == FLOW_CALL ? OP_CALL : OP_JUMP))
        return false;
    for (const struct instruction *at = window.first; at < call; at++)
        if (at->flow != FLOW_NEXT)
            return false;
    /* The moved instructions must see the stack without the new return address on it. */
    bool must_lift = call->flow == FLOW_CALL && mentions(code, window, ZYDIS_REGISTER_RSP);
    if (must_lift && mentions(code, window, ZYDIS_REGISTER_R11))
        return false;
    if (must_lift)
        PUT(&out, 0x41, 0x5b); /* pop r11 */
    put_all_moved(&out, (struct window){window.first, call});
    put_callee_in_r9(&out, call);
    if (must_lift)
        PUT(&out, 0x41, 0x53); /* push r11 */
    put_hook(&out, FLOW_JUMP);
    return !out.has_failed;
}

/* For a call hemmed in by branches: the stub makes the call, and jumps back. */
static bool divert_through_stub(const struct code *code, struct window window, const struct instruction *call,
                                struct patch *patch)
{
    struct assembler out = {.code = code, .patch = patch, .window = window};
    /* The first pass learns where forward branches go. */
    for (int pass = 0; pass < 2; pass++) {
        if (!start_patch(&out, OP_JUMP))
            return false;
        put_all_moved(&out, (struct window){window.first, call});
        put_callee_in_r9(&out, call);
        put_hook(&out, call->flow);
        put_all_moved(&out, (struct window){call + 1, window.end});
        put_jump(&out, end_address(window));
    }
    return !out.has_failed;
}

bool code_patch_call(const struct code *code, const struct function *function, size_t index,
                     struct patch *patch)
{
    const struct instruction *call = &function->instructions[index];
    size_t most_before = MIN(index, MOST_NEIGHBOURS),
           most_after = MIN(function->count - index - 1, MOST_NEIGHBOURS);
    for (size_t before = 0; before <= most_before; before++)
        if (divert_in_place(code, (struct window){call - before, call + 1}, patch))
            return true;
    for (size_t after = 0; after <= most_after; after++)
        for (size_t before = 0; before <= most_before; before++)
            if (divert_through_stub(code, (struct window){call - before, call + 1 + after}, call, patch))
                return true;
    return false;
}

bool code_patch_entry(const struct code *code, const struct function *function, struct patch *patch)
{
    enum {
        LEA_AND_JUMP_SIZE = 20
    };
    struct decoded decoded;
    if (!decode_at(code, function->range.start, &decoded))
        return false;
    const struct instruction *last = function->instructions + function->count;
    struct window window = {.first =
                                function->instructions + (decoded.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64)};
    if (window.first == last)
        return false;
    for (window.end = window.first + 1; end_address(window) - window.first->address < DIVERSION_SIZE;
         window.end++)
        if (window.end == last)
            return false;
    /* A loop back to the entry, for one, would pass through the hook again. */
    for (const struct instruction *at = function->instructions; at < last; at++)
        if (at->flow != FLOW_CALL && at->target >= window.first->address && at->target < end_address(window))
            return false;

    struct assembler out = {.code = code, .patch = patch, .window = window};
    if (!start_patch(&out, OP_JUMP))
        return false;
    PUT(&out, 0x4c, 0x8d, 0x0d); /* lea r9, [the moved instructions] */
    put_stub_offset(&out, LEA_AND_JUMP_SIZE);
    put_hook(&out, FLOW_JUMP);
    PUT(&out, 0xf3, 0x0f, 0x1e, 0xfa); /* endbr64 */
    put_all_moved(&out, window);
    put_jump(&out, end_address(window));
    return !out.has_failed;
}
