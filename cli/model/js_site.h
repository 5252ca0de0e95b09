/* A function, or a place in one, that a trace names. Sites are shared, and last as long as uvtrace runs. */
#pragma once

#include "preload/js/format.h"

struct js_site {
    const char *function;  /* NULL if it has no name */
    const char *file;      /* a path, or a name such as "node:fs" or "[eval]"; NULL if it has none */
    uint32_t line, column; /* from 1; 0 for a whole module */
    bool is_internal, is_module;
    struct event event; /* the EVENT_JS_SITE that describes it, with no time or thread */
};

/* The site that an EVENT_JS_SITE describes; NULL if that is malformed, or too many are held. */
const struct js_site *js_site_from(const struct event *event);

bool js_site_is_described_by(const struct js_site *site, const struct event *event);

static inline bool js_site_is_own(const struct js_site *site)
{
    return site && !site->is_internal;
}
