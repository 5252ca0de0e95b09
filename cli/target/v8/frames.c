#include "cli/target/v8/frames.h"

#include "cli/target/v8/function.h"

/* Slots of a frame, from its frame pointer. */
enum {
    SLOT_CONTEXT_OR_TYPE = -8,
    SLOT_CLOSURE = -16,
    SLOT_BYTECODE = -32,
    SLOT_BYTECODE_OFFSET = -40,
    SLOT_BUILTIN_TARGET = 24,
};

enum {
    MAX_INLINED = 32,
    MAX_FRAMELESS_WORDS = 64,
};

/* What a frame's own slots say. */
struct slots {
    int64_t type; /* of a frame that is not a function's, else -1 */
    v8_value closure, shared;
    bool is_script;    /* the function has source, unlike a builtin */
    v8_value bytecode; /* of an interpreted or baseline frame */
};

/* What a program counter says. */
struct place {
    uint64_t pc;
    const char *builtin;
    struct v8_code code;
};

static struct slots read_slots(const struct v8_walk *walk, const struct machine_frame *frame)
{
    struct slots slots = {.type = -1};
    /* What lies below the stack pointer is left over from earlier calls. */
    if (frame->fp < frame->sp - SLOT_CONTEXT_OR_TYPE)
        return slots;
    uint64_t marker = memory_word(walk->stack, frame->fp + SLOT_CONTEXT_OR_TYPE);
    if (!v8_is_object(marker)) {
        slots.type = marker >> 1;
    } else if (frame->fp >= frame->sp - SLOT_CLOSURE) {
        slots.closure = memory_word(walk->stack, frame->fp + SLOT_CLOSURE);
        slots.shared = v8_closure_shared(&walk->heap, slots.closure);
        slots.is_script = v8_function_script(&walk->heap, slots.shared) != 0;
    }
    if (slots.closure && frame->fp >= frame->sp - SLOT_BYTECODE_OFFSET)
        slots.bytecode = v8_expect(&walk->heap, memory_word(walk->stack, frame->fp + SLOT_BYTECODE),
                                   walk->heap.layout->bytecode_type);
    return slots;
}

static struct place read_place(const struct v8_walk *walk, uint64_t pc)
{
    struct place place = {pc, v8_builtin_at(walk->build->builtins, &walk->builtins, pc), {0}};
    if (!place.builtin && walk->is_generated(walk->context, pc))
        v8_code_find(&walk->heap, walk->hints, walk->isolate, pc, &place.code);
    return place;
}

static bool is_compiled_js(const struct place *place)
{
    return place->code.kind == V8_CODE_BASELINE || place->code.kind == V8_CODE_OPTIMIZED;
}

/* With --perf-prof and the like, each function has its own copy of the interpreter's entry on the heap. */
static bool is_interpreter(const struct place *place)
{
    return (place->code.object && place->code.kind == V8_CODE_OTHER) ||
           place->builtin == v8_bytecode_handler ||
           (place->builtin && g_str_has_prefix(place->builtin, "InterpreterEnt"));
}

/* Whether the frame is this code's own. It is the caller's while the code has not built one. */
static bool owns_frame(const struct place *place, const struct slots *slots)
{
    if (place->code.kind == V8_CODE_OPTIMIZED)
        return place->code.shared && place->code.shared == slots->shared;
    if (place->code.kind == V8_CODE_BASELINE)
        return place->code.bytecode && place->code.bytecode == slots->bytecode;
    return !slots->is_script || (slots->bytecode && is_interpreter(place));
}

