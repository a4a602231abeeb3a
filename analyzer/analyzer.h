/* The analyzer as a library: it analyzes inputs into a store, and selects from a store.
 *
 * A function that fails returns false or NULL and fills `error`. One that writes to a stream leaves
 * write errors on it. Running out of memory ends the program; see common/memory.h. Each `destroy`
 * and `close` accepts NULL. */
#ifndef STACKREEL_ANALYZER_ANALYZER_H
#define STACKREEL_ANALYZER_ANALYZER_H

#include "analyzer/annotation.h"
#include "analyzer/binaries.h"
#include "analyzer/converter.h"
#include "analyzer/push.h"
#include "common/text/output.h"

/* ---- Analyzing and opening ---- */

/* An open store. What it returns lives until it is closed. */
struct profile;

enum input_type {
    INPUT_OTHER, /* left to the importers, which also say why a file cannot be read */
    INPUT_LOG,
    INPUT_PERF_DATA, /* but for one in a pipe, or gzipped */
    INPUT_DATABASE,
};

enum input_type input_type_of(const char *path);

struct analysis {
    struct strings inputs; /* logs, databases, and other tools' profiles */
    struct symbol_options symbols;
    const char *base;  /* an earlier snapshot to subtract from an import, or NULL */
    FILE *explanation; /* gets what the five steps did to the heaviest stacks; may be NULL */
    struct recording_names names;
};

/* Writes a database to `output`, which the caller then commits. The result has a summary only, and
 * after the commit its store cannot be read. */
struct profile *analyze(const struct analysis *analysis, struct output *output,
                        struct reel_error *error);

/* Each purpose reads no more than it needs. */
enum purpose {
    FOR_SUMMARY,   /* a log's stacks get no frames; binaries only tell futex waits' kinds */
    FOR_QUERY,     /* profile_query, which may also read a database that is damaged */
    FOR_SELECTION, /* ranking, exporting, comparing and reporting */
    FOR_MERGING,   /* a database as an input; private */
};

/* Opens a database read-only. Any other input is first analyzed into a temporary one. The
 * profile has only the chosen recordings, and the choice must outlive it. */
struct profile *profile_open(const char *path, const struct symbol_options *symbols,
                             const struct recording_choice *choice, enum purpose purpose,
                             struct reel_error *error);
void profile_close(struct profile *profile);

const struct summary *profile_summary(const struct profile *profile);

/* Says which symbol options and rules have had no effect. */
void profile_warn_of_options(const struct profile *profile, warn_function *warn);

/* Tells static functions of one name apart in listings. Opening a profile does so; do it again for
 * two that are compared, each with the other, so that they agree. `other` may be NULL. */
void profile_label_functions(struct profile *profile, const struct profile *other);

/* Says all that is missing or inexact. Each answer below says only what bears on it. */
void profile_warn(const struct profile *profile, warn_function *warn);

/* Whether the difference is more than sampling explains; and the two figures as a phrase, from
 * malloc. */
bool coverage_is_off(const struct profile *profile, const struct coverage *coverage);
/* The same, but not for the heap's if mappings make up the difference. */
bool coverage_is_unexplained(const struct profile *profile, const struct recording *recording,
                             const struct coverage *coverage);
char *coverage_text(const struct coverage *coverage);

/* With a NULL name, the first kind that has samples, but `wall` and `holder` only if there is no
 * other. An error suggests a name and lists all. */
const struct kind *profile_kind(const struct profile *profile, const char *name,
                                struct reel_error *error);

/* The built-in `mapped`, even if it was renamed, where `name` stands for it. No name does so if the
 * profile has no heap. Else NULL. */
const struct kind *profile_mapped_kind(const struct profile *profile, const char *name);

/* ---- Selecting. A filter that names what the profile lacks is an error. ---- */

bool recording_choice_is_empty(const struct recording_choice *choice);

/* Whether two of the form KEY=VALUE have the same key. */
bool tags_share_key(const char *one, const char *other);
bool tags_have_key(const struct strings *tags, const char *tag);

/* A hash of what tells it from others, beside its identity. */
uint64_t recording_likeness(const struct recording *recording);

