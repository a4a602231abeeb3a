/* What a statement needs, by the relations that it reads: of the profile, and of a filter. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "analyzer/profile/filter.h"
#include "analyzer/profile/quality.h"
#include "analyzer/store/store.h"
#include "common/interner.h"

static const char *skip_comments_and_text(const char *at)
{
    if (strncmp(at, "--", 2) == 0)
        return strchrnul(at, '\n');
    const char *end = *at == '\'' ? strchr(at + 1, '\'') : NULL;
    return end ? end + 1 : at + 1;
}

static bool is_word(const char *at, size_t size, const char *word)
{
    return size == strlen(word) && strncasecmp(at, word, size) == 0;
}

static bool ends_tables(const char *at, size_t size)
{
    static const char *const keywords[] = {"select", "where", "group", "order", "window", "on"};
    for (size_t i = 0; i < REEL_COUNT_OF(keywords); i++)
        if (is_word(at, size, keywords[i]))
            return true;
    return false;
}

/* Whether the name stands in a list of tables. For a user's own SQL, only a warning
 * depends on it. */
static bool reads(const char *sql, const char *relation)
{
    bool is_in_tables = false;
    for (const char *at = sql; *at;) {
        size_t size = 0;
        while (isalnum((unsigned char)at[size]) || at[size] == '_')
            size++;
        if (is_in_tables && is_word(at, size, relation))
            return true;
        if (is_word(at, size, "from") || is_word(at, size, "join"))
            is_in_tables = true;
        else if (ends_tables(at, size))
            is_in_tables = false;
        at = size ? at + size : skip_comments_and_text(at);
    }
    return false;
}

static bool note_name(void *has_name, const char *name)
{
    (void)name;
    *(bool *)has_name = true;
    return false;
}

static bool has_names(const struct profile *profile, enum name_list list)
{
    bool has_name = false;
    profile->store->type->list_names(profile, list, note_name, &has_name);
    return has_name;
}

static bool has_log(const struct profile *profile)
{
    return has_names(profile, NAMES_OF_PROCESSES);
}

static const char *lack_of_allocations(const struct profile *profile)
{
    if (!profile_builtin(profile, BUILTIN_ALLOC) && !profile_builtin(profile, BUILTIN_INUSE))
        return "the heap was not recorded; " NEEDS_LIBRARY("heap");
    return has_log(profile)
               ? NULL
               : "an imported profile does not say when blocks were allocated or freed";
}

static const char *lack_of_waits(const struct profile *profile)
{
    if (!profile_builtin(profile, BUILTIN_MUTEX) && !profile_builtin(profile, BUILTIN_BLOCK))
        return "waits were not recorded; " NEEDS_LIBRARY("mutex,block");
    return has_log(profile) ? NULL : "an imported profile has only sums of waits";
}

static const char *lack_of_phases(const struct profile *profile)
{
    return has_names(profile, NAMES_OF_PHASES)
               ? NULL
               : "no phase was marked; use `stackreel mark`, or the query heap-trend, which needs "
                 "no marks";
}

static const char *lack_of_labels(const struct profile *profile)
{
    return has_names(profile, NAMES_OF_LABELS) ? NULL : "no event has a label; see stackreel_label";
}

static const char *lack_of_usage(const struct profile *profile)
{
    return profile->summary.has_usage ? NULL
                                      : "imports, and the logs and databases of release 0.1.0, "
                                        "lack the kernel's accounts";
}

static const char *lack_of_spans(const struct profile *profile)
{
    return has_names(profile, NAMES_OF_SPANS)
               ? NULL
               : "the program entered none; see stackreel_span_enter, or the query stalls, which "
                 "needs no change to it";
}

/* A ready query without a :kind may be about one all the same. */
static const struct subject {
    const char *condition;
    enum builtin builtin;
    const char *advice;
} subjects[] = {
    {"where state is not null", BUILTIN_WALL, "record with -e wall"},
    {"'" RENAMED_KIND_PREFIX "holder'", BUILTIN_HOLDER, NEEDS_LIBRARY("mutex")},
};

