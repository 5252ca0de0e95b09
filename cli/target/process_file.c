#include "cli/target/process_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int find_in_root(pid_t pid, const char *path)
{
    g_autofree char *root_path = g_strdup_printf("/proc/%d/root", pid);
    int root = open(root_path, O_PATH | O_CLOEXEC);
    if (root < 0)
        return -1;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int fd = syscall(SYS_openat2, root, path, &how, sizeof how);
    /* Before Linux 5.6, the best that can be done is to refuse a link at the end. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        fd = openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC | O_NOFOLLOW);
    close(root);
    return fd;
}

int process_file_open(pid_t pid, const char *path)
{
    /* Looked at before it is opened: opening a device or a FIFO has effects. */
    int found = find_in_root(pid, path);
    if (found < 0)
        return -1;
    struct stat status;
    g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", found);
    bool is_regular = fstat(found, &status) == 0 && S_ISREG(status.st_mode);
    int fd = is_regular ? open(again, O_RDONLY | O_CLOEXEC) : -1;
    int cause = is_regular ? errno : EINVAL;
    close(found);
    errno = cause;
    return fd;
}
