/* A line on stderr that shows how far long work has come. It appears only on a terminal, and only after a
 * while. */
#pragma once

#include <stdint.h>
#include <stdio.h>

struct progress {
    const char *label;
    uint64_t next_ns;
    bool is_wanted, is_shown;
};

/* `destination` is where results go meanwhile, or NULL: if that is a terminal or a pager, they are the
 * progress. */
struct progress progress_start(const char *label, FILE *destination);
void progress_show(struct progress *progress, double share);
void progress_end(struct progress *progress);
