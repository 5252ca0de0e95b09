#include "cli/base/clock.h"
#include "cli/cmd/values.h"
#include "cli/verify/pattern.h"
#include "cli/verify/scratch.h"
#include "cli/verify/sources.h"
#include "cli/view/progress.h"
#include "cli/view/verdicts.h"

#define DEFAULT_TIME_LIMIT_NS (10 * NS_PER_S)
#define DEFAULT_BUDGET_NS (20 * NS_PER_S)
/* The catalogue has many races to get through, and should take no more than a minute. */
#define CATALOGUE_RACE_BUDGET_NS (5 * NS_PER_S)
#define CATALOGUE_BLIND_BUDGET_NS (1 * NS_PER_S)

struct request {
    char **nodes, **ids;
    char *runs, *expect, *fixtures, *timeout, *budget;
    gboolean wants_json, wants_markdown;
    char **files;
};

struct advance {
    struct progress progress;
    size_t done, total;
};

static void show_advance(void *context)
{
    struct advance *advance = context;
    progress_show(&advance->progress, (double)advance->done / (double)MAX(advance->total, 1));
}

static void request_clear(struct request *request)
{
    g_strfreev(request->nodes);
    g_strfreev(request->ids);
    char *texts[] = {request->runs, request->expect, request->fixtures, request->timeout, request->budget};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

static struct request parse_request(const struct command *command, int argc, char **argv)
{
    struct request request = {};
    const GOptionEntry own[] = {
        LIST_OPTION("node", 0, &request.nodes, "Use this Node; repeat it for a table of versions", "PATH"),
        TEXT_OPTION("runs", 0, &request.runs, "Run each example N times untraced and N times traced", "N"),
        TEXT_OPTION("expect", 0, &request.expect, "The output that EXAMPLE.js should give", "OUT.txt"),
        TEXT_OPTION("fixtures", 0, &request.fixtures, "Copy this folder's files to where examples run",
                    "DIR"),
        LIST_OPTION("claim", 0, &request.ids, "Check only this claim; may be repeated", "ID"),
        TEXT_OPTION("timeout", 0, &request.timeout, "Stop a run after this long (default 10)", "SECONDS"),
        TEXT_OPTION("budget", 0, &request.budget, "Search this long for a race's other order (default 20)",
                    "SECONDS"),
        FLAG_OPTION("json", 0, &request.wants_json, "Write JSON"),
        FLAG_OPTION("markdown", 0, &request.wants_markdown, "Write only the table of verdicts, as Markdown"),
        {0}};
    command_parse(command, (const GOptionEntry *[]){own, NULL}, &argc, &argv, NULL);
    request.files = argv + 1;
    if (request.wants_json && request.wants_markdown)
        exit(command_usage_error(command, "give --json or --markdown, not both"));
    if (request.expect && argc != 2)
        exit(command_usage_error(command, "--expect goes with exactly one script"));
    for (char **file = request.files; *file; file++) {
        g_autofree char *name = g_utf8_make_valid(*file, -1);
        if (!request.expect && pattern_test("\\.[cm]?js$", name))
            exit(command_usage_error(command, "%s is a script: give its output with --expect OUT.txt", name));
        if (request.expect && pattern_test("(?i)\\.(?:mdx?|markdown)$", name))
            exit(command_usage_error(command,
                                     "--expect goes with a script; an article states its own output"));
    }
    return request;
}

static struct verify_settings settings_for(const struct command *command, const struct request *request)
{
    bool is_catalogue = !*request->files;
    struct verify_settings settings = {
        .runs = (int)value_number(command, "--runs", request->runs, 0),
        .time_limit_ns =
            (int64_t)value_duration(command, "--timeout", request->timeout, NS_PER_S, DEFAULT_TIME_LIMIT_NS),
        .race_budget_ns =
            (int64_t)value_duration(command, "--budget", request->budget, NS_PER_S, DEFAULT_BUDGET_NS),
        .explains = !is_catalogue || request->ids,
        .before_run = show_advance};
    if (!settings.time_limit_ns)
        exit(command_usage_error(command, "--timeout must be more than 0"));
    settings.blind_budget_ns = settings.race_budget_ns;
    if (is_catalogue && !request->budget) {
        settings.race_budget_ns = request->ids ? DEFAULT_BUDGET_NS : CATALOGUE_RACE_BUDGET_NS;
        settings.blind_budget_ns = CATALOGUE_BLIND_BUDGET_NS;
    }
    return settings;
}

static bool read_articles(const struct request *request, GPtrArray *articles, GError **error)
{
    char **file = request->files;
    do {
        struct article *article = !*file            ? sources_catalogue(error)
                                  : request->expect ? sources_script(*file, request->expect, error)
                                                    : sources_article(*file, error);
        if (!article)
            return false;
        if (!article->claims->len)
            notice("%s has no JavaScript example", article->file);
        g_ptr_array_add(articles, article);
    } while (*file && *++file);
    return true;
}

static bool choose_claims(const struct request *request, const GPtrArray *articles, GPtrArray *claims,
                          GError **error)
{
    g_auto(GStrv) ids = value_items(request->ids);
    g_autoptr(GHashTable) found = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < articles->len; i++) {
        const GPtrArray *all = ((struct article *)articles->pdata[i])->claims;
        for (size_t j = 0; j < all->len; j++) {
            struct claim *claim = all->pdata[j];
            if (!*ids || g_strv_contains((const char *const *)ids, claim->id))
                g_ptr_array_add(claims, claim);
            g_hash_table_add(found, claim->id);
        }
    }
    for (char **id = ids; *id; id++)
        if (!g_hash_table_contains(found, *id))
            return fail_with(error, "no claim has the id '%s'", *id);
    return true;
}

