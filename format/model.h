/* What a log holds, as the writer takes it and the reader gives it. docs/log-format.md has the
 * bytes. All times are nanoseconds since the recording began. */
#ifndef STACKREEL_FORMAT_MODEL_H
#define STACKREEL_FORMAT_MODEL_H

#include "common/arch/machines.h"
#include "common/binary/build_id.h"

enum {
    REEL_VERSION = 2,
    REEL_MAX_DEPTH = 65536,
    REEL_MAX_NAME = 255, /* bytes in a kind, unit, mark, thread name, label key or label value */
    REEL_MAX_LABELS = 16,
    REEL_MAX_PATH = 4095, /* bytes in a path or a command line */
    REEL_MAX_LINE_TABLE = 32768,
    REEL_MAX_CODE_SIZE = 1 << 30,
};

/* The head of every definition. Equal definitions are one object, across chunks too. */
struct reel_object {
    uint32_t id;     /* from a reader: counts from 0 within each type, so it can index a cache */
    uint32_t number; /* this and the next are the writer's */
    uint32_t chunk;
    uint32_t holders; /* see reel_hold */
};

enum reel_module_flag {
    REEL_MODULE_MAIN = 1,     /* the process's executable */
    REEL_MODULE_RECORDER = 2, /* libstackreel.so: its frames are not the program's */
    REEL_MODULE_VDSO = 4,     /* the path is "[vdso]" */
    REEL_MODULE_KERNEL = 8,   /* one function of the kernel; the path is "[kernel]" or "[MODULE]" */
    REEL_MODULE_JIT = 16,     /* one line of generated code; only the reader makes these */
    REEL_MODULE_PYTHON = 32,  /* one code object; the path is its source file */
    REEL_MODULE_WITHOUT_BINARY = REEL_MODULE_KERNEL | REEL_MODULE_JIT | REEL_MODULE_PYTHON,
};

struct reel_module {
    struct reel_object object;
    uint64_t start, end; /* run-time addresses */
    uint64_t bias;       /* run-time address minus ELF virtual address */
    uint64_t file_size;  /* with the next, identifies a file that has no build id; else 0 */
    uint64_t file_mtime_ns;
    uint32_t flags;
    struct build_id build_id;
    const char *path;    /* absolute */
    const char *symbol;  /* if the module is one function that no file describes; else "" or NULL */
    uint32_t first_line; /* this and the next two are a Python function's */
    uint32_t line_table_size;
    const uint8_t *line_table; /* its co_linetable, perhaps cut short */
    uint16_t machine;          /* its recording's; the writer needs none */
};

/* Python functions of these names, and without a file, stand for what they say. */
#define REEL_PYTHON_GIL "[waiting for the GIL]"
#define REEL_PYTHON_UNKNOWN "[unknown Python function]"

/* A module of generated code has the runtime's name for it as its symbol, and its source as its
 * path and `first_line`. Each may be unknown. Without a name, it is shown as this. */
#define REEL_UNNAMED_CODE "[generated code]"

/* In a Python function, the PC counts its instructions from 1, and is 0 before the first. The frame
 * is `exact` if the frame before it is the interpreter's loop that runs it. */
struct reel_frame {
    struct reel_object object;
    uint64_t pc;                /* run-time address, unadjusted */
    struct reel_module *module; /* NULL for generated code, until the reader has named it */
    bool exact;                 /* an interrupted PC; otherwise a return address */
};

enum reel_ending {
    REEL_ENDING_ROOT,
    REEL_ENDING_DEPTH,
    REEL_ENDING_UNWIND,
    REEL_ENDING_UNKNOWN,
};

struct reel_stack {
    struct reel_object object;
    enum reel_ending ending;
    uint32_t depth;
    struct reel_frame **frames; /* leaf first */
    bool has_generated_code;    /* a frame has no module; the catalog sets this */
};

/* One program image: `exec` ends a process and starts another with the same pid. */
struct reel_process {
    struct reel_object object;
    uint64_t serial; /* unique in the log */
    uint32_t pid;
    uint32_t parent_pid;
    int64_t start_ns;
    int64_t end_ns; /* -1 if it outlived the recording */
    const char *command;
};

