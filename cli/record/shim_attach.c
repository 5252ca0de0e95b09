#include "cli/record/shim_attach.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/clock.h"
#include "cli/target/process.h"

enum {
    START_POLL_US = 5000
};

/* Longer than the shim waits for its plan. */
static constexpr uint64_t START_PATIENCE_NS = 4 * NS_PER_S;

/* The path is the process's to choose, so nothing but a regular file is opened. */
static int open_regular(const char *path)
{
    struct stat status;
    int handle = open(path, O_PATH | O_CLOEXEC), fd = -1;
    if (handle < 0)
        return -1;
    g_autofree char *same_file = g_strdup_printf("/proc/self/fd/%d", handle);
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode))
        fd = open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(handle);
    return fd;
}

static uint32_t inner_pid_of(uint32_t pid)
{
    g_autofree char *status = process_read(pid, "status", NULL), *ids = process_status_field(status, "NSpid");
    const char *innermost = ids ? strrchr(ids, '\t') : NULL;
    return innermost ? g_ascii_strtoull(innermost, NULL, 10) : pid;
}

/* A child that has not yet called exec holds its parent's. A new one has no pid in it yet. */
static bool is_own_arena(uint32_t pid, int fd)
{
    uint32_t owner = 0;
    return pread(fd, &owner, sizeof owner, offsetof(struct arena, pid)) == sizeof owner &&
           (!owner || owner == inner_pid_of(pid));
}

/* `links` is "fd" or "map_files". */
static int find_arena_in(uint32_t pid, const char *links)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u/%s", pid, links);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *target = g_file_read_link(path, NULL);
        bool is_named_so = target && (g_str_has_suffix(target, ARENA_NAME) ||
                                      g_str_has_suffix(target, ARENA_NAME " (deleted)"));
        int fd = is_named_so ? open_regular(path) : -1;
        if (fd >= 0 && is_own_arena(pid, fd))
            return fd;
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

static enum shim_state refuse(enum shim_state state, GError **error, const char *reason)
{
    fail_with(error, "%s", reason);
    return state;
}

static enum shim_state explain_no_maps(uint32_t pid, GError **error)
{
    g_autofree char *status = process_read(pid, "status", NULL),
                    *state = process_status_field(status, "State");
    return refuse(SHIM_ABSENT, error,
                  !state || *state == 'Z' ? "there is no such process"
                                          : "it is not open to this user; run as its user, or as root");
}

static enum shim_state state_of(int fd, GError **error)
{
    g_autoptr(ArenaMap) map = file_is_arena(fd) ? arena_map_open(fd, error) : NULL;
    if (*error)
        return SHIM_UNUSABLE;
    uint32_t flags = map ? atomic_load(&map->arena->flags) : 0;
    if (!(flags & ARENA_IS_SET_UP))
        return refuse(SHIM_STARTING, error, "its shim has not finished starting");
    if (flags & ARENA_IS_HOOKED)
        return SHIM_HOOKED;
    g_autofree char *problem = g_strndup(map->arena->problem, PROBLEM_SIZE);
    return refuse(SHIM_UNUSABLE, error, problem);
}

/* Leaves a descriptor in *fd if the shim is hooked, and an error if not. */
static enum shim_state look_for_shim(uint32_t pid, int *fd, GError **error)
{
    *fd = -1;
    /* Far quicker than the descriptors of a busy server. */
    g_autofree char *maps = process_read(pid, "maps", NULL);
    if (!maps || !*maps)
        return explain_no_maps(pid, error);
    if (!strstr(maps, ARENA_NAME))
        return refuse(SHIM_ABSENT, error,
                      strstr(maps, "/libuvtrace")
                          ? "it has the shim loaded, but is not Node or gave it no memory"
                          : "it was not started with LD_PRELOAD=libuvtrace.so");
    /* Only root may open a mapping, which is what is left if the program closes unknown descriptors. */
    if ((*fd = find_arena_in(pid, "fd")) < 0 && (*fd = find_arena_in(pid, "map_files")) < 0)
        return refuse(SHIM_ABSENT, error,
                      "the shim's descriptor is closed or out of this user's reach; try as root");
    enum shim_state state = state_of(*fd, error);
    if (state != SHIM_HOOKED) {
        close(*fd);
        *fd = -1;
    }
    return state;
}

enum shim_state shim_probe(uint32_t pid, char **problem)
{
    g_autoptr(GError) error = NULL;
    int fd;
    enum shim_state state = look_for_shim(pid, &fd, &error);
    if (fd >= 0)
        close(fd);
    else if (problem)
        *problem = g_strdup(error->message);
    return state;
}

int shim_open_arena(uint32_t pid, GError **error)
{
    g_autoptr(GError) problem = NULL;
    int fd;
    for (uint64_t deadline_ns = monotonic_ns() + START_PATIENCE_NS;
         look_for_shim(pid, &fd, &problem) == SHIM_STARTING && monotonic_ns() < deadline_ns;) {
        g_clear_error(&problem);
        usleep(START_POLL_US);
    }
    if (problem)
        g_propagate_error(error, g_steal_pointer(&problem));
    return fd;
}

bool shim_attach(struct shim_source *source, uint32_t pid, GError **error)
{
    int fd = shim_open_arena(pid, error);
    if (fd < 0)
        return false;
    bool is_attached = shim_source_add(source, pid, fd, FROM_NOW, error);
    close(fd);
    return is_attached;
}
