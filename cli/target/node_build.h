/* One build of Node: its files, its versions, and the sites that both back ends hook. */
#pragma once

#include "cli/target/code.h"

struct site {
    enum site_role role;
    enum image_id image;
    const struct function *function;
    size_t index; /* of the call; 0 for an entry */
};

struct node_build {
    struct elf_image *images[IMAGE_COUNT]; /* the same twice where libuv is static */
    struct code *code[IMAGE_COUNT];        /* NULL on a CPU that is not supported */
    uint32_t node_version, uv_version;     /* major << 16 | minor << 8 | patch; 0 if not found */
    struct landmarks landmarks;
    uint64_t young_space; /* the number by which SITE_GC is asked for a scavenge */
    GArray *sites;        /* struct site */
};

/* Whether this file holds Node itself, and whether it holds libuv. */
bool image_is_node(const struct elf_image *image);
bool image_is_libuv(const struct elf_image *image);

/* Opens the files and reads the versions. The paths are equal where libuv is static. */
struct node_build *node_build_open(const char *node_path, const char *uv_path, GError **error);
void node_build_close(struct node_build *build);
typedef struct node_build NodeBuild;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NodeBuild, node_build_close)

/* Fills in the sites and landmarks, from exported names and the shape of the code alone. */
void node_build_find_sites(struct node_build *build);

/* Adds the sites that only probes need. */
void node_build_find_probe_sites(struct node_build *build);

static inline bool site_is_entry(enum site_role role)
{
    return role <= SITE_LOAD_ENVIRONMENT || role == SITE_GC;
}
