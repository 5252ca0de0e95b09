/* Names tasks as the collector's PID namespace does, and tells it when one ends or calls exec. */
#pragma once

#include "bpf/kernel.h"

enum {
    DEEPEST_PID_NAMESPACE = 32,
    MOST_ANCESTORS = 32,
    SIGNAL_IN_STATUS = 0x7f,
};

const volatile uint32_t collector_namespace = 0;

/* 0 for a task that the collector cannot see. Global, so that the verifier walks it once. */
__attribute__((noinline)) uint32_t task_id(uint64_t task)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)task, thread_pid);
    unsigned int deepest = BPF_CORE_READ(pid, level);
    for (unsigned int level = 0; level <= DEEPEST_PID_NAMESPACE && level <= deepest; level++) {
        /* Or clang merges the two bounds into one, in which the verifier of Linux 6.1 sees no end. */
        barrier_var(deepest);
        struct upid *name =
            (void *)pid + bpf_core_field_offset(pid->numbers) + level * bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(name, ns, ns.inum) == collector_namespace)
            return BPF_CORE_READ(name, nr);
    }
    return 0;
}
