/* What the recorder keeps for each thread. Only a few words are thread-local, so that the library
 * fits a thread of minimum stack size and can be loaded by dlopen; the rest comes from a pool. */
#ifndef STACKREEL_RECORDER_HOST_THREAD_H
#define STACKREEL_RECORDER_HOST_THREAD_H

#include <signal.h>

#include "recorder/common/messages.h"
#include "recorder/host/quick_clock.h"
#include "recorder/host/session.h"
#include "recorder/unwind/local.h"
#include "recorder/unwind/readable.h"

/* A place in the slots, and what the next message there is coded against. */
struct sr_writer {
    union {
        struct {
            uint32_t tag, serial;
        };
        uint64_t holder; /* the two as a slot's state has them, on a little-endian processor */
    };
    uint32_t tid;
    uint32_t slot_number; /* its index plus one; 0 for none */
    uint32_t thread_version;
    int64_t last_ns;
    uint32_t last_depth;
    uint32_t notices_seen; /* these three as of the last reading of the clock */
    uint64_t heap_readings_seen;
    uint64_t cycles;
    struct sr_quick_clock clock;
};

/* All that recording one event needs. An event in a signal handler cannot share the
 * workspace of the one that it interrupted. */
struct sr_workspace {
    struct sr_writer writer;
    volatile bool busy;
    uint32_t capacity, room;  /* in frames: this recording's, and the memory's */
    struct sr_walker *walker; /* heads the memory that also holds both arrays */
    uint64_t *frames;
    uint64_t *last_frames;
    enum reel_ending last_ending;
    uint64_t *stack_pointers; /* these two are NULL until CPython is met */
    struct sr_python_room *python;
};

struct sr_cpu_clock {
    uint32_t serial; /* of the process for which it is armed; 0 if it is not */
    int pid;
    _Atomic int timer;       /* -1 for none */
    void *_Atomic perf_page; /* keeps the perf event alive without a descriptor */
    volatile int ticks_before_perf;
    bool has_ticked;
    bool was_armed; /* when it was suspended */
    volatile bool changing;
    volatile bool is_suspended; /* a late tick must not arm it again */
    int64_t charged_ns;         /* how much of the thread's CPU time is in samples */
    int64_t clock_ns;           /* that time as last read, plus a period for each perf tick since */
    bool was_slow;              /* the last walk */
    int64_t user_ns, system_ns;
    int64_t seen_ns;   /* the sum of those two coarse clocks at the timer's last tick */
    int64_t resume_ns; /* ticks are skipped until the thread's clock reaches this; else 0 */
    uint32_t label_changes;
    int64_t labels_timed_ns;
    uint64_t labels_changed_cycles;
    bool labels_are_hectic;
    uint32_t labels_unknown_in; /* the serial of the process that has said so, or 0 */
};

struct sr_wait {
    uintptr_t frame; /* the return address of the open wait's call; 0 if none is open */
    uint32_t number;
    int64_t interrupted_ns;
};

struct sr_spans {
    uint32_t session;        /* the recording in which the rest holds */
    volatile uint32_t depth; /* counts those too that were refused or dropped */
    uint32_t lost_level;     /* one more than that of a leave that is yet to be told of; or 0 */
    uint32_t told_as[MAX_SPAN_DEPTH]; /* by level: the serial under which it was entered, or 0 */
};

struct sr_polls {
    uint64_t pc, sp; /* of the last poll's caller */
    uint64_t rank;
    int set;
    uint32_t serial;  /* of the process that told of it */
    uint32_t repeats; /* of that poll, that were told of */
    int64_t told_ns, untold_return_ns;
    bool has_lost, has_told_of_loss;
};

struct sr_labels {
    volatile bool changing;
    volatile uint8_t current; /* a tick may read one copy while the other is written */
    uint32_t session;
    uint32_t size[2];
    uint8_t coded[2][LABELS_ROOM];
};

enum {
    SR_EVENT_WORKSPACES = 3,
    SR_SIGNAL_STACK_SIZE = 256 << 10,
    SR_TID_UNREAD = 1 << 23, /* more than any thread's id */
};

struct sr_thread {
    struct sr_workspace workspaces[SR_EVENT_WORKSPACES];
    struct sr_workspace tick_workspace;
    uint32_t serial; /* of the process in which the next three were read */
    _Atomic uint32_t tid;
    uint32_t names_version;
    char name[THREAD_NAME_SIZE];
    int64_t name_read_ns;
    volatile uint32_t version; /* changes with the name and the labels */
    struct sr_wait wait;
    struct sr_spans spans;
    struct sr_polls polls;
    struct sr_cpu_clock cpu;
    uint8_t *signal_stack;
    stack_t program_stack; /* a signal stack of the program's that is too small to be installed */
    int exit_rounds;
    struct {
        void *routine, *argument;
    } start;
    struct sr_thread *_Atomic next_free;
    struct sr_thread *next_of_all;
    uint32_t number;                       /* among all states */
    volatile bool is_sampling;             /* in a tick, as other threads can see */
    _Atomic int64_t unflagged_from_cpu_ns; /* for sr_wait_for_other_threads */
    struct sr_labels labels;
};

struct sr_tls {
    uint64_t heap_countdown;
    uint64_t random;
    uint32_t heap_session; /* the recording for which the countdown was drawn */
    uint32_t heap_samples;
    struct sr_range heap_last_sampled;
    uint64_t last_mapping; /* identifies the change that the current call has told of */
    struct sr_thread *thread;
    bool is_collector;
    bool exited;
    volatile bool is_shielded;    /* it has entered a handler that blocks ticks for our sake */
    volatile uint32_t tick_depth; /* nonzero in the handler of a tick */
    volatile uint32_t ticks_taken, handlers_run, signals_postponed;
    volatile uint64_t postponed_set; /* a mask of those postponed since the last handler began */
    volatile struct {
        bool is_open; /* until the call returns, or a handler runs */
        uint32_t signals_postponed;
        uint64_t mask;
    } masked_call; /* such as ppoll */
};

extern __thread struct sr_tls sr_tls
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Every state that there is, in use or not. */
extern struct sr_thread *_Atomic sr_all_threads __attribute__((visibility("hidden")));

/* Changes when any thread is renamed. */
extern _Atomic uint32_t sr_names_version __attribute__((visibility("hidden")));

/* `on_end` runs on each thread that has a state, after the program's own destructors. */
bool sr_threads_init(void (*on_end)(struct sr_thread *thread));

/* For a thread that is about to be created. */
struct sr_thread *sr_thread_take(void);
void sr_thread_give_back(struct sr_thread *thread);
void sr_thread_adopt(struct sr_thread *thread);

struct sr_thread *sr_thread_create(void);

/* The calling thread's state, or NULL if it can have none. Pair it with sr_thread_put: a thread
 * that is past its destructors only borrows one. */
static inline struct sr_thread *sr_thread_get(void)
{
    return likely(sr_tls.thread) ? sr_tls.thread : sr_thread_create();
}

static inline void sr_thread_put(struct sr_thread *thread)
{
    if (unlikely(thread != sr_tls.thread) && thread)
        sr_thread_give_back(thread);
}

/* Reads the thread's id and name again. Returns whether the name has changed. */
bool sr_thread_refresh(struct sr_thread *thread, uint32_t serial);

/* Makes room for the recording's depth. */
bool sr_workspace_prepare(struct sr_workspace *workspace);

#endif
