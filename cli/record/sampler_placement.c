#include "cli/record/sampler_placement.h"

#include <unistd.h>

/* With no CPU idle, the kernel tends to wake a thread where the sample was taken, in the stalled one's place.
 */
void sampler_placement_avoid(struct sampler_placement *placement, const cpu_set_t *busy)
{
    cpu_set_t allowed, taken, others;
    if (CPU_EQUAL(busy, &placement->avoided) || sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0)
        return;
    placement->avoided = *busy;
    CPU_AND(&taken, &allowed, busy);
    CPU_XOR(&others, &allowed, &taken);
    sched_setaffinity(0, sizeof others, CPU_COUNT(&others) ? &others : &allowed);
}
