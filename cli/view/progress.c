#include "cli/view/progress.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/base/clock.h"

static constexpr uint64_t FIRST_AFTER_NS = 400 * NS_PER_MS;
static constexpr uint64_t EVERY_NS = 100 * NS_PER_MS;

static bool may_reach_the_screen(FILE *destination)
{
    struct stat status;
    return destination && (isatty(fileno(destination)) ||
                           (fstat(fileno(destination), &status) == 0 && S_ISFIFO(status.st_mode)));
}

struct progress progress_start(const char *label, FILE *destination)
{
    return (struct progress){.label = label,
                             .next_ns = monotonic_ns() + FIRST_AFTER_NS,
                             .is_wanted = isatty(STDERR_FILENO) && !may_reach_the_screen(destination)};
}

void progress_show(struct progress *progress, double share)
{
    if (!progress->is_wanted || monotonic_ns() < progress->next_ns)
        return;
    progress->next_ns = monotonic_ns() + EVERY_NS;
    progress->is_shown = true;
    fprintf(stderr, "\r\033[Kuvtrace: %s, %.0f%%", progress->label, share * 100);
}

void progress_end(struct progress *progress)
{
    if (progress->is_shown)
        fputs("\r\033[K", stderr);
    progress->is_shown = false;
}
