/*
 * Follows the registers along one path from a function's entry to a call. One path is enough: how a
 * callee relates to its arguments is the same on all of them.
 */
#include "cli/target/x86_64/decode.h"

enum {
    REGISTERS = 16,
    CONSTANT = 0
};

/* An unknown, named by a number, plus an offset. */
struct value {
    uint32_t unknown;
    int64_t offset;
};

struct cell {
    struct value address, content;
    bool was_stored;
};

struct machine {
    struct value registers[REGISTERS];
    uint32_t unknowns;
    GArray *memory; /* struct cell */
};

static struct value new_unknown(struct machine *machine)
{
    return (struct value){++machine->unknowns, 0};
}

static bool is_same(struct value left, struct value right)
{
    return left.unknown == right.unknown && left.offset == right.offset;
}

static bool is_general(ZydisRegister part)
{
    ZydisRegister whole = whole_register(part);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
}

static struct value *register_of(struct machine *machine, ZydisRegister part)
{
    return is_general(part) ? &machine->registers[whole_register(part) - ZYDIS_REGISTER_RAX] : NULL;
}

static struct value address_of(struct machine *machine, const struct instruction *at,
                               const ZydisDecodedOperand *operand)
{
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        return (struct value){CONSTANT, (int64_t)at->reference};
    if (!is_general(operand->mem.base) || operand->mem.index != ZYDIS_REGISTER_NONE)
        return new_unknown(machine);
    const struct value *base = register_of(machine, operand->mem.base);
    return (struct value){base->unknown, base->offset + operand->mem.disp.value};
}

static struct value load(struct machine *machine, struct value address)
{
    for (guint i = machine->memory->len; i-- > 0;) {
        const struct cell *cell = &g_array_index(machine->memory, struct cell, i);
        if (is_same(cell->address, address))
            return cell->content;
    }
    struct cell cell = {address, new_unknown(machine), false};
    g_array_append_val(machine->memory, cell);
    return cell.content;
}

static struct value read_operand(struct machine *machine, const struct instruction *at,
                                 const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct value){CONSTANT, (int32_t)operand->imm.value.s};
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(machine, address_of(machine, at, operand));
    const struct value *source =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_of(machine, operand->reg.value) : NULL;
    return source && (operand->size == 64 || source->unknown == CONSTANT) ? *source : new_unknown(machine);
}

static void step_over_call(struct machine *machine, const struct instruction *call)
{
    static const ZydisRegister scratch[] = {ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RDX,
                                            ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_R8,
                                            ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11};
    /* With -fipa-ra, values stay in scratch registers across a local call; only its result is surely new. */
    size_t changed = call->is_indirect || call->import ? G_N_ELEMENTS(scratch) : 1;
    for (size_t i = 0; i < changed; i++)
        *register_of(machine, scratch[i]) = new_unknown(machine);
}

/* False for an instruction whose effect is not modelled. */
static bool apply_known(struct machine *machine, const struct instruction *at, const struct decoded *decoded)
{
    const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
    if (decoded->info.operand_count_visible != 2)
        return false;
    ZydisMnemonic mnemonic = decoded->info.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->size == 64 &&
        (to->mem.base == ZYDIS_REGISTER_RSP || to->mem.base == ZYDIS_REGISTER_RBP)) {
        struct cell spill = {address_of(machine, at, to), read_operand(machine, at, from), true};
        g_array_append_val(machine->memory, spill);
        return true;
    }
    struct value *result =
        to->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_of(machine, to->reg.value) : NULL;
    if (!result || to->size < 32)
        return false;
    if (mnemonic == ZYDIS_MNEMONIC_MOV)
        *result = read_operand(machine, at, from);
    else if (mnemonic == ZYDIS_MNEMONIC_LEA && to->size == 64)
        *result = address_of(machine, at, from);
    else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) && to->size == 64 &&
             from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        result->offset += mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s : -from->imm.value.s;
    else
        return false;
    return true;
}

