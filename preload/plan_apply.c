#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/hooks.h"
#include "preload/install.h"

enum {
    STUB_AREA = PLAN_MAX_PATCHES * STUB_SIZE,
    PLACEMENT_STEP = 1 << 20
};

static const char *const REFUSED = "this system does not let a process change its own code";

static bool is_alone(void)
{
    char status[4096];
    return read_small_file("/proc/self/status", status, sizeof status) && strstr(status, "\nThreads:\t1\n");
}

/* Tried on a copy: if the real code could not be made executable again, the host would die. */
static bool may_run_changed_code(void)
{
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    volatile char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    close(fd);
    if (page == MAP_FAILED)
        return false;
    *page = 0;
    bool is_allowed = mprotect((void *)page, 1, PROT_READ | PROT_EXEC) == 0;
    munmap((void *)page, 1);
    return is_allowed;
}

/* Below the image, since the heap grows above it. An address is only a hint, so it never displaces anything.
 */
static uint8_t *map_stubs_near(const struct image *image)
{
    for (uint64_t gap = PLACEMENT_STEP; gap < CPU_LINK_REACH && gap < image->start; gap *= 2) {
        uint8_t *stubs = mmap((void *)(image->start - gap), STUB_AREA, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (stubs == MAP_FAILED)
            break;
        if ((uint64_t)stubs + CPU_LINK_REACH - image->start < 2 * CPU_LINK_REACH)
            return stubs;
        munmap(stubs, STUB_AREA);
    }
    return NULL;
}

static bool matches_code(const struct patch *patch, const struct image images[IMAGE_COUNT])
{
    return patch->image < IMAGE_COUNT && patch->length <= PATCH_MAX_BYTES &&
           image_has_code(&images[patch->image], patch->address, patch->length) &&
           memcmp((void *)(images[patch->image].bias + patch->address), patch->original, patch->length) == 0;
}

static bool link_stub(struct patch *patch, uint64_t bias, uint8_t *stub)
{
    hook_function *hook = hook_for(patch->role);
    memcpy(stub, patch->stub, STUB_SIZE);
    memcpy(stub + patch->hook_at, (void *)&hook, sizeof hook);
    for (uint32_t i = 0; i < patch->link_count; i++) {
        uint8_t *field = stub + patch->links[i].at;
        if (!cpu_link(field, (uint64_t)field, bias + patch->links[i].target))
            return false;
    }
    return cpu_link(patch->replacement + patch->stub_link_at, bias + patch->address + patch->stub_link_at,
                    (uint64_t)stub);
}

static const char *build_stubs(const struct image images[IMAGE_COUNT], struct plan *plan)
{
    uint8_t *stubs[IMAGE_COUNT];
    stubs[IMAGE_NODE] = map_stubs_near(&images[IMAGE_NODE]);
    bool is_static = images[IMAGE_UV].start == images[IMAGE_NODE].start;
    stubs[IMAGE_UV] = is_static ? stubs[IMAGE_NODE] : map_stubs_near(&images[IMAGE_UV]);
    for (uint32_t i = 0; i < plan->patch_count; i++) {
        struct patch *patch = &plan->patches[i];
        if (!stubs[patch->image] ||
            !link_stub(patch, images[patch->image].bias, stubs[patch->image] + i * STUB_SIZE))
            return "there is no free address range near Node's code";
    }
    for (int id = 0; id < IMAGE_COUNT; id++)
        if (mprotect(stubs[id], STUB_AREA, PROT_READ | PROT_EXEC) != 0)
            return REFUSED;
    return NULL;
}

/* Patches come sorted by address; neighbours share one change of protection. */
static bool protect_patched_pages(const struct image images[IMAGE_COUNT], const struct plan *plan,
                                  int protection)
{
    uint64_t page_mask = getpagesize() - 1, start = 0, end = 0;
    bool is_done = true;
    for (uint32_t i = 0; i <= plan->patch_count; i++) {
        const struct patch *patch = &plan->patches[i];
        bool is_last = i == plan->patch_count;
        uint64_t place = is_last ? 0 : images[patch->image].bias + patch->address;
        if (place < start || (place & ~page_mask) > end) {
            if (end && mprotect((void *)start, end - start, protection) != 0)
                is_done = false;
            start = place & ~page_mask;
        }
        if (!is_last)
            end = (place + patch->length + page_mask) & ~page_mask;
    }
    return is_done;
}

static void drop_unused_patches(struct plan *plan)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < plan->patch_count; i++)
        if (hook_for(plan->patches[i].role))
            plan->patches[kept++] = plan->patches[i];
    plan->patch_count = kept;
}

const char *plan_apply(const struct image images[IMAGE_COUNT], struct plan *plan)
{
    drop_unused_patches(plan);
    for (uint32_t i = 0; i < plan->patch_count; i++)
        if (!matches_code(&plan->patches[i], images))
            return "Node's code in memory differs from its file; is a debugger or another tracer attached?";
    if (!is_alone())
        return "a library started a thread before the shim could patch Node (for jemalloc, set "
               "background_thread:false); --backend bpf works regardless";
    if (!may_run_changed_code())
        return REFUSED;
    const char *problem = build_stubs(images, plan);
    if (problem)
        return problem;

    bool is_writable = protect_patched_pages(images, plan, PROT_READ | PROT_WRITE);
    for (uint32_t i = 0; is_writable && i < plan->patch_count; i++) {
        const struct patch *patch = &plan->patches[i];
        memcpy((void *)(images[patch->image].bias + patch->address), patch->replacement, patch->length);
    }
    protect_patched_pages(images, plan, PROT_READ | PROT_EXEC);
    return is_writable ? NULL : REFUSED;
}
