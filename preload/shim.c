/* The shim's start and end. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/arena_file.h"
#include "preload/install.h"
#include "preload/ring.h"
#include "preload/session.h"
#include "preload/settings.h"

struct shim shim;

/* Half of the usual threshold, so that a report with a lower one still finds something. */
static const struct number_setting THRESHOLD = {ENV_THRESHOLD,
                                                50,
                                                1,
                                                3600000,
                                                (const struct unit[]){{"", 1}, {"ms", 1}, {"s", 1000}, {0}},
                                                "a time from 1 ms to an hour"};

void node_start(void) FROM_HOST("_ZN4node5StartEiPPc");
void uv_run(void) FROM_HOST("uv_run");

/* What pthread_atfork calls. Weak, because on musl a missing symbol would stop the program from starting. */
typedef void fork_handler(void);
int glibc_at_fork(fork_handler *, fork_handler *, fork_handler *child, void *library)
    FROM_HOST("__register_atfork");

bool read_small_file(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t got = read(fd, text, size - 1);
    close(fd);
    text[got > 0 ? got : 0] = '\0';
    return got >= 0;
}

/* The child shares the arena's pages, and must not write to its parent's rings. */
static void turn_off_in_child(void)
{
    shim.arena = NULL;
    ring_writer = (struct ring_writer){};
}

static const char *install_hooks(struct plan *plan)
{
    struct image images[IMAGE_COUNT];
    if (!image_around((uint64_t)node_start, &images[IMAGE_NODE]) ||
        !image_around((uint64_t)uv_run, &images[IMAGE_UV]))
        return "Node's files are not among the loaded ones";
    if (!glibc_at_fork || glibc_at_fork(NULL, NULL, turn_off_in_child, NULL) != 0)
        return "the shim needs glibc; on musl use --backend bpf";
    const char *problem = plan_obtain(images, plan);
    if (problem)
        return problem;
    shim.arena->node_version = plan->node_version;
    shim.arena->uv_version = plan->uv_version;
    shim.landmarks = plan->landmarks;
    landmarks_relocate(&shim.landmarks, (uint64_t[]){images[IMAGE_NODE].bias, images[IMAGE_UV].bias});
    return plan->patch_count ? plan_apply(images, plan) : NULL;
}

static bool hook_node(void)
{
    /* Mapped, so that the host does not carry it afterwards. */
    struct plan *plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const char *problem = plan == MAP_FAILED ? "out of memory" : install_hooks(plan);
    if (problem)
        snprintf(shim.arena->problem, PROBLEM_SIZE, "not traced: %s", problem);
    else
        memcpy(shim.arena->problem, plan->problem, PROBLEM_SIZE);
    bool is_hooked = !problem && plan->patch_count;
    if (plan != MAP_FAILED)
        munmap(plan, sizeof *plan);
    return is_hooked;
}

static void set_up(const char *script)
{
    bool is_hooked = hook_node();
    if (shim.is_on_disk && is_hooked)
        arena_file_tend(script);
    else if (shim.is_on_disk)
        arena_file_remove();
    memcpy(shim.arena->bad_setting, setting_complaints(), PROBLEM_SIZE);
    atomic_fetch_or(&shim.arena->flags, ARENA_IS_SET_UP | (is_hooked ? ARENA_IS_HOOKED : 0));
}

/* Only glibc passes these arguments, and only there are hooks installed. */
__attribute__((constructor)) static void start(int argc, char **argv)
{
    if (!node_start || !uv_run)
        return;
    int host_errno = errno;
    const char *session = secure_getenv(ENV_SESSION);
    shim.has_collector = session != NULL;
    shim.js_detail = setting_is(ENV_DETAIL, "js");
    shim.captures_output = setting_is(ENV_OUTPUT, "1");
    shim.threshold_ms = setting_number(&THRESHOLD);
    int arena_fd = arena_create(), arena_errno = errno;
    if (arena_fd >= 0)
        set_up(glibc_at_fork && argc > 1 ? argv[1] : NULL);
    if (session)
        announce(session, arena_fd, arena_errno);
    errno = host_errno;
}

__attribute__((destructor)) static void stop(void)
{
    if (ring_writer.ring)
        emit(EVENT_EXITING, 0, 0, 0);
    if (shim.arena)
        atomic_fetch_or(&shim.arena->flags, ARENA_HAS_EXITED);
}
