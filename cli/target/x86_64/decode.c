/* Turns a function's bytes into instructions, labels and paths. */
#include "cli/target/x86_64/decode.h"

#include <elf.h>

enum {
    LARGEST_FUNCTION = 256 << 10,
    LARGEST_JUMP_TABLE = 1024
};

struct code {
    struct elf_image *image;
    ZydisDecoder decoder;
    GHashTable *functions; /* start -> struct function, or NULL if it does not decode */
    GHashTable *labels;    /* address -> how many jumps go there */
    bool has_fixed_address;
};

struct code *code_open(struct elf_image *image)
{
    if (elf_image_machine(image) != EM_X86_64)
        return NULL;
    struct code *code = g_new0(struct code, 1);
    code->image = image;
    ZydisDecoderInit(&code->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    code->functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    code->labels = g_hash_table_new(NULL, NULL);
    code->has_fixed_address = elf_image_extent(image).start != 0;
    return code;
}

void code_close(struct code *code)
{
    if (!code)
        return;
    g_hash_table_unref(code->functions);
    g_hash_table_unref(code->labels);
    g_free(code);
}

struct elf_image *code_image(const struct code *code)
{
    return code->image;
}

size_t code_jumps_to(const struct code *code, uint64_t address)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(code->labels, (void *)address));
}

static void add_label(struct code *code, uint64_t address)
{
    g_hash_table_insert(code->labels, (void *)address, GSIZE_TO_POINTER(code_jumps_to(code, address) + 1));
}

bool decode_at(const struct code *code, uint64_t address, struct decoded *decoded)
{
    size_t available;
    decoded->bytes = elf_image_bytes(code->image, address, &available);
    return decoded->bytes && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&code->decoder, decoded->bytes, available,
                                                                 &decoded->info, decoded->operands));
}

static bool is_rip_relative(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP;
}

static const char *import_behind_plt(struct code *code, uint64_t address)
{
    struct decoded decoded;
    bool is_decoded = decode_at(code, address, &decoded);
    if (is_decoded && decoded.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64) {
        address += decoded.info.length;
        is_decoded = decode_at(code, address, &decoded);
    }
    if (!is_decoded || decoded.info.mnemonic != ZYDIS_MNEMONIC_JMP || !is_rip_relative(&decoded.operands[0]))
        return NULL;
    return elf_image_import_at(code->image,
                               address + decoded.info.length + decoded.operands[0].mem.disp.value);
}

static enum flow flow_of(const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_RET:
        return FLOW_STOP;
    default:
        return info->mnemonic == ZYDIS_MNEMONIC_UD2 || info->mnemonic == ZYDIS_MNEMONIC_INT3 ? FLOW_STOP
                                                                                             : FLOW_NEXT;
    }
}

/* Operands are slow to decode, so it leaves out those that would tell `describe` nothing. */
static bool decode_to_describe(const struct code *code, uint64_t address, struct decoded *decoded)
{
    size_t available;
    ZydisDecoderContext context;
    ZydisDecodedInstruction *info = &decoded->info;
    decoded->bytes = elf_image_bytes(code->image, address, &available);
    if (!decoded->bytes ||
        ZYAN_FAILED(ZydisDecoderDecodeInstruction(&code->decoder, &context, decoded->bytes, available, info)))
        return false;
    if (!info->raw.disp.size && !info->raw.imm[0].size && flow_of(info) == FLOW_NEXT)
        info->operand_count_visible = 0;
    return !info->operand_count_visible ||
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&code->decoder, &context, info, decoded->operands,
                                                   info->operand_count_visible));
}

static void note_operand(const struct code *code, const struct decoded *decoded,
                         const ZydisDecodedOperand *operand, struct instruction *instruction)
{
    uint64_t next = instruction->address + instruction->length;
    if (is_rip_relative(operand)) {
        instruction->reference = next + operand->mem.disp.value;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        if (operand->mem.base == ZYDIS_REGISTER_NONE)
            instruction->reference = operand->mem.disp.value;
        else if (operand->mem.base != ZYDIS_REGISTER_RSP)
            instruction->offset = (int32_t)operand->mem.disp.value;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        if (operand->imm.is_relative)
            instruction->target = next + operand->imm.value.s;
        else if (decoded->info.mnemonic == ZYDIS_MNEMONIC_ADD && !instruction->offset)
            instruction->offset = (int32_t)operand->imm.value.s;
        else if (decoded->info.mnemonic == ZYDIS_MNEMONIC_MOV && code->has_fixed_address)
            instruction->reference = operand->imm.value.u;
    }
}

