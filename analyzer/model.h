/* The plain values that pass between the analyzer and its callers. Times are nanoseconds since
 * their recording began. */
#ifndef STACKREEL_ANALYZER_MODEL_H
#define STACKREEL_ANALYZER_MODEL_H

#include "common/array.h"
#include "format/model.h"

#define NO_TIME INT64_MIN
#define FOREVER INT64_MAX

typedef void warn_function(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Where binaries and debug files may be, beside their recorded paths. */
struct search_paths {
    struct strings debug_dirs; /* --debug-dir */
    const char *sysroot;       /* --sysroot, or NULL */
    const char *binary;        /* --binary, or NULL: the file of the main executable */
};

/* Which frame of a stack is its leaf, and so has the cost as its own. */
enum charge {
    CHARGE_UNSAID, /* as the next, but a query may ask for the last */
    CHARGE_LEAF,
    CHARGE_OWN, /* the innermost that is no standard library's */
};

struct symbol_options {
    struct search_paths paths;
    struct strings rule_files; /* --rules, which come after the default rules */
    enum charge charge;        /* --charge; it changes what is read, never what is stored */
};

/* What a window of time selects of a kind. */
enum kind_shape {
    KIND_FLOW,     /* the events that happened in it */
    KIND_DURATION, /* the part of each event that lies in it */
    KIND_LEVEL,    /* what existed at its end */
    KIND_PEAK,     /* what existed when the level was highest in it */
};

/* Code asks a kind's sampling and shape. Its name proves nothing: a program chooses its own. */
struct kind {
    const char *name;
    const char *unit;
    enum reel_sampling sampling;
    enum kind_shape shape;
    int64_t period; /* of sampling, in the kind's unit; 0 if unknown or not sampled */
};

/* Whether its events have an activity. */
static inline bool kind_has_states(const struct kind *kind)
{
    return kind->sampling == REEL_SAMPLING_WALL;
}

/* As users and stores spell an enum reel_state. */
static const char *const thread_state_names[] = {"", "running", "runnable", "blocked"};

/* What a frame came from. */
enum origin {
    ORIGIN_NATIVE,
    ORIGIN_KERNEL,
    ORIGIN_JIT,
    ORIGIN_PYTHON,
};

/* As users and stores spell it. */
static const char *const origin_names[] = {"native", "kernel", "jit", "python", NULL};

static inline bool origin_is_managed(enum origin origin)
{
    return origin == ORIGIN_JIT || origin == ORIGIN_PYTHON;
}

/* With managed frames alone, the one frame of a stack that has none. */
#define NO_MANAGED_FRAMES "[no managed frames]"

/* What a thread was doing. */
struct activity {
    enum reel_state state;
    const char *reason; /* NULL unless it was blocked, and the cause is known */
    bool is_idle;       /* it was waiting for work */
};

struct kind_total {
    struct kind kind;
    double samples, count, value; /* 0 if it was switched on and nothing happened */
};

/* In the order of kinds_sort. */
typedef REEL_ARRAY(struct kind_total) kind_totals;

struct recorded_process {
    int64_t pid;
    const char *command;
};

struct recorded_phase {
    const char *name;
    int64_t start_ns, end_ns;
};

struct loss {
    const char *reason;
    const char *meaning; /* one sentence, or NULL */
    double count;
    int64_t from_ns, to_ns; /* as in reel_loss */
};

/* A row of the relation of this name. */
struct coverage {
    const char *kind;
    int64_t recorded, expected;
    bool is_of_wall_kind; /* else a row named "wall" is of CPU time and waits */
};

/* The formats of recordings that are read from a log. */
#define LOG_FORMAT "log"
#define PERF_FORMAT "perf"

/* One input. What is unknown is NULL or 0. */
struct recording {
    const char *source; /* the input's path */
    const char *format; /* "log", "pprof", "go-heap", "gperftools-cpu" and so on */
    const char *host;
    const char *processor; /* as machine_name gives it */
    const char *command;
    int64_t start_unix_ns;
    int64_t duration_ns;
    uint64_t identity;   /* the same for every copy: a log's id, or a hash of an import */
    struct strings tags; /* each is KEY=VALUE, and no two have one key */

    bool is_log; /* or made into one; other imports have no times and none of the next four */
    enum recording_state {
        RECORDING_FINISHED,
        RECORDING_RUNNING,
        RECORDING_CUT,
    } state;
    int64_t complete_from_ns; /* 0 unless the log wrapped */
    int64_t capacity, stored_bytes;

    int64_t id;      /* counts from 1; this and the rest are filled in by the store */
    int64_t peak_ns; /* when the live heap was largest, or NO_TIME */
    bool has_damaged_parts;
    kind_totals kinds; /* only FOR_SUMMARY and FOR_MERGING, or if recordings are chosen */
    REEL_ARRAY(struct recorded_process) processes; /* only FOR_SUMMARY */
    REEL_ARRAY(struct recorded_phase) phases;      /* by time */
    REEL_ARRAY(struct loss) losses;
    REEL_ARRAY(struct coverage) coverages;
    struct coverage without_wall_kind; /* if it has that kind: what the row "wall" would else be */
};

struct profile_module {
    const char *name; /* all as in the `modules` relation */
    const char *path;
    const char *build_id;
    const char *debug_info;
    bool is_main;
    enum origin origin;  /* of all its frames */
    const char *problem; /* or NULL */
};

struct stored_rule {
    const char *place, *text;
};

typedef REEL_ARRAY(struct stored_rule) stored_rules;

struct ending_share {
    enum reel_ending ending;
    double percent;
};

/* The spans of one name. The times are of the finished ones, and 0 if there is none. */
struct span_total {
    const char *name;
    int64_t count, open_count; /* the second is a part of the first */
    int64_t median_ns, p99_ns, longest_ns;
};

typedef REEL_ARRAY(struct span_total) span_totals;

/* What a profile holds, apart from its stacks and events. */
struct summary {
    REEL_ARRAY(struct recording) recordings; /* by id */
    bool is_partial;   /* the store has more, which were not chosen; see profile/recordings.h */
    kind_totals kinds; /* over all recordings, with the largest period */
    REEL_ARRAY(struct profile_module) modules;
    REEL_ARRAY(struct ending_share) endings; /* of CPU time, largest first; only FOR_SUMMARY */
    uint32_t stack_count;                    /* ids count from 1 */
    bool has_usage;                          /* `process_stats` has rows */
    bool has_titles;                         /* `process_titles` has */
    const char *advice; /* on modules without debug information; "" unless just analyzed */
};

/* What to do with the time in which threads wait for work. */
enum idle_choice {
    IDLE_UNSAID, /* selects as the next does; a command may put its own default here */
    IDLE_WITH,
    IDLE_WITHOUT,
    IDLE_ONLY,
};

/* What a user says of the recordings that are analyzed. It comes before what they say. */
struct recording_names {
    const char *host;    /* or NULL */
    struct strings tags; /* as a recording's */
};

/* Which recordings to look at. A zeroed one chooses all. */
struct recording_choice {
    struct strings hosts; /* any may hold; one that is no host's name is a shell pattern */
    struct strings tags;  /* KEY=VALUE; every key must have one of its values */
};

/* Which events to look at. All conditions must hold, and a zeroed filter selects everything. */
struct filter {
    const char *phase;
    int64_t from_ns;
    int64_t to_ns;          /* exclusive; 0 for no limit */
    struct pids pids;       /* any of these may hold, */
    struct strings threads; /* and any of these; see thread_choice.h */
    struct strings labels;  /* each is KEY=VALUE */
    enum reel_state state;
    enum idle_choice idle;
    const char *span; /* the events of spans of this name, and of the spans in those */
    struct slowness {
        bool is_given;
        int64_t ns;
        double percentile; /* of the finished spans of that name; 0 if `ns` is the limit */
    } slower_than;
    int64_t last_ns;   /* only this long before each recording's end; 0 for no limit */
    bool managed_only; /* chooses frames and not events, so a filter with only this is empty */
    struct recording_choice recordings; /* applied by profile_open, so the same holds */
};

struct function_cost {
    const char *name;
    int64_t self;
    int64_t total; /* recursion counts once */
};

/* The time that a filter covers. */
struct extent {
    int64_t first_ns, last_ns; /* the earliest start and the latest end in any recording */
    int64_t duration_ns;       /* summed over recordings and phases, less what a wrap lost */
    int64_t start_unix_ns;     /* 0 if unknown */
};

/* A parameter of a statement. A zeroed one is NULL. */
struct sql_value {
    enum {
        SQL_NULL,
        SQL_INTEGER,
        SQL_REAL,
        SQL_TEXT,
        SQL_BLOB,
    } type;
    int size; /* of a blob */
    union {
        int64_t integer;
        double real;
        const void *bytes;
    };
};

#define sql_null ((struct sql_value){0})
#define sql_int(value) ((struct sql_value){SQL_INTEGER, .integer = (int64_t)(value)})
#define sql_real(value) ((struct sql_value){SQL_REAL, .real = (value)})
#define sql_text(value) ((struct sql_value){SQL_TEXT, .bytes = (value)}) /* may be NULL */

/* A value in a query's answer. */
struct cell {
    const char *text; /* NULL for SQL's NULL */
    bool is_number;
};

/* The caller's side of a query, in the order of the calls. Returning false ends it early. */
struct query_handler {
    /* Fills in `values`, whose texts must outlive the query. A nameless parameter is "?". */
    bool (*bind)(void *argument, const char *const *names, struct sql_value *values, size_t count);
    void (*begin)(void *argument, const char *const *columns, size_t count);
    bool (*row)(void *argument, const struct cell *cells);
    void *argument;
};

#endif
