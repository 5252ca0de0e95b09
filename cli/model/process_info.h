/* The fields of an EVENT_PROCESS. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct process_info {
    uint32_t node_version, uv_version; /* major << 16 | minor << 8 | patch; 0 if unknown */
    uint32_t parent;                   /* 0 if unknown */
    char name[32];                     /* the kernel's name for it; empty if unknown */
    char script[128];                  /* the entry file's own name, without folders; empty if unknown */
    bool is_bpf, has_js_detail, has_output;
};

/* Free the result. */
GString *process_info_encode(const struct process_info *info);
struct process_info process_info_decode(const char *bytes, size_t size);

/* "22.24.0", or "unknown"; free the result. */
char *version_text(uint32_t version);