static const struct subject *subject_of(const char *sql)
{
    for (size_t i = 0; i < REEL_COUNT_OF(subjects); i++)
        if (strstr(sql, subjects[i].condition))
            return &subjects[i];
    return NULL;
}

/* Returns that kind if the profile has it. */
static const struct kind *find_subject(const struct profile *profile, const char *sql,
                                       warn_function *warn)
{
    const struct subject *subject = subject_of(sql);
    const struct kind *kind = subject ? profile_builtin(profile, subject->builtin) : NULL;
    if (subject && !kind)
        warn("%s has no %s time to answer from: %s", profile->path,
             builtins[subject->builtin].kind.name, subject->advice);
    return kind;
}

/* What a ready query is about, by a relation that it reads. */
enum topic {
    TOPIC_BLOCKS,
    TOPIC_FUNCTIONS,
    TOPIC_SPANS,
    TOPIC_STALLS,
};

static bool is_about(const char *sql, enum topic topic)
{
    static const struct {
        const char *relation;
        enum topic topic;
    } topics[] = {
        {"memory_blocks", TOPIC_BLOCKS},
        {"stacks", TOPIC_FUNCTIONS},
        {"stack_frames", TOPIC_FUNCTIONS},
        {"function_totals", TOPIC_FUNCTIONS},
        {"spans", TOPIC_SPANS},
        {"loop_stalls", TOPIC_STALLS},
    };
    for (size_t i = 0; i < REEL_COUNT_OF(topics); i++)
        if (topics[i].topic == topic && reads(sql, topics[i].relation))
            return true;
    return false;
}

bool ready_query_follows_blocks(const char *sql)
{
    return is_about(sql, TOPIC_BLOCKS);
}

bool ready_query_takes_filter(const char *sql, const struct kind *kind, const struct filter *filter,
                              struct reel_error *error)
{
    if (filter->managed_only && !is_about(sql, TOPIC_FUNCTIONS))
        return reel_fail(error, EINVAL,
                         "--frames managed changes stacks and no total, and this query names no "
                         "function; leave it out");
    if (!filter->state && filter->idle != IDLE_ONLY)
        return true;
    const char *option = filter->state ? "--state" : "--idle only";
    if (kind && !is_about(sql, TOPIC_BLOCKS))
        return kind_has_states(kind) ||
               reel_fail(error, EINVAL,
                         "%s needs wall time, and the kind '%s' has no states; give kind=wall",
                         option, kind->name);
    const struct subject *subject = subject_of(sql);
    return (subject && subject->builtin == BUILTIN_WALL) ||
           reel_fail(error, EINVAL, "%s needs wall time, and this query is about %s", option,
                     subject ? "the holders of locks" : "blocks of memory");
}

void ready_query_explain_filter(const char *sql, const struct filter *filter, warn_function *warn)
{
    bool limits_events = filter_limits_activity(filter) || filter->labels.count;
    if (is_about(sql, TOPIC_STALLS) && (limits_events || filter->span))
        warn("--state, --idle, --label and --span choose samples and not stalls; a stall is too "
             "long where they hide a poll or an idle wait");
    if (is_about(sql, TOPIC_SPANS) && (limits_events || filter->threads.count))
        warn("--state, --idle, --label and --thread choose samples and not spans; what they hide "
             "counts as not sampled");
}

static void warn_of_blocks_in_time(const struct profile *profile, const char *sql,
                                   warn_function *warn)
{
    if (reads(sql, "memory_blocks"))
        warn("with --phase, --from, --to or --last, memory_blocks lacks the blocks that began "
             "earlier; free_ns may lie after that time");
    if (lack_of_allocations(profile))
        return;
    if (reads(sql, "allocations"))
        warn("with --phase, --from, --to or --last, allocations lacks the blocks that were "
             "allocated earlier, and so their frees; free_ns may lie after that time");
    if (reads(sql, "costs"))
        warn("with --phase, --from, --to or --last, inuse and peak in costs are the blocks "
             "allocated in that time that were live at the whole run's end or peak; totals has "
             "what was live then");
}

