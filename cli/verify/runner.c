#include "cli/verify/runner.h"

#include "cli/base/clock.h"
#include "cli/base/error.h"
#include "cli/verify/gaps.h"
#include "cli/verify/pattern.h"
#include "cli/verify/scratch.h"

#include <sys/stat.h>

#define VERSION_TIME_LIMIT_NS (30 * NS_PER_S)

bool node_find(struct node *node, const char *command, const struct verify_settings *settings, GError **error)
{
    g_autofree char *found = g_find_program_in_path(command);
    if (!found)
        return fail_with(error, "cannot find the program '%s'; name a Node binary with --node", command);
    g_autofree char *path = g_canonicalize_filename(found, NULL);
    g_auto(GStrv) environment = g_get_environ();
    struct job job = {(char *[]){path, "--version", NULL}, environment, settings->scratch,
                      .time_limit_ns = VERSION_TIME_LIMIT_NS};
    struct run run;
    bool ran = sandbox_run(&job, &run, error);
    g_autofree char *answer = g_utf8_make_valid(run.output->str, -1);
    run_clear(&run);
    char *version = pattern_group("(?m)^(v\\d+\\.\\d+\\.\\d+[\\w.-]*)$", answer);
    if (version)
        *node = (struct node){g_steal_pointer(&path), version};
    return ran && (version ||
                   fail_with(error, "%s is not Node: --version gave '%.80s'", command, g_strstrip(answer)));
}

void node_clear(void *node)
{
    g_free(((struct node *)node)->path);
    g_free(((struct node *)node)->version);
}

static char *run_folder(const struct runner *runner)
{
    return g_build_filename(runner->settings->scratch, "run", NULL);
}

/* Blank lines go first, so that the timeline and error messages give the article's line numbers. */
static char *program_text(const struct runner *runner, const char *source)
{
    GString *text = g_string_new(NULL);
    bool is_module = runner->type == MODULE_ES;
    if (runner->imports->len && pattern_test("\\A(?:\\s*(?://|#!).*)*+\\s*['\"]use strict", source))
        g_string_append(text, "'use strict'; ");
    for (size_t i = 0; i < runner->imports->len; i++) {
        const struct builtin_import *import = &g_array_index(runner->imports, struct builtin_import, i);
        g_autofree char *binding = g_strdup_printf(import->whole ? "%s" : "{ %s }", import->name);
        g_string_append_printf(text,
                               is_module ? "import %s from 'node:%s'; " : "const %s = require('node:%s'); ",
                               binding, import->module);
    }
    for (int line = 1; line < runner->example->text_line; line++)
        g_string_append_c(text, '\n');
    g_string_append_printf(text, "%s%s", g_str_has_prefix(source, "#!") ? "//" : "", source);
    return g_string_free(text, FALSE);
}

static char *script_name(const struct runner *runner)
{
    const char *name = runner->example->invocation.script;
    bool is_module = runner->type == MODULE_ES;
    if (!name || !pattern_test("\\.[cm]?js$", name))
        return g_strdup(is_module ? "example.mjs" : "example.js");
    if (module_type_of_name(name) == (is_module ? MODULE_COMMONJS : MODULE_ES))
        return pattern_replace("\\.[cm]js$", name, ".js");
    return g_strdup(name);
}

static bool fill_folder(const struct runner *runner, const char *folder, GError **error)
{
    scratch_remove(folder);
    if (mkdir(folder, S_IRWXU) != 0)
        return fail_errno(error, "cannot make %s", folder);
    if (runner->settings->fixtures && !scratch_copy(runner->settings->fixtures, folder, error))
        return false;
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, runner->example->companions);
    for (char *name, *text; g_hash_table_iter_next(&walk, (void **)&name, (void **)&text);)
        if (!scratch_write(folder, name, text, error))
            return false;
    /* One level up, it yields to a package.json of the user's, and keeps Node from guessing the type. */
    return scratch_write(runner->settings->scratch, "package.json",
                         runner->type == MODULE_ES ? "{\"type\": \"module\"}" : "{\"type\": \"commonjs\"}",
                         error);
}

static char **environment_for(const struct runner *runner, const char *folder)
{
    char **environment = g_get_environ();
    environment = g_environ_unsetenv(environment, "UV_THREADPOOL_SIZE");
    environment = g_environ_unsetenv(environment, "FORCE_COLOR");
    environment = g_environ_setenv(environment, "TMPDIR", folder, TRUE);
    environment = g_environ_setenv(environment, "PWD", folder, TRUE);
    g_autofree char *node_folder = g_path_get_dirname(runner->node->path);
    g_autofree char *path = g_strconcat(node_folder, ":", g_getenv("PATH") ?: "/usr/bin:/bin", NULL);
    environment = g_environ_setenv(environment, "PATH", path, TRUE);
    for (char **setting = runner->example->invocation.environment; setting && *setting; setting++) {
        g_auto(GStrv) sides = g_strsplit(*setting, "=", 2);
        environment = g_environ_setenv(environment, sides[0], sides[1], TRUE);
    }
    return environment;
}

