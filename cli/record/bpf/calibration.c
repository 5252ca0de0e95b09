#include "cli/record/bpf/calibration.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "cli/base/clock.h"
#include "cli/record/bpf/links.h"
#include "cli/target/code.h"

enum {
    ROUNDS = 5,
    HITS_A_ROUND = 20,
    /* A real hit also runs the whole program, finds cold caches, and leaves them cold. That doubles its cost
     * in a tight loop, but the rates near the limit are those of servers, where it was measured at 3.5 to 6.
     */
    REAL_COST_FACTOR = 6,
};

/* The first object is the executable. */
static int to_file_offset(struct dl_phdr_info *object, size_t, void *place)
{
    uint64_t *address = place;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uint64_t into = *address - object->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && into < segment->p_filesz) {
            *address = segment->p_offset + into;
            break;
        }
    }
    return 1;
}

static uint32_t time_calls(void (*function)(void))
{
    uint64_t best_ns = UINT32_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start_ns = monotonic_ns();
        for (int hit = 0; hit < HITS_A_ROUND; hit++)
            function();
        uint64_t each_ns = (monotonic_ns() - start_ns) / HITS_A_ROUND;
        best_ns = MIN(best_ns, each_ns);
    }
    return best_ns;
}

bool calibrate(struct programs *programs, struct hit_costs *costs, GError **error)
{
    uint64_t offsets[] = {(uint64_t)code_emulated_sample, (uint64_t)code_stepped_sample};
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++)
        dl_iterate_phdr(to_file_offset, &offsets[i]);
    programs->processes[0].level = LEVEL_COUNT;
    struct link_request request = {.file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC),
                                   .count = G_N_ELEMENTS(offsets),
                                   .offsets = offsets};
    struct links *links = links_open(programs, getpid(), 0, &request, 1);
    close(request.file);
    int result = links_wait(links, LINKS_PATIENCE_NS);
    if (result == 0) {
        uint32_t trap_ns = time_calls(code_emulated_sample);
        costs->emulated_ns = trap_ns * REAL_COST_FACTOR;
        costs->stepped_ns = time_calls(code_stepped_sample) + costs->emulated_ns - trap_ns;
    }
    links_close(links);
    errno = result;
    if (result == EACCES || result == EPERM)
        return fail_with(error, "this kernel gives uprobes only to CAP_SYS_ADMIN: run uvtrace with sudo");
    return result == 0 || fail_errno(error, "the kernel refused a uprobe");
}
