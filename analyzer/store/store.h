/* The interface of a store. Each type of store is a folder here and a case in store_type_for.
 *
 * The first failure sticks: later calls do nothing, so a caller checks once, with store_check. */
#ifndef STACKREEL_ANALYZER_STORE_STORE_H
#define STACKREEL_ANALYZER_STORE_STORE_H

#include <errno.h>

#include "analyzer/profile/filter.h"
#include "analyzer/profile/id_set.h"
#include "analyzer/profile/slices.h"
#include "analyzer/stacks/resolver.h"
#include "analyzer/store/dump.h"

#define TEMPORARY_STORE_NAME "a temporary database (in $TMPDIR or /var/tmp)"

/* The start of each store's own structure. */
struct store {
    const struct store_type *type;
    const char *name; /* for messages */
    bool failed;
    bool has_recording; /* it had the current one before, so its events may be left out */
    struct reel_error error;
};

/* Rows with the columns of the tables of these names in schema/tables.sql. */
enum row_type {
    ROW_RECORDING, /* and then its recording_likeness */
    ROW_TAG,
    ROW_KIND,
    ROW_RECORDING_KIND,
    ROW_PROCESS,
    ROW_TITLE,
    ROW_PHASE, /* with a NULL id: the store numbers them */
    ROW_LOSS,  /* adds to an earlier row of the same recording and reason */
    ROW_LABEL,
    ROW_CONTEXT,
    ROW_USAGE,
    ROW_ACCOUNT,
    ROW_ACTIVITY,
    ROW_SPAN_NAME, /* and then the process's serial */
    ROW_LOOP,
    ROW_SPAN,          /* these three may be very many */
    ROW_LATER_STRETCH, /* and then its span's span_name_id and id */
    ROW_STALL,
};

/* Each lists distinct names. */
enum name_list {
    NAMES_OF_PHASES,
    NAMES_OF_PHASES_BY_START,
    NAMES_OF_THREADS,
    NAMES_OF_LABELS,    /* as KEY=VALUE */
    NAMES_OF_PROCESSES, /* their pids */
    NAMES_OF_FUNCTIONS, /* the shortest first */
    NAMES_OF_SPANS,
};

/* Returns whether to go on. */
typedef bool name_visitor(void *argument, const char *name);
typedef void block_visitor(void *argument, uint32_t label_set, const struct event_row *block);

/* A process, and the most that it had resident in each slice of time that has a reading. */
struct process_memory {
    int64_t recording_id, pid;
    const char *title;
    int64_t end_ns; /* FOREVER if it outlived the recording */
    peak_list resident;
};

typedef void process_visitor(void *argument, const struct process_memory *process);

/* An event of a selection, cut to its time. For a level, a block that was live. */
struct listed_event {
    const struct recording *recording;
    int64_t pid, tid;
    const char *thread; /* NULL in an import without threads */
    uint32_t stack;
    int64_t time_ns; /* NO_TIME in an import */
    int64_t value;
};

typedef void event_visitor(void *argument, const struct listed_event *event);

struct store_type {
    bool (*exists)(const char *address);
    struct store *(*open)(const char *address); /* read-only */
    /* An empty store, for `file` or, with NULL, for this command alone. */
    struct store *(*create)(const char *name, struct output *file);
    void (*close)(struct store *store);

    /* Writing; writer.c makes these calls. `last_ns` is the last time at which an event matters. */
    bool sums_by_stack; /* its totals have no use for labels and sizes */
    void (*add_row)(struct store *store, enum row_type type, const struct sql_value *values,
                    size_t count);
    void (*add_event)(struct store *store, const struct event_row *event, int64_t last_ns);
    void (*add_total)(struct store *store, uint32_t kind_id, struct tally_key key,
                      const struct amount *amount);
    /* Notes a peak of the current recording, and visits the events of `kind` that were live then.
     */
    void (*add_peak)(struct store *store, const struct kind *kind, int64_t time_ns,
                     block_visitor *visit, void *argument);
    /* Makes one span of those among these that have the same name and id. The least id stays.
     * NULL if the store does that when it is read. */
    void (*merge_spans)(struct store *store, const struct id_set *suspects);
    void (*rename_kind)(struct store *store, const char *from, const char *to);
    /* May be NULL. Else all of a recording's totals come before this. */
    void (*end_recording)(struct store *store);
    /* Adds the stacks and commits. The store can then be read. */
    void (*finish)(struct store *store, const struct resolver *resolver);