static void warn_of_repeated_phase(const struct profile *profile, const struct filter *filter,
                                   warn_function *warn)
{
    size_t most = 0;
    for (size_t i = 0; i < profile->summary.recordings.count; i++) {
        window_list windows = filter_windows(filter, &profile->summary.recordings.items[i]);
        most = MAX(most, windows.count);
        free(windows.items);
    }
    if (most > 1)
        warn("the phase '%s' was marked %zu times, and this query follows memory through the last; "
             "choose another with --from and --to",
             filter->phase, most);
}

/* Of two hosts that differ, neither is the odd one. */
static void warn_of_few_hosts(const struct profile *profile, warn_function *warn)
{
    struct interner hosts = {0};
    for (size_t i = 0; i < profile->summary.recordings.count; i++) {
        const struct recording *recording = &profile->summary.recordings.items[i];
        intern_text(&hosts, recording->host ?: recording->source, NULL);
    }
    if (hosts.entries.count < 3)
        warn("%s has %s, and it takes three to find an outlier; name them with --host when you "
             "analyze or push, or compare two with diff",
             profile->path, hosts.entries.count == 2 ? "two hosts" : "one host");
    interner_deinit(&hosts);
}

void profile_warn_of_query(const struct profile *profile, const char *sql, const struct kind *kind,
                           const struct filter *filter, bool is_ready, warn_function *warn)
{
    static const struct {
        const char *relation;
        const char *(*lack)(const struct profile *profile);
    } needs[] = {
        {"allocations", lack_of_allocations},
        {"waits", lack_of_waits},
        {"phases", lack_of_phases},
        {"event_labels", lack_of_labels},
        {"process_stats", lack_of_usage},
        {"coverage", lack_of_usage},
        {"spans", lack_of_spans},
    };
    if (profile->is_damaged) {
        warn("%s is damaged, so what it lacks cannot be told", profile->path);
        return;
    }
    bool reads_blocks = reads(sql, "memory_blocks");
    bool is_of_mappings =
        is_ready ? kind != NULL : profile_builtin(profile, BUILTIN_MAPPED) != NULL;
    bool reads_heap = reads(sql, "allocations") || (reads_blocks && !is_of_mappings);
    if (reads_blocks && is_of_mappings && !has_log(profile))
        warn("%s has no mappings to answer from: an imported profile does not say when they were "
             "made or unmapped",
             profile->path);
    for (size_t i = 0; i < REEL_COUNT_OF(needs); i++) {
        bool is_read =
            needs[i].lack == lack_of_allocations ? reads_heap : reads(sql, needs[i].relation);
        const char *lack = is_read ? needs[i].lack(profile) : NULL;
        if (lack)
            warn("%s has no %s to answer from: %s", profile->path, needs[i].relation, lack);
    }
    if (is_ready && !kind)
        kind = find_subject(profile, sql, warn);
    if (!is_ready && filter_limits_time(filter))
        warn_of_blocks_in_time(profile, sql, warn);
    if (is_ready && reads(sql, "hosts"))
        warn_of_few_hosts(profile, warn);
    if (is_ready && reads_blocks)
        warn_of_repeated_phase(profile, filter, warn);
    struct question question = {
        .kinds = {kind}, .filter = *filter, .has_titles = reads(sql, "process_titles")};
    /* A title that comes and goes between two readings leaves no trace that could be counted. */
    if (question.has_titles && profile->summary.has_titles)
        warn("%s: titles were read about once a second, so briefer ones are missing, and their "
             "cost goes to the title that the process had for longest",
             profile->path);
    if (!filter->span && (reads(sql, "spans") || reads(sql, "loop_stalls")))
        question.filter.span = ""; /* so that their losses bear on the answer */
    if (is_ready && !kind && reads_heap) {
        question.kinds[0] = profile_builtin(profile, BUILTIN_INUSE);
        question.kinds[1] = profile_builtin(profile, BUILTIN_ALLOC);
    }
    question_warn(profile, &question, warn);
}
