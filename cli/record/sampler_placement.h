/* Keeps the sampling thread off the CPUs of the threads that it samples. */
#pragma once

#include <sched.h>

/* Start with zeroes. */
struct sampler_placement {
    cpu_set_t avoided;
};

/* Moves the calling thread to the collector's other CPUs, or lets it use all of them if there are no others.
 */
void sampler_placement_avoid(struct sampler_placement *placement, const cpu_set_t *busy);
