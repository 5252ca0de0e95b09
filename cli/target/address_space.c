#include "cli/target/address_space.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/clock.h"
#include "cli/target/process_file.h"

enum {
    /* Reading the mappings takes a lock that the process needs in order to map memory. */
    REFRESH_TIME_SHARE = 50,
};

static const char deleted_mark[] = " (deleted)";

struct address_space {
    pid_t pid;
    GHashTable *binaries;
    GArray *modules; /* by address */
    uint64_t main_stack, next_refresh_ns;
};

GHashTable *binary_cache_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)binary_free);
}

static void clear_module(void *pointer)
{
    struct module *module = pointer;
    g_free(module->path);
    g_free(module->identity);
}

struct address_space *address_space_new(pid_t pid, GHashTable *binary_cache)
{
    struct address_space *space = g_new0(struct address_space, 1);
    space->pid = pid;
    space->binaries = binary_cache;
    space->modules = g_array_new(false, false, sizeof(struct module));
    g_array_set_clear_func(space->modules, clear_module);
    address_space_refresh(space);
    /* The first samples may well meet code that is newer. */
    space->next_refresh_ns = 0;
    return space;
}

void address_space_free(struct address_space *space)
{
    g_array_unref(space->modules);
    g_free(space);
}

static void add_mapping(struct address_space *space, char *line)
{
    const char *permissions = strchr(line, ' ');
    bool is_stack = g_str_has_suffix(line, " [stack]\n") && !strchr(line, '/');
    if (!is_stack && !(permissions && strlen(permissions) > 3 && permissions[3] == 'x'))
        return;
    struct module module = {};
    char device[32], inode[32];
    int path_at = 0;
    /* NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel writes these */
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %31s %31s %n", &module.range.start,
               &module.range.end, &module.offset, device, inode, &path_at) != 5)
        return;
    if (is_stack) {
        space->main_stack = module.range.end;
        return;
    }
    const char *path = g_strchomp(line + path_at);
    if (path[0] == '/' || strcmp(path, "[vdso]") == 0)
        module.path = g_strdup(path);
    if (path[0] == '/')
        module.identity = g_strconcat(device, " ", inode, NULL);
    g_array_append_val(space->modules, module);
}

bool address_space_refresh(struct address_space *space)
{
    if (monotonic_ns() < space->next_refresh_ns)
        return false;
    uint64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", space->pid), *line = NULL;
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    g_array_set_size(space->modules, 0);
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;)
        add_mapping(space, line);
    fclose(maps);
    space->next_refresh_ns =
        monotonic_ns() + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * REFRESH_TIME_SHARE;
    return true;
}

static int compare_with_module(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct module *module = element;
    return address < module->range.start ? -1 : address >= module->range.end;
}

struct module *address_space_find(const struct address_space *space, uint64_t address)
{
    if (space->modules->len == 0)
        return NULL;
    return bsearch(&address, space->modules->data, space->modules->len, sizeof(struct module),
                   compare_with_module);
}

GArray *address_space_modules(const struct address_space *space)
{
    return space->modules;
}

int address_space_open(const struct address_space *space, const struct module *module)
{
    /* This takes privilege, but is the very file that was mapped. */
    g_autofree char *mapped = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, space->pid,
                                              module->range.start, module->range.end);
    int fd = g_file_test(mapped, G_FILE_TEST_IS_REGULAR) ? open(mapped, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0)
        return fd;

    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", space->pid);
    g_autofree char *executable_path = g_file_read_link(executable, NULL);
    if (g_strcmp0(executable_path, module->path) == 0)
        return open(executable, O_RDONLY | O_CLOEXEC);
    return g_str_has_suffix(module->path, deleted_mark) ? -1 : process_file_open(space->pid, module->path);
}

static struct elf_image *open_image(const struct address_space *space, const struct module *module)
{
    int fd = address_space_open(space, module);
    if (fd < 0)
        return NULL;
    g_autofree char *opened = g_strdup_printf("/proc/self/fd/%d", fd);
    struct elf_image *image = elf_image_open(opened, NULL);
    close(fd);
    return image;
}

struct binary *address_space_binary(struct address_space *space, struct module *module)
{
    if (module->was_opened || !module->identity)
        return module->binary;
    module->was_opened = true;
    struct binary *binary = g_hash_table_lookup(space->binaries, module->identity);
    if (!binary) {
        struct elf_image *image = open_image(space, module);
        if (!image)
            return NULL;
        g_hash_table_insert(space->binaries, g_strdup(module->identity), binary = binary_new(image));
    }
    /* The first and last pages of a mapping may be shared with other segments; its middle is not. */
    uint64_t half = (module->range.end - module->range.start) / 2, address;
    if (!elf_image_address_of(binary_image(binary), module->offset + half, &address)) {
        half = 0;
        if (!elf_image_address_of(binary_image(binary), module->offset, &address))
            return NULL;
    }
    module->bias = module->range.start + half - address;
    return module->binary = binary;
}

uint64_t address_space_main_stack(const struct address_space *space)
{
    return space->main_stack;
}
