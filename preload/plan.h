/* What the resolver hands the shim: which bytes to replace, and the code that takes their place. */
#pragma once

#include <stddef.h>

#include "preload/checksum.h"
#include "preload/sites.h"

enum {
    PLAN_MAX_PATCHES = 160,
    PATCH_MAX_BYTES = 32,
    PATCH_MAX_LINKS = 8,
    STUB_SIZE = 128,
    PROBLEM_SIZE = 256,
};

/* A field of a stub that must come to point at an address in the image. */
struct stub_link {
    uint64_t target;
    uint32_t at, unused;
};

struct patch {
    uint64_t address;
    uint8_t image, role, length;
    uint8_t stub_link_at; /* the field of `replacement` that must come to point at the stub */
    uint16_t hook_at;     /* the field of `stub` that must come to hold the address of the role's hook */
    uint16_t link_count;
    uint8_t original[PATCH_MAX_BYTES], replacement[PATCH_MAX_BYTES];
    uint8_t stub[STUB_SIZE];
    struct stub_link links[PATCH_MAX_LINKS];
};

struct plan {
    uint32_t checksum;                 /* of the rest, so it also tells one layout from another */
    uint32_t patch_count;              /* 0 for a build that is not understood */
    uint32_t node_version, uv_version; /* major << 16 | minor << 8 | patch */
    struct landmarks landmarks;
    char problem[PROBLEM_SIZE]; /* what will be missing from a trace, if anything */
    struct patch patches[PLAN_MAX_PATCHES];
};

static inline size_t plan_size(const struct plan *plan)
{
    return offsetof(struct plan, patches) + plan->patch_count * sizeof(struct patch);
}

static inline uint32_t plan_checksum(const struct plan *plan)
{
    return checksum(&plan->patch_count, plan_size(plan) - offsetof(struct plan, patch_count));
}
