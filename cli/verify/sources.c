#include "cli/verify/sources.h"

#include "cli/base/error.h"
#include "cli/verify/article.h"
#include "cli/verify/pattern.h"
#include "cli/verify/printed.h"
#include "cli/verify/transcript.h"

#include <stdio.h>

#define CATALOGUE_FILE "docs/event-loop.md"
#define FILE_LIMIT_MIB 16

static const char catalogue_text[] = {
#embed CATALOGUE_FILE suffix(, 0)
};

struct article *sources_catalogue(GError **error)
{
    return article_parse(CATALOGUE_FILE, catalogue_text, error);
}

/* Reads in pieces, because the path may be a pipe or a device that never ends. */
static bool read_bytes(const char *path, GString *bytes, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(error, "cannot read %s", path);
    char piece[65536];
    for (size_t size; bytes->len <= FILE_LIMIT_MIB << 20 && (size = fread(piece, 1, sizeof piece, file));)
        g_string_append_len(bytes, piece, size);
    bool ok = !ferror(file) || fail_errno(error, "cannot read %s", path);
    fclose(file);
    return ok && (bytes->len <= FILE_LIMIT_MIB << 20 ||
                  fail_with(error, "%s is larger than %d MiB", path, FILE_LIMIT_MIB));
}

static char *read_text(const char *path, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    const char *invalid;
    if (!read_bytes(path, bytes, error))
        return NULL;
    if (!g_utf8_validate_len(bytes->str, bytes->len, &invalid)) {
        int line = 1 + count_line_ends(bytes->str, invalid - bytes->str);
        fail_with(error, "%s:%d: not UTF-8 text (byte 0x%02x); save the file as UTF-8", path, line,
                  (unsigned char)*invalid);
        return NULL;
    }
    GString *text = g_string_sized_new(bytes->len);
    for (const char *at = bytes->str + (g_str_has_prefix(bytes->str, "\uFEFF") ? 3 : 0); *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            g_string_append_c(text, *at == '\r' ? '\n' : *at);
    return g_string_free(text, FALSE);
}

struct article *sources_article(const char *path, GError **error)
{
    g_autofree char *text = read_text(path, error);
    g_autofree char *name = g_utf8_make_valid(path, -1);
    return text ? article_parse(name, text, error) : NULL;
}

static struct stated_output *expected_output(const char *text)
{
    struct stated_output *stated = stated_output_new(STATED_WHOLE, NULL);
    g_autofree char *preamble = NULL;
    g_autoptr(GPtrArray) commands = transcript_parse(text, &preamble);
    for (size_t i = 0; i < commands->len; i++) {
        const struct shell_command *command = commands->pdata[i];
        if (command->kind == COMMAND_NODE && !pattern_test("\\S", preamble))
            g_ptr_array_add(stated->alternatives, g_strdup(command->output->str));
    }
    if (!stated->alternatives->len)
        g_ptr_array_add(stated->alternatives, g_strdup(text));
    return stated;
}

struct article *sources_script(const char *script_path, const char *output_path, GError **error)
{
    g_autofree char *source = read_text(script_path, error);
    g_autofree char *output = source ? read_text(output_path, error) : NULL;
    if (!output)
        return NULL;
    g_autofree char *name = g_utf8_make_valid(script_path, -1);
    g_autofree char *output_name = g_utf8_make_valid(output_path, -1);
    g_autofree char *text = g_strdup_printf("prints what %s states", output_name);
    struct article *article = article_new(name);
    struct example *example = article_add_example(article, source, 1, 1);
    example->path = g_canonicalize_filename(script_path, NULL);
    example->invocation.script = g_path_get_basename(name);
    example->type = module_type_of_name(name);
    claim_add_check(article_add_claim(article, name, text, 1), example, 1)->stated = expected_output(output);
    return article;
}
