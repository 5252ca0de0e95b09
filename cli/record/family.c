#include "cli/record/family.h"

#include <unistd.h>

#include "cli/base/clock.h"
#include "cli/target/process.h"

enum {
    /* A new process may be a shell that is yet to call exec, so it is looked at in this many scans. */
    YOUNG_SCANS = 8,
    SCAN_TIME_SHARE = 200,
};

static constexpr uint64_t SCAN_PERIOD_NS = 200 * NS_PER_MS;
static constexpr uint64_t LONGEST_START_NS = 10 * NS_PER_S;

struct member {
    struct family *family;
    uint32_t pid;
    int pidfd;
    bool is_node;
};

struct family {
    struct recorder_part part;
    struct recorder *recorder;
    struct family_listener listener;
    bool has_all;
    GHashTable *members;  /* pid -> struct member: the roots, and the Node processes */
    GHashTable *seen;     /* pid -> in how many scans */
    GHashTable *starting; /* pid -> since when */
    uint64_t next_scan_ns;
};

static void free_member(void *data)
{
    struct member *member = data;
    if (member->pidfd >= 0) {
        recorder_unwatch(member->family->recorder, member->pidfd);
        close(member->pidfd);
    }
    g_free(member);
}

static void on_member_ended(void *context, int)
{
    const struct member *member = context;
    struct family *family = member->family;
    uint32_t pid = member->pid;
    g_hash_table_remove(family->members, GUINT_TO_POINTER(pid));
    family->listener.ended(family->listener.context, pid, g_hash_table_size(family->members) == 0);
}

static struct member *add_member(struct family *family, uint32_t pid)
{
    struct member *member = g_hash_table_lookup(family->members, GUINT_TO_POINTER(pid));
    if (member)
        return member;
    member = g_new(struct member, 1);
    *member = (struct member){family, pid, process_open_pidfd(pid), false};
    g_hash_table_insert(family->members, GUINT_TO_POINTER(pid), member);
    if (member->pidfd >= 0)
        recorder_watch(family->recorder, member->pidfd, on_member_ended, member);
    return member;
}

void family_add_root(struct family *family, uint32_t pid)
{
    add_member(family, pid);
}

/* False if it is not ready. */
static bool examine(struct family *family, uint32_t pid)
{
    struct node_files *files;
    enum node_lookup lookup = node_files_of_process(pid, &files);
    if (lookup != NODE_FOUND)
        return lookup != NODE_LOADING;
    add_member(family, pid)->is_node = true;
    return family->listener.found(family->listener.context, pid, files);
}

void family_notice_exec(struct family *family, uint32_t pid)
{
    if (!examine(family, pid)) {
        g_hash_table_insert(family->starting, GUINT_TO_POINTER(pid), GSIZE_TO_POINTER(monotonic_ns()));
        recorder_hurry(family->recorder, NS_PER_MS);
    }
}

static gboolean is_settled(void *pid, void *since_ns, void *family)
{
    return examine(family, GPOINTER_TO_UINT(pid)) ||
           monotonic_ns() - GPOINTER_TO_SIZE(since_ns) > LONGEST_START_NS;
}

bool family_retry(struct family *family)
{
    g_hash_table_foreach_remove(family->starting, is_settled, family);
    return g_hash_table_size(family->starting) > 0;
}

static bool belongs(const struct family *family, uint32_t pid)
{
    if (family->has_all)
        return true;
    for (int generation = 0; pid && generation < PROCESS_MOST_ANCESTORS;
         generation++, pid = process_parent(pid))
        if (g_hash_table_contains(family->members, GUINT_TO_POINTER(pid)))
            return true;
    return false;
}

static void end_unwatched(struct family *family)
{
    g_autoptr(GList) members = g_hash_table_get_values(family->members);
    for (const GList *link = members; link; link = link->next) {
        struct member *member = link->data;
        if (member->pidfd < 0 && !g_hash_table_contains(family->seen, GUINT_TO_POINTER(member->pid)))
            on_member_ended(member, -1);
    }
}

void family_scan(struct family *family)
{
    uint64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GArray) pids = process_list("/proc");
    uint64_t listing_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    g_autoptr(GHashTable) before = g_steal_pointer(&family->seen);
    family->seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pids->len; i++) {
        uint32_t pid = g_array_index(pids, uint32_t, i);
        void *key = GUINT_TO_POINTER(pid);
        guint scans = GPOINTER_TO_UINT(g_hash_table_lookup(before, key));
        const struct member *member = g_hash_table_lookup(family->members, key);
        bool is_new = scans < YOUNG_SCANS && (member || belongs(family, pid));
        if ((member ? !member->is_node : is_new) && !g_hash_table_contains(family->starting, key) &&
            !process_is_forked_only(pid))
            family_notice_exec(family, pid);
        g_hash_table_insert(family->seen, key, GUINT_TO_POINTER(is_new ? scans + 1 : YOUNG_SCANS));
    }
    end_unwatched(family);
    family->next_scan_ns = monotonic_ns() + MAX(SCAN_PERIOD_NS, listing_ns * SCAN_TIME_SHARE);
}

static void keep_up(struct recorder_part *part, uint64_t horizon_ns)
{
    struct family *family = (struct family *)part;
    if (family_retry(family))
        recorder_hurry(family->recorder, NS_PER_MS);
    if (horizon_ns >= family->next_scan_ns)
        family_scan(family);
}

static void free_family(struct recorder_part *part)
{
    struct family *family = (struct family *)part;
    g_hash_table_unref(family->members);
    g_hash_table_unref(family->seen);
    g_hash_table_unref(family->starting);
    family->listener.free(family->listener.context);
    g_free(family);
}

struct family *family_new(struct recorder *recorder, bool has_all, const struct family_listener *listener)
{
    struct family *family = g_new(struct family, 1);
    *family = (struct family){.part = {.collect = keep_up, .free = free_family},
                              .recorder = recorder,
                              .listener = *listener,
                              .has_all = has_all,
                              .members = g_hash_table_new_full(NULL, NULL, NULL, free_member),
                              .seen = g_hash_table_new(NULL, NULL),
                              .starting = g_hash_table_new(NULL, NULL)};
    recorder_add(recorder, &family->part);
    return family;
}
