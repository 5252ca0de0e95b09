#include "cli/target/elf_image.h"

#include <fcntl.h>
#include <libelf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NAMES_AHEAD = 16
};

struct symbols {
    const Elf64_Sym *entries;
    size_t count;
    const char *names;
    size_t names_size;
};

struct elf_image {
    Elf *elf;
    const uint8_t *file;
    size_t file_size;
    const Elf64_Phdr *segments;
    size_t segment_count;
    struct symbols tables[2];
    const Elf_Data *export_hash; /* .gnu.hash; NULL if there is none */
    GHashTable *imports;         /* GOT slot -> name; built on first use */
};

static Elf_Data *section_data(Elf_Scn *section, size_t alignment)
{
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf && data->d_size && (uintptr_t)data->d_buf % alignment == 0 ? data : NULL;
}

static void load_symbols(struct elf_image *image)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == SHT_GNU_HASH)
            image->export_hash = section_data(section, _Alignof(uint32_t));
        if (!header || (header->sh_type != SHT_DYNSYM && header->sh_type != SHT_SYMTAB))
            continue;
        Elf_Data *entries = section_data(section, _Alignof(Elf64_Sym));
        Elf_Data *names = section_data(elf_getscn(image->elf, header->sh_link), 1);
        if (entries && names && ((char *)names->d_buf)[names->d_size - 1] == '\0')
            image->tables[header->sh_type == SHT_SYMTAB ? SYMBOLS_ALL : SYMBOLS_EXPORTED] = (struct symbols){
                entries->d_buf, entries->d_size / sizeof(Elf64_Sym), names->d_buf, names->d_size};
    }
    if (!image->tables[SYMBOLS_ALL].count)
        image->tables[SYMBOLS_ALL] = image->tables[SYMBOLS_EXPORTED];
}

struct elf_image *elf_image_open(const char *path, GError **error)
{
    /* O_NONBLOCK: the path may name a FIFO. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        fail_errno(error, "cannot open %s", path);
        return NULL;
    }
    struct elf_image *image = g_new0(struct elf_image, 1);
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        /* Private and writable because libelf may convert headers in place. */
        void *file = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
        if (file != MAP_FAILED) {
            image->file = file;
            image->file_size = status.st_size;
            elf_version(EV_CURRENT);
            image->elf = elf_memory(file, status.st_size);
        }
    }
    close(fd);
    const Elf64_Ehdr *header = image->elf ? elf64_getehdr(image->elf) : NULL;
    /* libelf hands out pointers into the file, aligned or not. */
    if (!header || (header->e_phoff | header->e_shoff) % _Alignof(Elf64_Phdr) ||
        elf_getphdrnum(image->elf, &image->segment_count) != 0 ||
        !(image->segments = elf64_getphdr(image->elf))) {
        elf_image_close(image);
        fail_with(error, "%s is not a 64-bit ELF program", path);
        return NULL;
    }
    load_symbols(image);
    return image;
}

void elf_image_close(struct elf_image *image)
{
    if (!image)
        return;
    if (image->imports)
        g_hash_table_unref(image->imports);
    elf_end(image->elf);
    if (image->file)
        munmap((void *)image->file, image->file_size);
    g_free(image);
}

struct Elf *elf_image_elf(const struct elf_image *image)
{
    return image->elf;
}

uint16_t elf_image_machine(const struct elf_image *image)
{
    return elf64_getehdr(image->elf)->e_machine;
}

static const Elf64_Phdr *find_segment(const struct elf_image *image, uint32_t type)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    return NULL;
}

const char *elf_image_interpreter(const struct elf_image *image)
{
    const Elf64_Phdr *segment = find_segment(image, PT_INTERP);
    size_t available;
    const uint8_t *path = segment ? elf_image_bytes(image, segment->p_vaddr, &available) : NULL;
    return path && memchr(path, '\0', available) ? (const char *)path : NULL;
}

static bool is_loaded_from_file(const struct elf_image *image, const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && segment->p_offset <= image->file_size &&
           segment->p_filesz <= image->file_size - segment->p_offset;
}

const uint8_t *elf_image_bytes(const struct elf_image *image, uint64_t address, size_t *available)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t into = address - segment->p_vaddr;
        if (into < segment->p_filesz && is_loaded_from_file(image, segment)) {
            *available = segment->p_filesz - into;
            return image->file + segment->p_offset + into;
        }
    }
    *available = 0;
    return NULL;
}

bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = segment->p_vaddr + (offset - segment->p_offset);
            return true;
        }
    }
    return false;
}

bool elf_image_offset_of(const struct elf_image *image, uint64_t address, uint64_t *offset)
{
    size_t available;
    const uint8_t *bytes = elf_image_bytes(image, address, &available);
    if (bytes)
        *offset = bytes - image->file;
    return bytes != NULL;
}