bool filter_is_empty(const struct filter *filter);
bool filter_limits_time(const struct filter *filter);

/* Leaves out a kind's idle time, if it has any and the user has not chosen. */
void filter_set_idle_apart(struct filter *filter, const struct kind *kind);

bool profile_check_filter(const struct profile *profile, const struct filter *filter,
                          struct reel_error *error);

/* The duration that a span must exceed to pass a checked filter that has one; negative for any. */
int64_t profile_span_limit(const struct profile *profile, const struct filter *filter);

bool profile_extent(const struct profile *profile, const struct filter *filter,
                    struct extent *extent, struct reel_error *error);

struct activity_cost {
    struct activity activity;
    int64_t value;
};

struct ranking {
    bool is_empty;
    int64_t samples, value;
    int64_t stackless_value;         /* the part of `value` that has an empty stack */
    struct function_cost *functions; /* the heaviest first; from malloc */
    size_t function_count;
    REEL_ARRAY(struct activity_cost)
    activities;         /* of `value`, by state and reason; the heaviest first */
    int64_t idle_value; /* in `value`, unless the filter leaves it out */
};

void ranking_deinit(struct ranking *ranking);

bool profile_rank(const struct profile *profile, const struct kind *kind,
                  const struct filter *filter, bool by_total, struct ranking *ranking,
                  warn_function *warn, struct reel_error *error);

/* By name, the most frequent first. The list is from malloc. */
bool profile_sum_spans(struct profile *profile, span_totals *totals, struct reel_error *error);

/* ---- Following a log while it is written, at a cost that does not grow with it ---- */

struct follower;

/* All that it points to must outlive the follower. */
struct follow_options {
    const char *path;
    const char *kind; /* NULL for the first with samples */
    struct filter filter;
    const struct symbol_options *symbols;
};

struct follow_status {
    enum {
        FOLLOW_WAITING, /* for the log to appear; there is no profile */
        FOLLOW_BEHIND,  /* more of it can be read at once */
        FOLLOW_RUNNING,
        FOLLOW_ENDED,
    } state;
    int64_t from_ns, duration_ns; /* the profile has nothing before the first */
    unsigned replacements;        /* how often another log took the path; each began anew */
    bool exceeds_log;             /* at the end: the file no longer has all that the profile has */
};

/* Fails with ENOTSUP for a filter that cannot be followed. */
struct follower *follower_create(const struct follow_options *options, struct reel_error *error);
void follower_destroy(struct follower *follower);

/* Keeps up with the log for this long. Returns sooner when it first catches up, and when the
 * recording has ended; it must not be called after that. */
const struct follow_status *follower_read(struct follower *follower, int64_t wait_ns,
                                          struct reel_error *error);

/* What has been read, for profile_rank with the follower's kind and filter. Close it before the
 * next read. */
struct profile *follower_profile(struct follower *follower, struct reel_error *error);

/* ---- SQL ---- */

/* Runs one statement, which must not write. `filter` may be NULL. */
bool profile_query(const struct profile *profile, const char *sql, const struct filter *filter,
                   const struct query_handler *handler, struct reel_error *error);

/* `kind` is the one that the statement is about, or NULL. */
void profile_warn_of_query(const struct profile *profile, const char *sql, const struct kind *kind,
                           const struct filter *filter, bool is_ready, warn_function *warn);

/* Fails, with a suggestion, if no stack has a function of this name. */
bool profile_require_function(const struct profile *profile, const char *name,
                              struct reel_error *error);

/* Fails, with the keys that there are, if no recording has a tag with this one. */
bool profile_require_tag_key(const struct profile *profile, const char *key,
                             struct reel_error *error);

/* A ready query's SQL. Hyphens and underscores in a name are alike. */
const char *ready_query_find(const char *name, struct reel_error *error);

/* The default that a ready query gives for a parameter, from malloc; or NULL. */
char *ready_query_default(const char *sql, const char *parameter);

/* Where the query lists the values that a parameter takes, or NULL. */
const char *ready_query_choices(const char *sql, const char *parameter);

/* False if the query lists the values that a parameter takes, and this is none of them. */
bool ready_query_accepts(const char *sql, const char *parameter, const char *value,
                         struct reel_error *error);
