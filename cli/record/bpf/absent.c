/* Stands in for programs.c in a build without clang, bpftool or libbpf. Nothing can follow a failed load. */
#include "cli/record/bpf/programs.h"

struct programs *programs_load(const struct programs_options *, GError **error)
{
    fail_with(error,
              "this uvtrace was built without the eBPF back end, which needs clang 22, bpftool and libbpf");
    return NULL;
}

void programs_free(struct programs *)
{
}

void programs_read_hits(struct programs *)
{
}

void programs_read_execs(struct programs *)
{
}

void programs_follow(struct programs *, uint32_t)
{
}

bool programs_unfollow(struct programs *, uint32_t)
{
    return false;
}