bool runner_run(const struct runner *runner, const char *source, const char *trace_path, struct run *run,
                GError **error)
{
    const struct example *example = runner->example;
    *run = (struct run){};
    runner->settings->before_run(runner->settings->context);
    /* A script that needs no change runs where it is, beside the modules that it loads. */
    bool in_place =
        example->path && source == example->source && !runner->imports->len && runner->type == example->type;
    g_autofree char *folder = run_folder(runner);
    g_autofree char *script = in_place ? g_strdup(example->path) : script_name(runner);
    g_autofree char *text = program_text(runner, source);
    if (!fill_folder(runner, folder, error) || (!in_place && !scratch_write(folder, script, text, error)))
        return false;

    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, runner->node->path);
    for (char **flag = example->invocation.flags; flag && *flag; flag++)
        g_strv_builder_add(words, *flag);
    g_strv_builder_add(words, script);
    for (char **argument = example->invocation.arguments; argument && *argument; argument++)
        g_strv_builder_add(words, *argument);
    g_auto(GStrv) argv = g_strv_builder_end(words), environment = environment_for(runner, folder);
    return sandbox_run(&(struct job){argv, environment, folder, trace_path, runner->settings->time_limit_ns},
                       run, error);
}

bool example_speaks_of(const struct example *example, const char *pattern)
{
    for (size_t i = 0; i < example->checks->len; i++) {
        const struct stated_output *stated = ((struct check *)example->checks->pdata[i])->stated;
        for (size_t j = 0; stated && j < stated->alternatives->len; j++)
            if (pattern_test(pattern, stated->alternatives->pdata[j]))
                return true;
    }
    return pattern_test(pattern, example->source);
}

static bool supply_import(struct runner *runner, const char *output)
{
    struct builtin_import import;
    if (!gaps_missing_import(runner->example->source, output, &import))
        return false;
    for (size_t i = 0; i < runner->imports->len; i++) {
        if (g_str_equal(g_array_index(runner->imports, struct builtin_import, i).name, import.name)) {
            g_free(import.name);
            return false;
        }
    }
    g_array_append_val(runner->imports, import);
    g_ptr_array_add(runner->notes, g_strdup_printf("supplied the missing import of %s from node:%s",
                                                   import.name, import.module));
    return true;
}

/* Whether the example was changed in a way that is worth another run. */
static bool repair(struct runner *runner, const char *output)
{
    g_autofree char *syntax_error = gaps_syntax_error(output);
    if (syntax_error && !runner->type &&
        pattern_test("\\bimport\\b(?! *\\()|\\bexport\\b|\\bawait\\b", runner->example->source) &&
        !example_speaks_of(runner->example, "SyntaxError")) {
        runner->type = MODULE_ES;
        return true;
    }
    return supply_import(runner, output);
}

void runner_note_missing_file(struct runner *runner, const char *name)
{
    runner->lacks_file = true;
    g_ptr_array_add(
        runner->notes,
        g_strdup_printf("the example reads %s, which is missing; --fixtures DIR can supply it", name));
    if (!runner->handicap && !example_speaks_of(runner->example, "ENOENT:"))
        runner->handicap = g_strdup("a file is missing");
}

static void find_handicap(struct runner *runner, const char *output)
{
    g_autofree char *folder = run_folder(runner);
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    gaps_missing_files(runner->example->source, output, folder, files);
    for (size_t i = 0; i < files->len; i++)
        runner_note_missing_file(runner, files->pdata[i]);
    g_autofree char *network =
        pattern_group("\\b(ENOTFOUND|EAI_AGAIN|ENETUNREACH|ECONNREFUSED|EADDRINUSE)\\b", output);
    if (network && !runner->handicap &&
        !example_speaks_of(runner->example, "ENOTFOUND|ECONNREFUSED|EADDRINUSE"))
        runner->handicap = g_strdup_printf("it met the network error %s", network);
}

static void builtin_import_clear(void *import)
{
    g_free(((struct builtin_import *)import)->name);
}

bool runner_start(struct runner *runner, const struct verify_settings *settings, const struct node *node,
                  const struct example *example, struct run *run, GError **error)
{
    *runner = (struct runner){settings,
                              node,
                              example,
                              example->type,
                              g_array_new(FALSE, FALSE, sizeof(struct builtin_import)),
                              .notes = g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(runner->imports, builtin_import_clear);
    while (runner_run(runner, example->source, NULL, run, error)) {
        g_autofree char *output = g_utf8_make_valid(run->output->str, (gssize)run->output->len);
        if (repair(runner, output)) {
            run_clear(run);
            continue;
        }
        if (!example_speaks_of(example, "(?:Reference|Syntax)Error|is not defined|Cannot find"))
            runner->fragment = gaps_fragment_reason(output);
        if (runner->type == MODULE_ES && !example->type)
            g_ptr_array_add(runner->notes, g_strdup("run as an ES module, which its syntax requires"));
        find_handicap(runner, output);
        return true;
    }
    return false;
}

void runner_clear(struct runner *runner)
{
    g_array_unref(runner->imports);
    g_ptr_array_unref(runner->notes);
    g_free(runner->fragment);
    g_free(runner->handicap);
}
