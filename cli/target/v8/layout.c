#include "cli/target/v8/layout.h"

enum {
    ABSENT = -1,
    REQUIRED = -2,
    SANE_LIMIT = 1 << 16,
};

static const char prefix[] = "v8dbg_";

/* Names are prefixes, since the type at their end changes between versions. */
static const struct {
    const char *name;
    size_t member;
    int otherwise; /* what the versions that do not export it use */
} constants[] = {
#define AT(member) offsetof(struct v8_layout, member)
    {"TaggedSize", AT(tagged_size), REQUIRED},
    {"type_JSFunction__", AT(function_type), REQUIRED},
    {"type_SharedFunctionInfo__", AT(shared_type), REQUIRED},
    {"type_SharedFunctionInfoWrapper__", AT(shared_wrapper_type), ABSENT},
    {"type_Script__", AT(script_type), REQUIRED},
    {"type_DebugInfo__", AT(debug_info_type), ABSENT},
    {"type_ScopeInfo__", AT(scope_info_type), REQUIRED},
    {"type_Code__", AT(code_type), REQUIRED},
    {"type_InstructionStream__", AT(instruction_stream_type), ABSENT},
    {"type_BytecodeArray__", AT(bytecode_type), REQUIRED},
    {"type_InterpreterData__", AT(interpreter_data_type), ABSENT},
    {"type_ContextCell__", AT(context_cell_type), ABSENT},
    {"type_WeakArrayList__", AT(weak_list_type), ABSENT},
    {"FirstContextType", AT(first_context_type), REQUIRED},
    {"LastContextType", AT(last_context_type), REQUIRED},
    {"class_Map__instance_type__", AT(map_instance_type), REQUIRED},
    {"class_Map__native_context__", AT(map_native_context), 32},
    {"native_context_embedder_data_offset", AT(context_embedder_data), REQUIRED},
    {"class_JSFunction__shared__", AT(function_shared), REQUIRED},
    {"class_JSFunction__context__", AT(function_context), REQUIRED},
    {"class_SharedFunctionInfo__name_or_scope_info__", AT(shared_name), REQUIRED},
    {"class_SharedFunctionInfo__script_", AT(shared_script), REQUIRED},
    {"scopeinfo_idx_first_vars", AT(scope_first_variable_index), REQUIRED},
    {"class_Script__name__", AT(script_name), REQUIRED},
    {"class_Script__source__", AT(script_source), REQUIRED},
    {"class_BytecodeArray__data__", AT(bytecode_data), REQUIRED},
    {"class_BytecodeArray__wrapper__", AT(bytecode_wrapper), ABSENT},
    {"class_Code__wrapper__", AT(code_wrapper), ABSENT},
    {"class_Code__flags__", AT(code_flags), 48},
    {"class_Code__instruction_start__", AT(code_start), 40},
    {"class_Code__instruction_size__", AT(code_size), 56},
    {"class_InstructionStream__instruction_start__", AT(instruction_stream_header), ABSENT},
    {"DeoptimizationDataLiteralArrayIndex", AT(deopt_literals_index), 2},
    {"DeoptimizationDataInliningPositionsIndex", AT(deopt_inlining_index), 7},
    {"CodeKindBaseline", AT(baseline_kind), REQUIRED},
    {"frametype_WasmFrame", AT(wasm_frame), ABSENT},
    {"frametype_BuiltinExitFrame", AT(builtin_exit_frame), ABSENT},
    {"frametype_ApiCallbackExitFrame", AT(api_exit_frame), ABSENT},
#undef AT
};

static int *member_of(struct v8_layout *layout, size_t constant)
{
    return (int *)((char *)layout + constants[constant].member);
}

static int value_at(const struct elf_image *image, uint64_t address)
{
    size_t available;
    const uint8_t *bytes = elf_image_bytes(image, address, &available);
    int value = 0; /* a constant that is 0 lies in .bss, which the file does not hold */
    if (available >= sizeof value)
        memcpy(&value, bytes, sizeof value);
    return value >= 0 && value < SANE_LIMIT ? value : REQUIRED;
}

bool v8_layout_is_in(const struct elf_image *image)
{
    return elf_image_next_symbol(image, SYMBOLS_EXPORTED, prefix, &(size_t){}, &(struct elf_symbol){});
}

bool v8_layout_read(const struct elf_image *image, struct v8_layout *layout, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
        *member_of(layout, i) = constants[i].otherwise;

    struct elf_symbol symbol;
    for (size_t cursor = 0; elf_image_next_symbol(image, SYMBOLS_EXPORTED, prefix, &cursor, &symbol);) {
        const char *name = symbol.name + strlen(prefix);
        for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
            if (g_str_has_prefix(name, constants[i].name) && !g_str_has_suffix(name, "Log2"))
                *member_of(layout, i) = value_at(image, symbol.address);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
        if (*member_of(layout, i) == REQUIRED)
            return fail_with(error, "this Node does not export %s%s", prefix, constants[i].name);
    if (layout->tagged_size != sizeof(uint64_t))
        return fail_with(error, "this Node was built with pointer compression");

    layout->deopt_shared_index = layout->deopt_inlining_index - 1;
    return true;
}