static inline bool reel_process_has_ended(const struct reel_process *process, int64_t by_ns)
{
    return process->end_ns >= 0 && process->end_ns <= by_ns;
}

/* What a process has made of its command line. It holds until a later one. */
struct reel_title {
    struct reel_process *process;
    int64_t from_ns;
    const char *text;
};

/* A piece of generated code, as its runtime has named it. It holds until a later one covers it. */
struct reel_code {
    struct reel_process *process;
    uint64_t serial; /* unique in the log; of two with one time, the higher is the later */
    uint64_t start, size;
    int64_t from_ns;
    const char *name;
    const uint8_t *lines; /* as in a CODE record */
    uint32_t lines_size;
    bool is_in_module; /* as V8's builtins are; only such code names a frame that has a module */
};

static inline bool reel_code_covers(const struct reel_code *code, uint64_t address)
{
    return address - code->start < code->size;
}

struct reel_label {
    const char *key;
    const char *value;
};

/* A thread with the name and labels that it had at some time. */
struct reel_thread {
    struct reel_object object;
    struct reel_process *process;
    uint32_t tid;
    uint32_t label_count;
    const char *name;
    const struct reel_label *labels;
};

enum reel_sampling {
    REEL_SAMPLING_NONE,    /* a program's own kind: every event is recorded */
    REEL_SAMPLING_CPU,     /* a value is the CPU time that the sample stands for */
    REEL_SAMPLING_HEAP,    /* a value is a block's size; Poisson by bytes, with mean `period` */
    REEL_SAMPLING_WAIT,    /* a value is a duration; kept with probability value / period */
    REEL_SAMPLING_WALL,    /* a value is a thread's time in one state, from the event's time on */
    REEL_SAMPLING_HOLD,    /* a value is how long others waited for a lock; kept as a wait is */
    REEL_SAMPLING_MAPPING, /* a value is the size of an anonymous mapping; every one is recorded */
};

enum reel_state {
    REEL_STATE_NONE,
    REEL_STATE_RUNNING,
    REEL_STATE_RUNNABLE,
    REEL_STATE_BLOCKED,
};

/* Wall time has one of these for each state and reason, all with the same name. */
struct reel_kind {
    struct reel_object object;
    enum reel_sampling sampling;
    uint64_t period;
    const char *name;
    const char *unit;
    enum reel_state state;
    const char *reason; /* for being blocked, such as a system call; else "" or NULL */
};

/* Whether its events last as long as their value, and so may be open. */
static inline bool reel_kind_lasts(const struct reel_kind *kind)
{
    return kind->sampling == REEL_SAMPLING_WAIT || kind->sampling == REEL_SAMPLING_WALL;
}

/* Whether its events have an id, and live until a free names it. */
static inline bool reel_kind_has_blocks(const struct reel_kind *kind)
{
    return kind->sampling == REEL_SAMPLING_HEAP || kind->sampling == REEL_SAMPLING_MAPPING;
}

enum reel_event_flag {
    /* Made before the wrap and carried forward: it counts for `inuse` and `peak`, not `alloc`. */
    REEL_EVENT_CARRIED = 1,
    /* A wait that had not ended when its process or the log did; the value is the time so far. */
    REEL_EVENT_OPEN = 2,
};

struct reel_event {
    struct reel_kind *kind;
    struct reel_thread *thread;
    struct reel_stack *stack;
    int64_t time_ns; /* of a wait, its start */
    int64_t value;   /* as measured; see reel_weigh */
    uint32_t skip;
    uint32_t flags;
    uint64_t id;      /* of an allocation, for its free; never 0 there */
    uint64_t stretch; /* the serial of the innermost one that its thread was in; 0 for none */
};

enum reel_stretch_flag {
    REEL_STRETCH_OPEN = 1,  /* it had not ended when its thread, its process or the log did */
    REEL_STRETCH_STALL = 2, /* it lies between two polls; its serials and id are 0, its name "" */
};

