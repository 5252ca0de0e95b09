#include "cli/target/v8/build.h"

#include "cli/target/code.h"

/* The table starts with the prefixes and the debugger's breakpoints, which no version has changed. */
static struct v8_bytecode_sizes find_bytecode_sizes(const struct binary *binary)
{
    enum {
        MAX_BYTECODES = 256
    };
    static const uint8_t plain[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6},
                         wide[] = {1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9};
    for (uint64_t at = 0; (at = binary_search(binary, ".rodata", at + 1, plain, sizeof plain));) {
        size_t available;
        const uint8_t *table = elf_image_bytes(binary_image(binary), at, &available);
        const uint8_t *second = available >= 3 * MAX_BYTECODES
                                    ? memmem(table, MAX_BYTECODES + sizeof wide, wide, sizeof wide)
                                    : NULL;
        if (second)
            return (struct v8_bytecode_sizes){table, second - table};
    }
    return (struct v8_bytecode_sizes){};
}

/* SetIdle touches two fields of the isolate, and the later one is its state. */
static int find_vm_state(struct elf_image *image)
{
    struct code *code = code_open(image);
    uint64_t address = elf_image_export(image, "_ZN2v88internal7Isolate7SetIdleEb");
    if (!address)
        address = elf_image_export(image, "_ZN2v87Isolate7SetIdleEb");
    int offset = 0;
    for (int hops = 0; code && hops < 2 && offset == 0; hops++) {
        const struct function *function = code_function(code, address);
        for (size_t i = 0; function && i < function->count; i++) {
            offset = MAX(offset, function->instructions[i].offset);
            if (function->instructions[i].flow == FLOW_JUMP)
                address = function->instructions[i].target;
        }
    }
    if (code)
        code_close(code);
    return offset;
}

struct v8_build *v8_build_read(struct binary *binary, GError **error)
{
    g_autofree struct v8_build *build = g_new0(struct v8_build, 1);
    build->binary = binary;
    if (!v8_layout_read(binary_image(binary), &build->layout, error))
        return NULL;
    build->vm_state = find_vm_state(binary_image(binary));
    build->bytecode_sizes = find_bytecode_sizes(binary);
    return g_steal_pointer(&build);
}

void v8_build_free(struct v8_build *build)
{
    v8_builtins_free(build->builtins);
    g_free(build);
}
