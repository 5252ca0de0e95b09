#include "cli/target/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/mman.h>

#include "cli/target/demangle.h"
#include "cli/target/registers.h"

enum {
    MAX_CACHED_RULES = 1 << 14,
    SEARCH_STEP = 2 << 20,
};

struct indexed_symbol {
    uint32_t address, cursor;
};

struct binary {
    struct elf_image *image;
    GArray *symbols;   /* of struct indexed_symbol, by address */
    GHashTable *names; /* cursor -> demangled name */
    Dwarf_CFI *cfi;
    GHashTable *rules; /* address -> struct unwind_rule */
};

struct binary *binary_new(struct elf_image *image)
{
    struct binary *binary = g_new0(struct binary, 1);
    binary->image = image;
    binary->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    binary->rules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return binary;
}

void binary_free(struct binary *binary)
{
    if (binary->symbols)
        g_array_unref(binary->symbols);
    g_hash_table_unref(binary->names);
    g_hash_table_unref(binary->rules);
    dwarf_cfi_end(binary->cfi);
    elf_image_close(binary->image);
    g_free(binary);
}

struct elf_image *binary_image(const struct binary *binary)
{
    return binary->image;
}

/* By radix: comparing Node's symbols takes 20 ms, in which the first stall goes unsampled. */
static void sort_by_address(struct indexed_symbol *symbols, size_t count)
{
    g_autofree struct indexed_symbol *spare = g_new(struct indexed_symbol, count);
    struct indexed_symbol *from = symbols, *to = spare;
    /* An even number of passes ends in `symbols`. */
    for (int shift = 0; shift < 32; shift += 8) {
        size_t starts[UINT8_MAX + 2] = {};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(from[i].address >> shift) + 1]++;
        for (int digit = 1; digit <= UINT8_MAX; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(uint8_t)(from[i].address >> shift)]++] = from[i];
        struct indexed_symbol *sorted = to;
        to = from;
        from = sorted;
    }
}

static void index_symbols(struct binary *binary)
{
    binary->symbols = g_array_new(false, false, sizeof(struct indexed_symbol));
    struct elf_symbol symbol;
    for (size_t cursor = 0; elf_image_next_symbol(binary->image, SYMBOLS_ALL, "", &cursor, &symbol);)
        if (symbol.is_function && symbol.size && symbol.address <= UINT32_MAX)
            g_array_append_vals(binary->symbols, &(struct indexed_symbol){symbol.address, cursor - 1}, 1);
    sort_by_address((struct indexed_symbol *)binary->symbols->data, binary->symbols->len);
    binary_release_pages(binary);
}

const char *binary_function_name(struct binary *binary, uint64_t address)
{
    if (!binary->symbols)
        index_symbols(binary);
    const struct indexed_symbol *symbols = (const struct indexed_symbol *)binary->symbols->data;
    size_t low = 0, high = binary->symbols->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (symbols[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    size_t cursor = symbols[low - 1].cursor;
    struct elf_symbol symbol;
    if (!elf_image_next_symbol(binary->image, SYMBOLS_ALL, "", &cursor, &symbol) ||
        address - symbol.address >= symbol.size)
        return NULL;
    char *name = g_hash_table_lookup(binary->names, (void *)cursor);
    if (!name)
        g_hash_table_insert(binary->names, (void *)cursor, name = demangle(symbol.name));
    return name;
}

static void read_base_rule(Dwarf_Frame *frame, struct unwind_rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return;
    bool is_numbered = ops[0].atom == DW_OP_bregx;
    uint64_t base_register = is_numbered ? ops[0].number : (uint64_t)ops[0].atom - DW_OP_breg0;
    if (base_register >= REGISTER_COUNT)
        return;
    rule->base_register = base_register;
    rule->offset = is_numbered ? ops[0].number2 : ops[0].number;
    if (count == 1) {
        rule->how = UNWIND_DIRECT;
    } else if (ops[1].atom == DW_OP_deref &&
               (count == 2 || (count == 3 && ops[2].atom == DW_OP_plus_uconst))) {
        /* OpenSSL's assembly realigns the stack and keeps the old pointer in its frame. */
        rule->how = UNWIND_INDIRECT;
        rule->addend = count == 3 ? ops[2].number : 0;
    }
}

static struct unwind_rule read_rule(Dwarf_Frame *frame)
{
    struct unwind_rule rule = {};
    Dwarf_Op storage[3], *ops;
    size_t count;
    bool is_signal_frame;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    if (is_signal_frame || dwarf_frame_register(frame, return_register, storage, &ops, &count) != 0)
        return rule;
    if (count == 0)
        return (struct unwind_rule){.how = UNWIND_OUTERMOST};
    read_base_rule(frame, &rule);
    if (dwarf_frame_register(frame, REGISTER_FP, storage, &ops, &count) != 0 || count > 0)
        rule.fp = FP_LOST;
    if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst) {
        rule.fp = FP_SAVED;
        rule.fp_offset = ops[1].number;
    }
    return rule;
}

struct unwind_rule binary_unwind_rule(struct binary *binary, uint64_t address)
{
    struct unwind_rule *rule = g_hash_table_lookup(binary->rules, (void *)address);
    if (rule)
        return *rule;
    if (g_hash_table_size(binary->rules) == MAX_CACHED_RULES)
        g_hash_table_remove_all(binary->rules);
    rule = g_new0(struct unwind_rule, 1);
    g_hash_table_insert(binary->rules, (void *)address, rule);

    /* Without the sorted table that this consults, libdw would read and keep every entry. */
    struct address_range function;
    if (!elf_image_function_at(binary->image, address, &function))
        return *rule;
    if (!binary->cfi)
        binary->cfi = dwarf_getcfi_elf(elf_image_elf(binary->image));
    Dwarf_Frame *frame;
    if (binary->cfi && dwarf_cfi_addrframe(binary->cfi, address, &frame) == 0) {
        *rule = read_rule(frame);
        free(frame);
    }
    return *rule;
}

const uint8_t *binary_section(const struct binary *binary, const char *name, struct address_range *range)
{
    Elf *elf = elf_image_elf(binary->image);
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || g_strcmp0(elf_strptr(elf, names, header->sh_name), name) != 0)
            continue;
        size_t available;
        const uint8_t *bytes = elf_image_bytes(binary->image, header->sh_addr, &available);
        *range = (struct address_range){header->sh_addr, header->sh_addr + MIN(header->sh_size, available)};
        return bytes;
    }
    return NULL;
}

void binary_release_pages(const struct binary *binary)
{
    size_t size;
    char *file = elf_rawfile(elf_image_elf(binary->image), &size);
    if (file)
        madvise(file, size, MADV_DONTNEED);
}

uint64_t binary_search(const struct binary *binary, const char *section, uint64_t from, const void *needle,
                       size_t size)
{
    struct address_range range;
    const uint8_t *bytes = binary_section(binary, section, &range), *found = NULL;
    if (!bytes)
        return 0;
    for (uint64_t at = MAX(from, range.start); at < range.end && !found; at += SEARCH_STEP) {
        found = memmem(bytes + (at - range.start), MIN(SEARCH_STEP + size, range.end - at), needle, size);
        binary_release_pages(binary);
    }
    return found ? range.start + (found - bytes) : 0;
}