void ready_query_list(FILE *stream);

/* Whether it is about blocks of memory, so that its :kind chooses the heap or mappings. */
bool ready_query_follows_blocks(const char *sql);

/* Fails, with the reason, for a filter that has no meaning in the query. `kind` is its :kind, or
 * NULL. */
bool ready_query_takes_filter(const char *sql, const struct kind *kind, const struct filter *filter,
                              struct reel_error *error);

/* Says where a filter does less than it suggests. */
void ready_query_explain_filter(const char *sql, const struct filter *filter, warn_function *warn);

/* ---- Exporting ---- */

enum export_format {
    EXPORT_PPROF,
    EXPORT_FOLDED,
    EXPORT_SPEEDSCOPE,
};

struct exporter {
    bool has_written_samples; /* the rest is private */
    const struct profile *profile;
    enum export_format format;
    bool is_heap; /* Go's heap profile: `alloc`, then `inuse`; an import may lack one */
    const struct kind *kinds[2];
    struct negative_values {
        int64_t count, sum;
    } left_out;          /* which speedscope cannot show */
    double unrounded[2]; /* what rounding each kind's counts has left over so far */
};

/* `kind` may also be "heap", or NULL for the first with samples. */
bool exporter_init(struct exporter *exporter, const struct profile *profile, const char *kind,
                   enum export_format format, struct reel_error *error);

/* May be repeated for a series, whose rounded counts then add up to the whole. */
bool exporter_write(struct exporter *exporter, const struct filter *filter, FILE *stream,
                    struct reel_error *error);

void exporter_warn(const struct exporter *exporter, const struct filter *filter,
                   warn_function *warn);

/* ---- Comparing two profiles, or two parts of one, by function name ---- */

struct comparison;

enum {
    OLD,
    NEW,
    SIDES
};

struct comparison_options {
    const struct profile *profiles[SIDES];
    struct filter filters[SIDES];
    uint64_t requests[SIDES]; /* as the user counted them, to divide by; else 0 */
    const char *kind;         /* NULL for the first with samples */
    const char *per;          /* NULL, "second" or a kind */
    double fail_above;        /* a share of the old total; negative for no limit */
    double drift_limit;       /* a share */
    bool evens_out_time;      /* without `per`, sides of unequal length are compared per second */
    bool allows_incomplete;   /* the verdict stands whatever is missing */
};

enum outcome {
    OUTCOME_PASSED, /* or there is no limit */
    OUTCOME_FAILED,
    OUTCOME_INCONCLUSIVE,
};

/* Fails with ENODATA if one side has nothing to compare or to divide by. */
struct comparison *comparison_create(const struct comparison_options *options,
                                     struct reel_error *error);
void comparison_destroy(struct comparison *comparison);

enum outcome comparison_outcome(const struct comparison *comparison);
void comparison_warn(const struct comparison *comparison, warn_function *warn);
/* `names` may be NULL. Returns whether it has shortened any. */
bool comparison_print_table(const struct comparison *comparison, size_t limit,
                            struct short_names *names, FILE *stream);
void comparison_print_json(const struct comparison *comparison, size_t limit, FILE *stream);

/* New minus old for each stack. With `per`, the old side is scaled to the new side's divisor. */
void comparison_write_pprof(const struct comparison *comparison, FILE *stream);

/* ---- The report: one HTML file. `filter` and `title` may be NULL. ---- */

struct report_options {
    const char *title;
    uint64_t max_size;     /* detail is given up to stay within it, as far as that helps */
    bool charges_own_code; /* at first. The page has a switch, and needs the stacks whole */
    const struct source_inclusion *sources; /* NULL for no source text */
};

bool report_write(const struct profile *profile, const struct filter *filter,
                  const struct report_options *options, FILE *stream, struct reel_error *error);
bool report_write_comparison(const struct comparison *comparison, const char *title, FILE *stream,
                             struct reel_error *error);

/* Advice on kinds that only libstackreel records. A log does not say if they were asked for. */
#define NEEDS_LIBRARY(events)                                                                      \
    "record with -e " events                                                                       \
    ", which a static program, a Go program, --cgroup and --system do not allow"

#endif