/* A thread's time from entering a span to leaving it. It is logged at its end, and so after the
 * events and stretches in it. Those of one process with one name and nonzero id are one span. */
struct reel_stretch {
    struct reel_thread *thread;
    const char *name;
    uint64_t id;
    uint64_t serial;        /* unique in the log: counts from 1, roughly in the order of entering */
    uint64_t parent_serial; /* of the stretch around it; 0 for none */
    int64_t start_ns, duration_ns;
    uint32_t flags;
};

struct reel_mark {
    int64_t time_ns;
    const char *name;
};

struct reel_loss {
    const char *reason; /* reel_loss_meaning explains it */
    uint64_t count;
    int64_t from_ns, to_ns; /* all of it happened between these; `to_ns` is 0 if that is unknown */
};

/* The kernel's account of a process at one time. What could not be read is 0. */
struct reel_usage {
    struct reel_process *process;
    int64_t time_ns;
    int64_t cpu_ns; /* its clock, which runs on through an exec */
    int64_t rss_bytes;
    int64_t anonymous_bytes; /* the part of that which is neither a file's nor shared */
    uint32_t threads;
};

/* What has been written to a log so far. */
struct reel_totals {
    uint64_t events; /* not counting those that were written again */
    uint64_t bytes_written;
    bool wrapped;
    const struct reel_loss *losses;
    size_t loss_count;
};

struct reel_recording {
    const char *host;
    const char *command;
    int64_t start_unix_ns;
    uint16_t machine; /* the writer takes EM_NONE for the one that it runs on */
};

/* The estimate of how many events, and how much value, one recorded event stands for. */
struct reel_weight {
    double count;
    int64_t value;
};

struct reel_weight reel_weigh(const struct reel_kind *kind, int64_t value);

/* The answers that a loss bears on. */
enum reel_loss_scope {
    REEL_BEARS_ON_CPU = 1,
    REEL_BEARS_ON_ALLOCATED = 2,
    REEL_BEARS_ON_LIVE = 4, /* memory in use, and its peak */
    REEL_BEARS_ON_WAITS = 8,
    REEL_BEARS_ON_OWN = 16,
    REEL_BEARS_ON_EARLIER_LIVE = 32, /* in a window of time */
    REEL_BEARS_ON_PROGRAM = 64,      /* how it behaved, and so no total */
    REEL_BEARS_ON_WALL = 128,
    REEL_BEARS_ON_HOLDERS = 256,
    REEL_BEARS_ON_SPANS = 512, /* their times, and which events they have */
    REEL_BEARS_ON_MAPPED = 1024,
    REEL_BEARS_ON_HEAP = REEL_BEARS_ON_ALLOCATED | REEL_BEARS_ON_LIVE,
    REEL_BEARS_ON_ALL = 2047,
    REEL_BEARS_ON_TITLES = 2048, /* alone, and on no kind */
};

/* What it does to their totals. */
enum reel_loss_effect {
    REEL_LOSS_DETAIL,    /* nothing, or nothing that another counter does not tell */
    REEL_LOSS_EVENTS,    /* they lack at most as many events as its count */
    REEL_LOSS_VALUE,     /* they lack its count */
    REEL_LOSS_FREES,     /* they have at most as many blocks too many */
    REEL_LOSS_PROCESSES, /* they lack some or all of that many processes */
    REEL_LOSS_UNBOUNDED, /* they may be wrong by any amount */
};

struct reel_loss_type {
    const char *reason;
    unsigned scope;
    enum reel_loss_effect effect;
    const char *meaning; /* one sentence for users */
};

/* A reason that is not listed is a detail that bears on all answers, and has a NULL meaning. */
const struct reel_loss_type *reel_loss_type(const char *reason);

static inline const char *reel_loss_meaning(const char *reason)
{
    return reel_loss_type(reason)->meaning;
}

/* Widens the times of a counter's total for more of the same. */
void reel_loss_widen(struct reel_loss *total, const struct reel_loss *more);

#endif
