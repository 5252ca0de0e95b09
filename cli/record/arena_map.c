#include "cli/record/arena_map.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static constexpr off_t LARGEST_ARENA = INT64_C(1) << 30;

/* Only the thread that reads the arenas changes this list, so its own fault never finds it half changed. */
static GSList *open_maps;

/* A file cannot be sealed, and touching what was cut off it is a SIGBUS. Zeros read as an empty ring. */
static void on_bus_error(int number, siginfo_t *fault, void *)
{
    int errno_before = errno;
    bool is_mended = false;
    for (const GSList *link = open_maps; link && fault->si_code > 0; link = link->next) {
        const struct arena_map *map = link->data;
        size_t offset = (uintptr_t)fault->si_addr - (uintptr_t)map->arena;
        if (offset < map->size)
            is_mended = mmap((void *)map->arena, map->size, PROT_READ,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    }
    if (!is_mended) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = errno_before;
}

static bool is_any_magic(uint64_t magic)
{
    /* All but the last byte, which is the version. */
    return magic << 8 == ARENA_MAGIC << 8;
}

bool file_is_arena(int fd)
{
    uint64_t magic;
    return pread(fd, &magic, sizeof magic, 0) == sizeof magic && is_any_magic(magic);
}

bool arena_file_is_held(int fd)
{
    return flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

struct arena_map *arena_map_open(int fd, GError **error)
{
    uint64_t magic = 0;
    struct stat status;
    if (pread(fd, &magic, sizeof magic, 0) < 0 || fstat(fd, &status) != 0) {
        fail_errno(error, "cannot read the arena");
        return NULL;
    }
    const char *fault = !is_any_magic(magic)   ? "it is not a uvtrace arena"
                        : magic != ARENA_MAGIC ? "the shim is from another version of uvtrace"
                        : status.st_size < ARENA_HEADER_BLOCKS * BLOCK_SIZE
                            ? "the arena is cut short inside its header"
                        : status.st_size > LARGEST_ARENA ? "the arena is larger than any that the shim makes"
                                                         : NULL;
    if (fault) {
        fail_with(error, "%s", fault);
        return NULL;
    }
    const struct arena *arena = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (arena == MAP_FAILED) {
        fail_errno(error, "cannot map the arena");
        return NULL;
    }
    struct arena_map *map = g_memdup2(&(struct arena_map){arena, status.st_size}, sizeof *map);
    open_maps = g_slist_prepend(open_maps, map);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
    return map;
}

void arena_map_close(struct arena_map *map)
{
    if (!map)
        return;
    open_maps = g_slist_remove(open_maps, map);
    munmap((void *)map->arena, map->size);
    g_free(map);
}

bool arena_view_ring(const struct arena_map *map, uint32_t index, struct ring_view *view)
{
    if (index >= ARENA_MAX_RINGS)
        return false;
    const struct ring *ring = &map->arena->rings[index];
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
    uint32_t first = *(const volatile uint32_t *)&ring->first_block,
             count = *(const volatile uint32_t *)&ring->blocks;
    if (!head || head > INT64_MAX || count < 2 || first < ARENA_HEADER_BLOCKS ||
        (uint64_t)first + count > map->size / BLOCK_SIZE)
        return false;
    *view = (struct ring_view){ring, (const struct block *)map->arena + first, count, head};
    return true;
}

struct ring_walk ring_walk_start(const struct arena_map *map)
{
    return (struct ring_walk){map, UINT32_MAX, arena_ring_count(map), map->size / BLOCK_SIZE};
}

bool ring_walk_next(struct ring_walk *walk, struct ring_view *view)
{
    while (++walk->index < walk->count) {
        if (arena_view_ring(walk->map, walk->index, view) && view->block_count <= walk->blocks_left) {
            walk->blocks_left -= view->block_count;
            return true;
        }
    }
    return false;
}

bool block_copy(const struct block *block, uint64_t number, struct block *copy, uint32_t words_copied)
{
    if (atomic_load_explicit(&block->number, memory_order_acquire) != number)
        return false;
    uint32_t words = atomic_load_explicit(&block->fill, memory_order_acquire) & FILL_WORDS_MASK;
    words = CLAMP(words, words_copied, BLOCK_WORDS);
    if (!words_copied) {
        memcpy(copy, block, offsetof(struct block, words));
        atomic_init(&copy->number, 0);
    }
    memcpy(copy->words + words_copied, block->words + words_copied,
           (words - words_copied) * sizeof *block->words);
    /* The copy counts only if the number is still the same after it. */
    atomic_thread_fence(memory_order_acquire);
    if (atomic_load_explicit(&block->number, memory_order_relaxed) != number)
        return false;
    atomic_init(&copy->number, number);
    atomic_init(&copy->fill, words);
    return true;
}

struct process_info arena_process_info(const struct arena *arena)
{
    struct process_info info = {.node_version = arena->node_version,
                                .uv_version = arena->uv_version,
                                .has_js_detail = arena->flags & ARENA_JS_DETAIL,
                                .has_output = arena->flags & ARENA_CAPTURES_OUTPUT};
    g_autofree char *script = g_strndup(arena->script, sizeof arena->script);
    g_strlcpy(info.script, script, sizeof info.script);
    return info;
}

char **arena_problems(const struct arena *arena)
{
    const char *texts[] = {arena->problem, arena->bad_setting};
    char **problems = g_new0(char *, G_N_ELEMENTS(texts) + 1), **next = problems;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (*texts[i])
            *next++ = g_strndup(texts[i], PROBLEM_SIZE);
    return problems;
}