    /* Reading, from `profile->store`. But for `list_events`, only sums leave the store. All
     * answers are of the summary's recordings alone; see profile/recordings.h. */
    void (*load_summary)(struct profile *profile);
    void (*load_stacks)(struct profile *profile);
    void (*list_names)(const struct profile *profile, enum name_list list, name_visitor *visit,
                       void *argument);
    bool (*has_function)(const struct profile *profile, const char *name);
    /* Fills the tallies in one pass. Several selections differ only in their times, which do not
     * overlap. */
    void (*select)(const struct profile *profile, struct selection *selections, size_t count);
    /* What `select` would sum, by recording, thread and time, and in bounded memory. */
    void (*list_events)(const struct profile *profile, struct selection *selection,
                        event_visitor *visit, void *argument);
    /* The value whose leaf is a function_lacks_name, for when the stacks are not loaded. */
    double (*sum_unnamed)(const struct profile *profile, const struct kind *kind);
    /* How far the processes' clocks moved in `process_stats`; 0 if unknown. */
    int64_t (*sum_cpu_clocks)(const struct profile *profile);
    void (*sum_spans)(struct profile *profile, span_totals *totals); /* in any order */
    /* The duration that a span must exceed to pass the filter; FOREVER if none can. */
    int64_t (*span_limit)(const struct profile *profile, const struct filter *filter);
    void (*count_spans)(const struct profile *profile, struct interner *names,
                        span_histograms *histograms); /* one for each name, which it interns */
    /* Gives a table of blocks that has been cut its peaks. No filter but time bears on them. */
    void (*find_peaks)(const struct profile *profile, struct slices *blocks);
    /* Fills tables that have been cut. False if it gave up, because of the slicing's limits. */
    bool (*sum_slices)(const struct profile *profile, struct slicing *slicing);
    void (*list_processes)(const struct profile *profile, int64_t slice_ns, process_visitor *visit,
                           void *argument);
    void (*query)(const struct profile *profile, const char *sql, const struct filter *filter,
                  const struct query_handler *handler);

    /* Serving as an input, once the stacks are loaded. Both are NULL in a store that cannot.
     * `homes` is zeroed, and indexed as the profile's functions. */
    void (*load_homes)(struct profile *profile, struct function_home *homes);
    void (*dump)(const struct profile *profile, const struct recording *recording,
                 const struct dump_visitor *visitor);
};

extern const struct store_type sqlite_store, clickhouse_store;

/* The one place that chooses a store. What is no server's address is an SQLite file's path. */
const struct store_type *store_type_for(const char *address);

#define store_fail(store, ...)                                                                     \
    ((store)->failed ? (void)0                                                                     \
                     : ((store)->failed = true, reel_error_set(&(store)->error, __VA_ARGS__)))

/* `error` may be NULL. */
static inline bool store_check(const struct store *store, struct reel_error *error)
{
    if (store->failed && error)
        *error = store->error;
    return !store->failed;
}

/* Fails if two kinds of one name cannot be added. `advice` ends the message. */
static inline void store_check_kind(struct store *store, const char *source,
                                    const struct kind *known, const struct kind *kind,
                                    const char *advice)
{
    if (strcmp(known->unit, kind->unit) != 0)
        store_fail(store, EINVAL,
                   "%s: kind '%s' comes in both '%s' and '%s', which cannot be added%s", source,
                   kind->name, known->unit, kind->unit, advice);
    if (known->sampling != kind->sampling)
        store_fail(store, EINVAL,
                   "%s: kind '%s' is both built in and a program's own, which cannot be added%s",
                   source, kind->name, advice);
}

static inline uint32_t store_stack_id(const struct logical_stack *stack)
{
    return stack->id + 1;
}

/* How stores spell the values of these enums. */
static const char *const ending_names[] = {"root", "depth", "unwind", "unknown"};
static const char *const state_names[] = {"finished", "running", "cut"};
static const char *const sampling_names[] = {"none", "cpu",  "heap",   "wait",
                                             "wall", "hold", "mapping"};
static const char *const shape_names[] = {"flow", "duration", "level", "peak"};

#define sql_int_unless(value, null) ((value) == (null) ? sql_null : sql_int(value))
#define sql_time(value) sql_int_unless(value, NO_TIME)

/* An array of the values and its length, as two arguments. */
#define SQL_VALUES(...)                                                                            \
    (const struct sql_value[]){{0}, ##__VA_ARGS__} + 1,                                            \
        sizeof((const struct sql_value[]){{0}, ##__VA_ARGS__}) / sizeof(struct sql_value) - 1

#endif
