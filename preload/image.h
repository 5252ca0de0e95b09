/* A loaded file, as the dynamic linker describes it. */
#pragma once

#include <link.h>
#include <stdint.h>

struct image {
    const char *path; /* empty for the executable */
    uint64_t bias, start, end;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    const uint8_t *build_id;
    size_t build_id_size; /* 0 if it has none */
};

bool image_around(uint64_t address, struct image *image);

/* Whether a range of link-time addresses lies inside the image's code. */
bool image_has_code(const struct image *image, uint64_t address, size_t size);