struct address_range elf_image_extent(const struct elf_image *image)
{
    struct address_range extent = {UINT64_MAX, 0};
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD) {
            extent.start = MIN(extent.start, segment->p_vaddr);
            extent.end = MAX(extent.end, segment->p_vaddr + segment->p_memsz);
        }
    }
    return extent;
}

bool elf_image_next_symbol(const struct elf_image *image, enum symbol_table table, const char *prefix,
                           size_t *cursor, struct elf_symbol *symbol)
{
    const struct symbols *symbols = &image->tables[table];
    size_t length = strlen(prefix);
    while (*cursor < symbols->count) {
        const Elf64_Sym *entry = &symbols->entries[(*cursor)++];
        /* The names lie in another order, so each would miss the cache. */
        if (*cursor + NAMES_AHEAD < symbols->count)
            __builtin_prefetch(symbols->names + MIN(entry[NAMES_AHEAD].st_name, symbols->names_size));
        if (entry->st_shndx == SHN_UNDEF || entry->st_name >= symbols->names_size)
            continue;
        const char *name = symbols->names + entry->st_name;
        if (strncmp(name, prefix, length) != 0)
            continue;
        *symbol = (struct elf_symbol){name, entry->st_value, entry->st_size,
                                      ELF64_ST_TYPE(entry->st_info) == STT_FUNC};
        return true;
    }
    return false;
}

/* The symbols of a bucket lie together, so a search can start at its first. */
static size_t first_candidate(const struct elf_image *image, const char *name)
{
    enum {
        BUCKET_COUNT = 0,
        FILTER_SIZE = 2,
        HEADER_WORDS = 4
    };
    size_t word_count = image->export_hash ? image->export_hash->d_size / sizeof(uint32_t) : 0;
    const uint32_t *words = word_count >= HEADER_WORDS ? image->export_hash->d_buf : NULL;
    if (!words || !words[BUCKET_COUNT])
        return 0;
    size_t bucket = HEADER_WORDS + 2 * (size_t)words[FILTER_SIZE] + elf_gnu_hash(name) % words[BUCKET_COUNT];
    return bucket < word_count ? words[bucket] : 0;
}

uint64_t elf_image_export(const struct elf_image *image, const char *name)
{
    struct elf_symbol symbol;
    for (size_t cursor = first_candidate(image, name);
         elf_image_next_symbol(image, SYMBOLS_EXPORTED, name, &cursor, &symbol);)
        if (strcmp(symbol.name, name) == 0)
            return symbol.address;
    return 0;
}

static void load_imports(struct elf_image *image)
{
    const struct symbols *symbols = &image->tables[SYMBOLS_EXPORTED];
    image->imports = g_hash_table_new(NULL, NULL);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        Elf_Data *data =
            header && header->sh_type == SHT_RELA ? section_data(section, _Alignof(Elf64_Rela)) : NULL;
        for (size_t i = 0; data && i < data->d_size / sizeof(Elf64_Rela); i++) {
            const Elf64_Rela *relocation = (const Elf64_Rela *)data->d_buf + i;
            size_t index = ELF64_R_SYM(relocation->r_info);
            if (index && index < symbols->count && symbols->entries[index].st_name < symbols->names_size)
                g_hash_table_insert(image->imports, (void *)relocation->r_offset,
                                    (void *)(symbols->names + symbols->entries[index].st_name));
        }
    }
}

const char *elf_image_import_at(struct elf_image *image, uint64_t slot)
{
    if (!image->imports)
        load_imports(image);
    return g_hash_table_lookup(image->imports, (void *)slot);
}

static int32_t read_int32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

bool elf_image_function_at(const struct elf_image *image, uint64_t address, struct address_range *function)
{
    /* .eh_frame_hdr as every linker writes it: a count, then sorted pairs of offsets (start, FDE). */
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    enum {
        COUNT_AT = 8,
        TABLE_AT = 12,
        PAIR_SIZE = 8,
        FDE_LENGTH_AT = 12
    };
    const Elf64_Phdr *segment = find_segment(image, PT_GNU_EH_FRAME);
    size_t available;
    const uint8_t *header = segment ? elf_image_bytes(image, segment->p_vaddr, &available) : NULL;
    if (!header || available < TABLE_AT || memcmp(header, usual_encodings, sizeof usual_encodings) != 0)
        return false;

    size_t low = 0, high = MIN((uint32_t)read_int32(header + COUNT_AT), (available - TABLE_AT) / PAIR_SIZE);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (segment->p_vaddr + read_int32(header + TABLE_AT + middle * PAIR_SIZE) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    const uint8_t *pair = header + TABLE_AT + (low - 1) * PAIR_SIZE;
    const uint8_t *fde = elf_image_bytes(image, segment->p_vaddr + read_int32(pair + 4), &available);
    if (!fde || available < FDE_LENGTH_AT + 4)
        return false;
    function->start = segment->p_vaddr + read_int32(pair);
    function->end = function->start + (uint32_t)read_int32(fde + FDE_LENGTH_AT);
    return address < function->end;
}