static void emit_function(struct v8_walk *walk, v8_value shared, int64_t position, bool is_inlined)
{
    const struct v8_heap *heap = &walk->heap;
    const struct v8_script *script = v8_scripts_get(walk->scripts, heap, v8_function_script(heap, shared));
    if (!script)
        return;
    int64_t start;
    g_autofree char *name = v8_function_name(heap, shared, &start);
    struct stack_frame frame = {.kind = FRAME_JS, .inlined = is_inlined, .at = {name, script->path, 0, 0}};
    if (script->path && g_str_has_prefix(script->path, "wasm://"))
        frame.kind = FRAME_WASM;
    v8_script_locate(script, position >= 0 ? position : start, &frame.at.line, &frame.at.column);
    if (name && script->path && !g_str_has_prefix(script->path, "node:"))
        start = v8_script_name_before(heap, script, start, name);
    v8_script_locate(script, start, &frame.name_line, &frame.name_column);
    walk->emit(walk->context, &frame, script);
}

static void emit_optimized(struct v8_walk *walk, const struct place *place)
{
    struct v8_place places[MAX_INLINED];
    size_t count = v8_optimized_places(&walk->heap, &place->code, place->pc, places, MAX_INLINED);
    int64_t call = v8_maglev_call_offset(&walk->heap, &place->code, place->pc);
    if (call >= 0) {
        v8_value bytecode = v8_function_bytecode(&walk->heap, places[0].shared);
        places[0].position = MAX(places[0].position, v8_bytecode_position(&walk->heap, bytecode, call));
    }
    for (size_t i = 0; i < count; i++)
        emit_function(walk, places[i].shared, places[i].position, i + 1 < count);
}

static int64_t interpreted_offset(const struct v8_walk *walk, const struct machine_frame *frame,
                                  const struct place *place, v8_value bytecode)
{
    /* The frame learns the offset only when a handler calls out; until then it is in a register. */
    const struct registers *registers = walk->registers;
    bool is_in_register = place->builtin == v8_bytecode_handler && registers->pc == place->pc &&
                          registers->general[REGISTER_BYTECODE] == bytecode &&
                          registers->general[REGISTER_BYTECODE_OFFSET] <= INT32_MAX;
    int64_t from_object = is_in_register
                              ? (int64_t)registers->general[REGISTER_BYTECODE_OFFSET]
                              : v8_integer(memory_word(walk->stack, frame->fp + SLOT_BYTECODE_OFFSET));
    return from_object - (walk->heap.layout->bytecode_data - 1);
}

static void emit_unoptimized(struct v8_walk *walk, const struct machine_frame *frame,
                             const struct place *place, const struct slots *slots)
{
    const struct v8_heap *heap = &walk->heap;
    int64_t offset = -1;
    if (is_interpreter(place))
        offset = interpreted_offset(walk, frame, place, slots->bytecode);
    else if (place->code.kind == V8_CODE_BASELINE)
        offset = v8_baseline_offset(heap, &walk->build->bytecode_sizes, &place->code, place->pc);
    emit_function(walk, slots->shared, v8_bytecode_position(heap, slots->bytecode, offset), false);
}

/* These only pass control on. */
static bool is_plumbing(const char *builtin)
{
    static const char *const prefixes[] = {"CEntry",     "JSEntry",       "JSRunMicrotasks", "JSConstruct",
                                           "JSBuiltins", "Interpreter",   "Baseline",        "CallApi",
                                           "Call_",      "CallFunction_", "Construct",       "AdaptorWith"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(builtin, prefixes[i]))
            return true;
    return builtin == v8_bytecode_handler;
}

static void emit_other(struct v8_walk *walk, enum frame_kind kind, const char *name)
{
    if (kind != FRAME_BUILTIN || (name && !is_plumbing(name)))
        walk->emit(walk->context, &(struct stack_frame){.kind = kind, .at.function = name}, NULL);
}

/* Whatever can be told of the code alone. */
static void emit_code(struct v8_walk *walk, const struct place *place)
{
    if (place->code.kind == V8_CODE_OPTIMIZED)
        emit_optimized(walk, place);
    else if (place->code.kind == V8_CODE_REGEXP)
        emit_other(walk, FRAME_REGEXP, NULL);
    else
        emit_other(walk, FRAME_BUILTIN, place->builtin);
}