static void step(struct machine *machine, const struct instruction *at, const struct decoded *decoded)
{
    if (at->flow == FLOW_CALL) {
        step_over_call(machine, at);
        return;
    }
    if (apply_known(machine, at, decoded))
        return;
    for (size_t i = 0; i < decoded->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        bool is_written = operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                          operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        struct value *written = is_written ? register_of(machine, operand->reg.value) : NULL;
        if (written)
            *written = new_unknown(machine);
    }
}

static void run_path(const struct code *code, const struct function *function, const GArray *backwards,
                     struct machine *machine)
{
    for (size_t i = 0; i < REGISTERS; i++)
        machine->registers[i] = new_unknown(machine);
    for (guint i = backwards->len; i-- > 0;) {
        const struct instruction *at = &function->instructions[g_array_index(backwards, int32_t, i)];
        struct decoded decoded;
        if (decode_at(code, at->address, &decoded))
            step(machine, at, &decoded);
    }
}

static void run_up_to(const struct code *code, const struct function *function, size_t index,
                      struct machine *machine)
{
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(int32_t));
    for (int32_t at = function->instructions[index].came_from; at >= 0;
         at = function->instructions[at].came_from)
        g_array_append_val(path, at);
    run_path(code, function, path, machine);
}

/* The cell that a value was loaded from, or NULL. */
static const struct cell *source_of(const struct machine *machine, uint32_t unknown)
{
    for (guint i = 0; i < machine->memory->len; i++) {
        const struct cell *cell = &g_array_index(machine->memory, struct cell, i);
        if (!cell->was_stored && cell->content.unknown == unknown)
            return cell;
    }
    return NULL;
}

static bool is_register_plus(struct value value)
{
    return value.unknown != CONSTANT && value.unknown <= REGISTERS && value.offset == (int16_t)value.offset;
}

bool first_argument_after(const struct code *code, const struct function *function, const GArray *backwards,
                          struct recipe *recipe)
{
    g_autoptr(GArray) memory = g_array_new(FALSE, FALSE, sizeof(struct cell));
    struct machine machine = {.memory = memory};
    run_path(code, function, backwards, &machine);
    struct value argument = *register_of(&machine, ZYDIS_REGISTER_RDI);
    const struct cell *source = source_of(&machine, argument.unknown);
    struct value base = source ? source->address : argument;
    recipe->base = base.unknown - 1;
    recipe->loads = source != NULL;
    recipe->load_offset = (int16_t)base.offset;
    recipe->offset = (int16_t)argument.offset;
    return is_register_plus(base) && argument.offset == recipe->offset;
}

struct call_facts code_call_facts(const struct code *code, const struct function *function, size_t index)
{
    static const ZydisRegister arguments[] = {ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
                                              ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_R8};
    g_autoptr(GArray) memory = g_array_new(FALSE, FALSE, sizeof(struct cell));
    struct machine machine = {.memory = memory};
    run_up_to(code, function, index, &machine);

    struct call_facts facts = {};
    for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++) {
        const struct value *argument = register_of(&machine, arguments[i]);
        facts.constants[i] = argument->unknown == CONSTANT ? argument->offset : 0;
    }
    const struct instruction *call = &function->instructions[index];
    struct decoded decoded;
    if (!call->is_indirect || !decode_at(code, call->address, &decoded))
        return facts;
    struct value callee = read_operand(&machine, call, &decoded.operands[0]);
    struct value object = *register_of(&machine, arguments[0]);
    const struct cell *slot = callee.offset ? NULL : source_of(&machine, callee.unknown);
    const struct cell *table = slot ? source_of(&machine, slot->address.unknown) : NULL;
    facts.is_through_field = slot && slot->address.unknown == object.unknown;
    facts.is_virtual = table && is_same(table->address, object);
    if (facts.is_through_field || facts.is_virtual)
        facts.field = slot->address.offset - (facts.is_through_field ? object.offset : 0);
    return facts;
}
