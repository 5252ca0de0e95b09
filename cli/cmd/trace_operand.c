#include "cli/cmd/trace_operand.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/record/session.h"
#include "cli/record/snapshot.h"

static struct trace_reader *read_arena(int fd, const char *name, GError **error)
{
    struct snapshot snapshot = {.threshold_ms = DEFAULT_THRESHOLD_MS};
    g_autoptr(OutputFile) file = output_file_open(NULL, error);
    bool is_written = file && snapshot_write_from_file(&snapshot, fd, name, file, error);
    close(fd);
    return is_written ? trace_reader_adopt(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), name, error) : NULL;
}

struct trace_reader *trace_operand_open(const char *path, GError **error)
{
    path = path ? path : TRACE_DEFAULT_PATH;
    g_autofree char *latest = latest_arena_in(path, 0);
    if (latest)
        notice("reading %s", path = latest);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && file_is_arena(fd))
        return read_arena(fd, path, error);
    if (fd >= 0)
        close(fd);
    return trace_reader_open(path, error);
}

struct rank {
    bool is_dead;
    int64_t last_seen_ns;
};

static bool rank_arena(const char *path, uint32_t pid, struct rank *rank)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    g_autoptr(ArenaMap) map = arena_map_open(fd, NULL);
    rank->is_dead = !arena_file_is_held(fd);
    close(fd);
    if (map)
        rank->last_seen_ns = arena_last_beat(map->arena).unix_ns;
    return map && (!pid || map->arena->pid == pid);
}

char *latest_arena_in(const char *folder, uint32_t pid)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    char *latest = NULL;
    struct rank best = {}, rank;
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (!g_str_has_suffix(name, ARENA_NAME) || !rank_arena(path, pid, &rank) ||
            (latest && (rank.is_dead != best.is_dead ? best.is_dead : rank.last_seen_ns < best.last_seen_ns)))
            continue;
        best = rank;
        g_free(latest);
        latest = g_steal_pointer(&path);
    }
    return latest;
}