/* Code that has no frame finds its return address near the top of the stack. */
static bool find_frame_owner(const struct v8_walk *walk, const struct machine_frame *frame,
                             const struct slots *slots, size_t reach, struct place *owner)
{
    for (uint64_t at = frame->sp; at < frame->fp && at < frame->sp + reach * V8_WORD; at += V8_WORD) {
        *owner = read_place(walk, memory_word(walk->stack, at) - 1);
        if ((owner->builtin || owner->code.object) && owns_frame(owner, slots))
            return true;
    }
    return false;
}

/* A short-lived closure may have moved or died since the sample, and another have taken its place. */
static void check_closure(const struct v8_walk *walk, const struct place *place, struct slots *slots)
{
    bool runs_bytecode =
        slots->bytecode && (is_interpreter(place) || place->code.bytecode == slots->bytecode);
    if (!runs_bytecode || v8_function_bytecode(&walk->heap, slots->shared) == slots->bytecode)
        return;
    slots->closure = 0;
    slots->shared =
        walk->owners ? v8_bytecode_owner(&walk->heap, walk->owners, walk->isolate, slots->bytecode) : 0;
    slots->is_script = slots->shared != 0;
}

v8_value v8_identify_caller(const struct v8_walk *walk, const struct machine_frame *frame,
                            struct v8_caller *caller)
{
    const char *builtin = v8_builtin_at(walk->build->builtins, &walk->builtins, frame->pc);
    if (frame->pc == walk->registers->pc ||
        frame->fp < frame->sp - (builtin ? SLOT_BYTECODE_OFFSET : SLOT_CLOSURE) ||
        !v8_is_object(memory_word(walk->stack, frame->fp + SLOT_CONTEXT_OR_TYPE)))
        return 0;
    v8_value closure = memory_word(walk->stack, frame->fp + SLOT_CLOSURE);
    caller->isolate = walk->isolate;
    caller->pc = frame->pc;
    caller->shared = v8_field(&walk->heap, closure, walk->heap.layout->function_shared);
    caller->bytecode = builtin ? memory_word(walk->stack, frame->fp + SLOT_BYTECODE) : 0;
    caller->bytecode_offset = builtin ? memory_word(walk->stack, frame->fp + SLOT_BYTECODE_OFFSET) : 0;
    return v8_is_object(caller->shared) ? closure : 0;
}

bool v8_name_frame(struct v8_walk *walk, const struct machine_frame *frame)
{
    const struct v8_layout *layout = walk->heap.layout;
    struct slots slots = read_slots(walk, frame);
    if (slots.type == layout->wasm_frame && slots.type >= 0) {
        emit_other(walk, FRAME_WASM, NULL);
        return false;
    }
    struct place place = read_place(walk, frame->pc);
    /* A regular expression keeps anything at all in its frame. */
    if (place.code.kind == V8_CODE_REGEXP)
        slots = (struct slots){.type = -1};
    check_closure(walk, &place, &slots);

    bool is_own = owns_frame(&place, &slots);
    if (!is_own) {
        emit_code(walk, &place);
        /* Compiled JS lacks a frame only in its first and last instructions, with at most one word pushed. */
        bool is_js = is_compiled_js(&place);
        if (!find_frame_owner(walk, frame, &slots, is_js ? 2 : MAX_FRAMELESS_WORDS, &place)) {
            if (is_js)
                return false;
            place = (struct place){};
        }
    }

    if (slots.is_script)
        walk->outermost_closure = slots.closure;
    if (slots.is_script && place.code.kind != V8_CODE_OPTIMIZED) {
        emit_unoptimized(walk, frame, &place, &slots);
    } else if (slots.type == layout->builtin_exit_frame && slots.type >= 0) {
        v8_value target =
            v8_closure_shared(&walk->heap, memory_word(walk->stack, frame->fp + SLOT_BUILTIN_TARGET));
        emit_other(walk, FRAME_BUILTIN,
                   v8_builtin_name(walk->build->builtins, v8_function_builtin(&walk->heap, target)));
    } else {
        emit_code(walk, &place);
    }
    return is_own && slots.is_script && slots.closure && (place.builtin || is_compiled_js(&place));
}