static bool is_inside(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

static struct instruction describe(struct code *code, struct address_range function, uint64_t address,
                                   const struct decoded *decoded)
{
    static const char *const never_return[] = {"abort", "__assert_fail", "__stack_chk_fail", "_exit", NULL};
    struct instruction instruction = {
        .address = address, .length = decoded->info.length, .flow = flow_of(&decoded->info), .came_from = -1};
    for (size_t i = 0; i < decoded->info.operand_count_visible; i++)
        note_operand(code, decoded, &decoded->operands[i], &instruction);
    if (instruction.flow != FLOW_CALL && instruction.flow != FLOW_JUMP)
        return instruction;

    if (is_rip_relative(&decoded->operands[0]))
        instruction.import = elf_image_import_at(code->image, instruction.reference);
    else if (instruction.target && !is_inside(function, instruction.target))
        instruction.import = import_behind_plt(code, instruction.target);
    instruction.is_indirect = !instruction.target && !instruction.import;
    if (instruction.import && g_strv_contains(never_return, instruction.import))
        instruction.flow = FLOW_STOP;
    return instruction;
}

static int index_of(const struct function *function, uint64_t address)
{
    size_t low = 0, high = function->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (function->instructions[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < function->count && function->instructions[low].address == address ? (int)low : -1;
}

/*
 * Reads whatever the function refers to as a jump table, of 4-byte offsets or 8-byte addresses.
 * Taking too much for a table only makes patching more careful.
 */
static void find_switch_cases(struct code *code, const struct function *function, uint64_t table,
                              size_t width, GArray *cases)
{
    size_t available;
    const uint8_t *entries = elf_image_bytes(code->image, table, &available);
    for (size_t i = 0; i < LARGEST_JUMP_TABLE && (i + 1) * width <= available; i++) {
        int32_t offset;
        uint64_t target;
        memcpy(&offset, entries + i * width, sizeof offset);
        if (width == sizeof target)
            memcpy(&target, entries + i * width, sizeof target);
        else
            target = table + offset;
        int index = index_of(function, target);
        struct address_range cold_part;
        if (index >= 0)
            g_array_append_val(cases, index);
        else if (!elf_image_function_at(code->image, target, &cold_part))
            break;
        add_label(code, target);
    }
}

static GArray *mark_labels(struct code *code, const struct function *function)
{
    GArray *cases = g_array_new(FALSE, FALSE, sizeof(int));
    bool has_switch = false;
    for (const struct instruction *at = function->instructions; at < function->instructions + function->count;
         at++) {
        if (at->target)
            add_label(code, at->target);
        has_switch |= at->flow == FLOW_JUMP && at->is_indirect;
    }
    for (size_t i = 0; has_switch && i < function->count; i++)
        for (size_t width = 4; width <= 8 && function->instructions[i].reference; width += 4)
            find_switch_cases(code, function, function->instructions[i].reference, width, cases);
    return cases;
}

static void reach(struct function *function, GArray *queue, int from, int to)
{
    if (to > 0 && (size_t)to < function->count && function->instructions[to].came_from < 0) {
        function->instructions[to].came_from = from;
        g_array_append_val(queue, to);
    }
}

static void find_paths(struct function *function, const GArray *cases)
{
    g_autoptr(GArray) queue = g_array_new(FALSE, TRUE, sizeof(int));
    g_array_set_size(queue, 1);
    for (guint next = 0; next < queue->len; next++) {
        int from = g_array_index(queue, int, next);
        const struct instruction *at = &function->instructions[from];
        if (at->flow != FLOW_JUMP && at->flow != FLOW_STOP)
            reach(function, queue, from, from + 1);
        if (at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH)
            reach(function, queue, from, index_of(function, at->target));
        for (guint i = 0; at->flow == FLOW_JUMP && at->is_indirect && i < cases->len; i++)
            reach(function, queue, from, g_array_index(cases, int, i));
    }
}

static struct function *decode_function(struct code *code, struct address_range range)
{
    if (range.end - range.start > LARGEST_FUNCTION)
        return NULL;
    g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(struct instruction));
    struct decoded decoded;
    for (uint64_t address = range.start; address < range.end; address += decoded.info.length) {
        if (!decode_to_describe(code, address, &decoded))
            return NULL;
        struct instruction instruction = describe(code, range, address, &decoded);
        g_array_append_val(instructions, instruction);
    }
    if (!instructions->len)
        return NULL;
    size_t size = instructions->len * sizeof(struct instruction);
    struct function *function = g_malloc(sizeof *function + size);
    function->range = range;
    function->count = instructions->len;
    memcpy(function->instructions, instructions->data, size);
    g_autoptr(GArray) cases = mark_labels(code, function);
    find_paths(function, cases);
    return function;
}

const struct function *code_function(struct code *code, uint64_t address)
{
    struct address_range range;
    if (!elf_image_function_at(code->image, address, &range))
        return NULL;
    void *function;
    if (!g_hash_table_lookup_extended(code->functions, (void *)range.start, NULL, &function)) {
        function = decode_function(code, range);
        g_hash_table_insert(code->functions, (void *)range.start, function);
    }
    return function;
}
