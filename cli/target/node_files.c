#include "cli/target/node_files.h"

#include <errno.h>
#include <fcntl.h>
#include <libelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/target/address_space.h"

enum {
    MOST_REMEMBERED = 4096
};

enum program_trait {
    WAS_READ = 1,
    HOLDS_NODE = 2,
    HOLDS_LIBUV = 4,
    NEEDS_LIBNODE = 8,
    HAS_INTERPRETER = 16,
    USES_MUSL = 32,
};

static char *identity_of(const struct stat *status)
{
    return g_strdup_printf("%ju %ju %jd %jd", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
                           (intmax_t)status->st_size, (intmax_t)status->st_mtime);
}

static bool needs_libnode(const struct elf_image *image)
{
    Elf *elf = elf_image_elf(image);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const Elf_Data *data = header && header->sh_type == SHT_DYNAMIC ? elf_getdata(section, NULL) : NULL;
        for (size_t i = 0; data && data->d_buf && i < data->d_size / sizeof(Elf64_Dyn); i++) {
            Elf64_Dyn entry;
            memcpy(&entry, (const char *)data->d_buf + i * sizeof entry, sizeof entry);
            const char *name =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, header->sh_link, entry.d_un.d_val) : NULL;
            if (name && g_str_has_prefix(name, "libnode.so"))
                return true;
        }
    }
    return false;
}

/* Remembered, since following a host asks this about every program that starts. 0 with errno set on failure.
 */
static unsigned traits_of(const char *path)
{
    static GHashTable *known;
    struct stat status;
    if (stat(path, &status) != 0 || faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0)
        return 0;
    if (!known)
        known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_size(known) == MOST_REMEMBERED)
        g_hash_table_remove_all(known);
    g_autofree char *identity = identity_of(&status);
    unsigned traits = GPOINTER_TO_UINT(g_hash_table_lookup(known, identity));
    g_autoptr(ElfImage) image = traits ? NULL : elf_image_open(path, NULL);
    if (!image)
        return traits | WAS_READ;
    const char *interpreter = elf_image_interpreter(image);
    traits = WAS_READ | (image_is_node(image) ? HOLDS_NODE : 0) | (image_is_libuv(image) ? HOLDS_LIBUV : 0) |
             (needs_libnode(image) ? NEEDS_LIBNODE : 0) | (interpreter ? HAS_INTERPRETER : 0) |
             (interpreter && strstr(interpreter, "ld-musl") ? USES_MUSL : 0);
    /* Behind /proc/PID/exe, an exec may have put another file meanwhile. */
    g_autofree char *now = stat(path, &status) == 0 ? identity_of(&status) : NULL;
    if (g_strcmp0(now, identity) == 0)
        g_hash_table_insert(known, g_steal_pointer(&identity), GUINT_TO_POINTER(traits));
    return traits;
}

/* Takes over the descriptors, of which the second is -1 where libuv is in the first. */
static struct node_files *new_files(int node_fd, int uv_fd, unsigned traits)
{
    struct node_files *files = g_new(struct node_files, 1);
    *files = (struct node_files){.fds = {node_fd, uv_fd < 0 ? node_fd : uv_fd},
                                 .is_shared = !(traits & HOLDS_LIBUV),
                                 .uses_musl = traits & USES_MUSL};
    struct stat node = {}, uv = {};
    fstat(files->fds[IMAGE_NODE], &node);
    fstat(files->fds[IMAGE_UV], &uv);
    g_autofree char *first = identity_of(&node), *second = identity_of(&uv);
    files->identity = g_strconcat(first, " ", second, NULL);
    return files;
}

static bool has_name(const char *path, const char *prefix)
{
    return path && path[0] == '/' && g_str_has_prefix(strrchr(path, '/') + 1, prefix);
}

static struct module *module_named(const struct address_space *space, const char *prefix)
{
    GArray *modules = address_space_modules(space);
    for (guint i = 0; i < modules->len; i++)
        if (has_name(g_array_index(modules, struct module, i).path, prefix))
            return &g_array_index(modules, struct module, i);
    return NULL;
}

/* Preloads are mapped before libc, so with libc there it is known whether the shim is. */
static bool is_loaded(const struct address_space *space, unsigned traits)
{
    return !(traits & HAS_INTERPRETER) || traits & USES_MUSL || module_named(space, "libc.so") ||
           module_named(space, "libc-");
}

static struct module *module_at(const struct address_space *space, const char *path)
{
    GArray *modules = address_space_modules(space);
    struct module *largest = NULL;
    for (guint i = 0; i < modules->len; i++) {
        struct module *module = &g_array_index(modules, struct module, i);
        if (path && g_strcmp0(module->path, path) == 0 &&
            (!largest || module->range.end - module->range.start > largest->range.end - largest->range.start))
            largest = module;
    }
    return largest;
}

