#include "preload/arena_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#undef BLOCK_SIZE /* the kernel has its own */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "preload/ring.h"
#include "preload/session.h"
#include "preload/settings.h"

#define FILE_PREFIX "node-"
#define FILE_SUFFIX "." ARENA_NAME

enum {
    MOST_LIVE_FILES = 32,
    HEARTBEAT_NS = 25000000,
};

static const struct number_setting KEEP = {
    ENV_KEEP, 8, 1, 100, (const struct unit[]){{"", 1}, {0}}, "a number from 1 to 100"};

/* By way of libuv, since an old glibc keeps its threads in another library. */
int uv_thread_create(unsigned long *thread, void (*run)(void *), void *context) FROM_HOST("uv_thread_create");
int glibc_on_exit(void (*handler)(int status, void *context), void *context) FROM_HOST("on_exit");

static char path[PATH_MAX]; /* absolute, as the program may change its folder */

static int64_t unix_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool make_folder(const char *folder, char resolved[PATH_MAX])
{
    char partial[PATH_MAX];
    if (realpath(folder, resolved))
        return true;
    if (errno != ENOENT || snprintf(partial, sizeof partial, "%s/", folder) >= PATH_MAX)
        return false;
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(partial, 0700) != 0 && errno != EEXIST)
            return false;
    }
    return realpath(folder, resolved) != NULL;
}

static bool is_arena_name(const char *name)
{
    const char *middle = name + strlen(FILE_PREFIX);
    return strncmp(name, FILE_PREFIX, strlen(FILE_PREFIX)) == 0 &&
           strcmp(middle + strspn(middle, "0123456789-"), FILE_SUFFIX) == 0;
}

struct census {
    uint32_t live, dead;
    int64_t oldest_ns;
    char oldest[NAME_MAX + 1]; /* the first to die, which may be the last that was started */
};

static void count_file(int folder, const char *name, struct census *census)
{
    /* Another user's file does not open, and is that user's business. */
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    if (flock(fd, LOCK_SH | LOCK_NB) != 0) {
        census->live++;
    } else {
        struct heartbeat beat;
        if (pread(fd, &beat, sizeof beat, offsetof(struct arena, beats)) != sizeof beat)
            beat.unix_ns = 0;
        if (!census->dead++ || beat.unix_ns < census->oldest_ns) {
            census->oldest_ns = beat.unix_ns;
            snprintf(census->oldest, sizeof census->oldest, "%s", name);
        }
    }
    close(fd);
}

/* Returns how many live processes have a file there. */
static uint32_t remove_old_files(const char *folder)
{
    uint64_t kept = setting_number(&KEEP);
    DIR *entries = opendir(folder);
    struct census census = {};
    while (entries) {
        census = (struct census){};
        rewinddir(entries);
        for (const struct dirent *entry; (entry = readdir(entries));)
            if (is_arena_name(entry->d_name))
                count_file(dirfd(entries), entry->d_name, &census);
        if (census.dead <= kept || (unlinkat(dirfd(entries), census.oldest, 0) != 0 && errno != ENOENT))
            break;
    }
    if (entries)
        closedir(entries);
    return census.live;
}

/* It gets its name once it is locked, so that nobody takes it for that of a dead process. */
static int create_locked(const char *folder)
{
    char unnamed[PATH_MAX];
    /* To the microsecond, as processes in several containers may have the same pid. */
    long long now_us = unix_now() / 1000;
    int length =
        snprintf(path, sizeof path, "%s/" FILE_PREFIX "%d-%lld" FILE_SUFFIX, folder, getpid(), now_us);
    errno = ENAMETOOLONG;
    if (length >= PATH_MAX || snprintf(unnamed, sizeof unnamed, "%s.new", path) >= PATH_MAX)
        return -1;
    int fd = open(unnamed, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    if (fchmod(fd, 0600) == 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && rename(unnamed, path) == 0)
        return fd;
    int reason = errno;
    unlink(unnamed);
    close(fd);
    errno = reason;
    return -1;
}

/* A write to a page that has no space on disk would be a SIGBUS in the host. Returns an errno. */
static int allocate(int fd, size_t size)
{
    /* Btrfs would need new space for every write. Other file systems refuse this, and need none. */
    int flags;
    if (ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0)
        ioctl(fd, FS_IOC_SETFLAGS, &(int){flags | FS_NOCOW_FL});
    struct statvfs disk;
    if (fstatvfs(fd, &disk) == 0 && disk.f_blocks && disk.f_bavail * disk.f_frsize < 2 * size)
        return ENOSPC;
    return posix_fallocate(fd, 0, (off_t)size);
}

int arena_file_create(const char *folder, size_t size)
{
    char resolved[PATH_MAX];
    int fd = make_folder(folder, resolved) ? create_locked(resolved) : -1, reason = errno;
    /* Each process makes its file before it counts, so no race lets in too many. */
    bool is_crowded = fd >= 0 && remove_old_files(resolved) > MOST_LIVE_FILES;
    if (fd >= 0 && !is_crowded && (reason = allocate(fd, size)) == 0)
        return fd;
    if (fd >= 0) {
        arena_file_remove();
        close(fd);
    }
    setting_complain("nothing will survive a crash, as " ENV_DIR " cannot be used: %s",
                     is_crowded ? "too many running processes have a file there" : strerror(reason));
    return -1;
}

void arena_file_remove(void)
{
    unlink(path);
}

static void beat(struct arena *arena)
{
    uint32_t count = atomic_load(&arena->beat_count) + 1;
    arena->beats[count % 2] = (struct heartbeat){clocks_now(), unix_now()};
    atomic_store(&arena->beat_count, count);
}

/* A loop that hangs writes nothing. Only this tells how long it had hung when it was killed. */
static void keep_beating(void *arena)
{
    prctl(PR_SET_NAME, "uvtrace-beat");
    for (;;) {
        nanosleep(&(struct timespec){0, HEARTBEAT_NS}, NULL);
        beat(arena);
    }
}

static void start_heartbeat(void)
{
    beat(shim.arena);
    beat(shim.arena); /* both places, for whoever reads just one */
    /* The thread inherits the mask, and must take none of the program's signals. */
    sigset_t all, hosts;
    unsigned long thread;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &hosts);
    if (uv_thread_create)
        uv_thread_create(&thread, keep_beating, shim.arena);
    sigprocmask(SIG_SETMASK, &hosts, NULL);
}

static void on_host_exit(int status, void *)
{
    if (!shim.arena)
        return;
    shim.arena->exit_status = status & 0xff;
    if (shim.arena->exit_status == 0)
        arena_file_remove();
}

void arena_file_tend(const char *script)
{
    /* Arguments may be secret, so only the last part of one that names a file is kept. */
    const char *slash = script ? strrchr(script, '/') : NULL;
    if (script && *script != '-' && access(script, R_OK) == 0)
        snprintf(shim.arena->script, sizeof shim.arena->script, "%s", slash ? slash + 1 : script);
    if (glibc_on_exit)
        glibc_on_exit(on_host_exit, NULL);
    start_heartbeat();
}
