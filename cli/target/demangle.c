#include "cli/target/demangle.h"

#include <dlfcn.h>
#include <glib.h>

enum {
    MAX_SYMBOL = 1024
};

typedef char *demangler(const char *symbol, char *buffer, size_t *size, int *status);

/* Loaded on demand: linking libstdc++ would slow the start of every command. */
static void *load_demangler(void *)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
    return library ? dlsym(library, "__cxa_demangle") : NULL;
}

static char *shorten(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    GString *out = g_string_new(NULL);
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (g_str_has_prefix(at, anonymous)) {
            at += strlen(anonymous) - 1;
        } else if (depth == 0 && g_str_has_suffix(out->str, "operator")) {
            size_t length = g_str_has_prefix(at, "()") ? 2 : MAX(strcspn(at, "("), 1);
            g_string_append_len(out, at, length);
            at += length - 1;
        } else if (strchr("<([", *at)) {
            depth++;
        } else if (strchr(">)]", *at)) {
            depth -= depth > 0;
        } else if (depth == 0 && g_str_has_prefix(at, " const")) {
            at += strlen(" const") - 1;
        } else if (depth == 0 && *at == ' ') {
            /* What came before was the return type of a template. */
            if (g_ascii_isalpha(at[1]) || at[1] == '_' || at[1] == '(')
                g_string_truncate(out, 0);
        } else if (depth == 0) {
            g_string_append_c(out, *at);
        }
    }
    return g_string_free(out, false);
}

char *demangle(const char *symbol)
{
    static GOnce once = G_ONCE_INIT;
    /* A suffix such as ".cold" or ".isra.0" marks a part or a variant of the same function. */
    g_autofree char *plain = g_strndup(symbol, MIN(strcspn(symbol, ".@"), MAX_SYMBOL));
    demangler *library = g_str_has_prefix(plain, "_Z") ? g_once(&once, load_demangler, NULL) : NULL;
    char *full = library ? library(plain, NULL, NULL, &(int){}) : NULL;
    if (!full)
        return g_steal_pointer(&plain);
    char *name = shorten(full);
    free(full);
    return name;
}