static bool find_nodes(const struct request *request, const struct verify_settings *settings, GArray *nodes,
                       GError **error)
{
    char *from_path[] = {"node", NULL};
    for (char **command = request->nodes ? request->nodes : from_path; *command; command++) {
        struct node node;
        if (!node_find(&node, *command, settings, error))
            return false;
        g_array_append_val(nodes, node);
    }
    return true;
}

static bool check_claims(struct verification *verification, const GPtrArray *claims, bool prints_each,
                         GError **error)
{
    struct advance *advance = verification->settings->context;
    *advance = (struct advance){progress_start("checking claims", NULL), .total = claims->len};
    for (; advance->done < claims->len; advance->done++) {
        size_t known = verification->claims->len;
        bool ok = verification_check(verification, claims->pdata[advance->done], error);
        if (!ok || prints_each || advance->done + 1 == claims->len)
            progress_end(&advance->progress);
        if (!ok)
            return false;
        if (prints_each && verification->claims->len > known) {
            verdicts_write_claim(verification->claims->pdata[known], stdout);
            fflush(stdout);
        }
    }
    return true;
}

/* The catalogue holds false claims on purpose, so its verdicts are no failure. */
static int exit_status(const struct verification *verification, bool is_catalogue)
{
    bool any_tested = false, any_wrong = false;
    for (size_t i = 0; i < verification->claims->len; i++) {
        for (size_t node = 0; node < verification->nodes->len; node++) {
            const struct outcome *outcome = result_at(verification->claims->pdata[i], node)->deciding;
            any_tested |= outcome->was_tested;
            any_wrong |= outcome->verdict >= VERDICT_VARIES;
        }
    }
    if (!any_tested && verification->claims->len)
        notice("nothing could be checked");
    return any_tested && (is_catalogue || !any_wrong) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int verify(const struct request *request, const struct verify_settings *settings,
                  const GPtrArray *claims, GError **error)
{
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(struct node));
    g_array_set_clear_func(nodes, node_clear);
    if (!find_nodes(request, settings, nodes, error))
        return EXIT_FAILURE;

    struct verification verification;
    verification_init(&verification, settings, nodes);
    bool as_text = !request->wants_json && !request->wants_markdown;
    int status = EXIT_FAILURE;
    if (check_claims(&verification, claims, as_text, error)) {
        if (request->wants_json)
            verdicts_write_json(&verification, stdout);
        else if (claims->len && (request->wants_markdown || nodes->len > 1))
            verdicts_write_table(&verification, request->wants_markdown, stdout);
        if (as_text && claims->len)
            verdicts_write_summary(&verification, stdout);
        fflush(stdout);
        status = exit_status(&verification, !*request->files);
    }
    verification_clear(&verification);
    return status;
}

static int verify_in_scratch(const struct request *request, struct verify_settings settings,
                             const GPtrArray *claims, GError **error)
{
    sandbox_catch_signals();
    g_autofree char *made = g_dir_make_tmp("uvtrace-verify-XXXXXX", error);
    if (!made)
        return EXIT_FAILURE;
    g_autofree char *scratch = g_canonicalize_filename(made, NULL);
    g_autofree char *fixtures = request->fixtures ? g_canonicalize_filename(request->fixtures, NULL) : NULL;
    struct advance advance = {};
    settings.scratch = scratch;
    settings.fixtures = fixtures;
    settings.context = &advance;
    int status = verify(request, &settings, claims, error);
    scratch_remove(scratch);
    sandbox_raise_caught_signal();
    return status;
}

static int run(const struct command *command, int argc, char **argv)
{
    struct request request = parse_request(command, argc, argv);
    struct verify_settings settings = settings_for(command, &request);
    if (request.fixtures && !g_file_test(request.fixtures, G_FILE_TEST_IS_DIR))
        exit(command_usage_error(command, "--fixtures takes a folder, and %s is none", request.fixtures));
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) articles = g_ptr_array_new_with_free_func((GDestroyNotify)article_free);
    g_autoptr(GPtrArray) claims = g_ptr_array_new();
    int status = EXIT_FAILURE;
    if (read_articles(&request, articles, &error) && choose_claims(&request, articles, claims, &error))
        status = verify_in_scratch(&request, settings, claims, &error);
    request_clear(&request);
    return error ? command_failure(error) : status;
}

DEFINE_COMMAND(
    verify, .rank = 50, .summary = "Check an article's claims about the event loop on real Node",
    .arguments = "[ARTICLE.md]... | EXAMPLE.js --expect OUT.txt",
    .details =
        "This RUNS the article's code, with your rights. With no file, it checks the built-in claims.\n"
        "Exits with 1 if a claim of yours is refuted or varies, or if nothing could be checked.\n\n"
        "Examples:\n"
        "  uvtrace verify\n"
        "  uvtrace verify --claim race-in-main\n"
        "  uvtrace verify --node ~/node20/bin/node --node ~/node24/bin/node post.md\n"
        "  uvtrace verify order.js --expect order.txt\n",
    .run = run);
