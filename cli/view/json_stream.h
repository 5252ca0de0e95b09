/* Writes millions of JSON rows a second, which a library that builds values first cannot. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    JSON_BUFFER_SIZE = 1 << 16
};

struct json_stream {
    FILE *file;
    size_t size;
    bool has_failed;
    char buffer[JSON_BUFFER_SIZE];
};

void json_flush(struct json_stream *out);

/* At most JSON_BUFFER_SIZE bytes, written as they are. */
static inline void json_raw(struct json_stream *out, const char *bytes, size_t size)
{
    if (__builtin_expect(size > JSON_BUFFER_SIZE - out->size, 0))
        json_flush(out);
    memcpy(out->buffer + out->size, bytes, size);
    out->size += size;
}

#define JSON_LITERAL(out, text) json_raw(out, "" text, sizeof(text) - 1)
#define JSON_KEY(out, name) JSON_LITERAL(out, ",\"" name "\":")

void json_unsigned(struct json_stream *out, uint64_t value);
void json_signed(struct json_stream *out, int64_t value);

/* null for a negative value, which is how the model says "unknown". */
void json_known(struct json_stream *out, int64_t value);

/* Quoted and escaped so that it is safe in a terminal and inside a <script>. Bad UTF-8 becomes U+FFFD. */
void json_text(struct json_stream *out, const char *bytes, size_t size);

/* The same for a C string; null for NULL. */
void json_string_or_null(struct json_stream *out, const char *string);