static enum node_lookup open_modules(struct address_space *space, const char *executable, unsigned traits,
                                     struct node_files **files)
{
    struct module *node =
        traits & HOLDS_NODE ? module_at(space, executable) : module_named(space, "libnode.so");
    if (!node || !is_loaded(space, traits))
        return NODE_LOADING;
    const struct binary *binary = address_space_binary(space, node);
    if (!binary)
        return NODE_DENIED;
    struct module *uv = image_is_libuv(binary_image(binary)) ? node : module_named(space, "libuv.so");
    if (!uv || !image_is_node(binary_image(binary)))
        return NODE_LOADING;
    int node_fd = address_space_binary(space, uv) ? address_space_open(space, node) : -1;
    if (node_fd < 0)
        return NODE_DENIED;
    *files = new_files(node_fd, uv == node ? -1 : address_space_open(space, uv), traits);
    (*files)->bias[IMAGE_NODE] = node->bias;
    (*files)->bias[IMAGE_UV] = uv->bias;
    (*files)->maps_shim = module_named(space, "libuvtrace") != NULL;
    return NODE_FOUND;
}

enum node_lookup node_files_of_process(uint32_t pid, struct node_files **files)
{
    g_autofree char *executable = g_strdup_printf("/proc/%u/exe", pid);
    unsigned traits = traits_of(executable);
    if (!traits)
        return errno == EACCES || errno == EPERM ? NODE_DENIED : NODE_GONE;
    if (!(traits & (HOLDS_NODE | NEEDS_LIBNODE)))
        return NODE_NOT_NODE;
    g_autoptr(GHashTable) binaries = binary_cache_new();
    struct address_space *space = address_space_new((pid_t)pid, binaries);
    g_autofree char *path = g_file_read_link(executable, NULL);
    enum node_lookup lookup = open_modules(space, path, traits, files);
    address_space_free(space);
    if (lookup == NODE_FOUND)
        (*files)->executable = g_steal_pointer(&path);
    return lookup;
}

/* In lines such as "\tlibuv.so.1 => /lib/libuv.so.1 (0x7f...)". */
static int open_listed(const char *listing, const char *name)
{
    const char *line = strstr(listing, name), *path = line ? strstr(line, " => ") : NULL;
    const char *end = path ? strstr(path, " (0x") : NULL;
    g_autofree char *found = end ? g_strndup(path + 4, end - path - 4) : NULL;
    return found ? open(found, O_RDONLY | O_CLOEXEC) : -1;
}

static char *list_libraries(const char *path)
{
    g_autoptr(ElfImage) image = elf_image_open(path, NULL);
    const char *interpreter = image ? elf_image_interpreter(image) : NULL;
    char *listing = NULL;
    if (interpreter)
        g_spawn_sync(NULL, (char *[]){(char *)interpreter, "--list", (char *)path, NULL}, NULL,
                     G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &listing, NULL, NULL, NULL);
    return listing ? listing : g_strdup("");
}

struct node_files *node_files_of_program(const char *path)
{
    /* $ORIGIN is the folder of the file, not of a link to it. */
    g_autofree char *real = realpath(path, NULL);
    unsigned traits = real ? traits_of(real) : 0;
    if (!(traits & (HOLDS_NODE | NEEDS_LIBNODE)))
        return NULL;
    g_autofree char *listing = traits & HOLDS_LIBUV ? g_strdup("") : list_libraries(real);
    int node_fd =
        traits & HOLDS_NODE ? open(real, O_RDONLY | O_CLOEXEC) : open_listed(listing, "\tlibnode.so");
    if (node_fd < 0)
        return NULL;
    struct node_files *files = new_files(node_fd, open_listed(listing, "\tlibuv.so"), traits);
    files->executable = g_steal_pointer(&real);
    return files;
}

void node_files_free(struct node_files *files)
{
    if (!files)
        return;
    if (files->fds[IMAGE_UV] != files->fds[IMAGE_NODE])
        close(files->fds[IMAGE_UV]);
    close(files->fds[IMAGE_NODE]);
    g_free(files->identity);
    g_free(files->executable);
    g_free(files);
}

struct node_build *node_files_open_build(const struct node_files *files, GError **error)
{
    g_autofree char *node = g_strdup_printf("/proc/self/fd/%d", files->fds[IMAGE_NODE]);
    g_autofree char *uv = g_strdup_printf("/proc/self/fd/%d", files->fds[IMAGE_UV]);
    return node_build_open(node, uv, error);
}
