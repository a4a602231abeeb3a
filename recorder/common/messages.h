/* What recorded processes write into slots. A message is its type in one byte, the nanoseconds
 * since the slot's previous message, and the fields below. Numbers are varints unless they say
 * otherwise; a text is a length and bytes. Each run of one writer's messages opens with
 * MESSAGE_CONTEXT.
 *
 * A stack is coded against the run's previous one: (frames shared at the root << 2 | ending), the
 * number of fresh frames, then those, leaf first. Each is the 32-bit difference from the one
 * before, or FRAME_ESCAPE and the 64-bit frame.
 *
 * A poll's rank rises with the depth of its stack; at one depth, epoll has the lower. */
#ifndef STACKREEL_RECORDER_COMMON_MESSAGES_H
#define STACKREEL_RECORDER_COMMON_MESSAGES_H

#include "common/varint.h"
#include "format/model.h"

/* A frame is one word: a run-time address and these flags. */
#define SR_FRAME_EXACT (UINT64_C(1) << 63)     /* not a return address: look it up as it is */
#define SR_FRAME_NO_MODULE (UINT64_C(1) << 62) /* generated code, perhaps where a library was */
#define SR_FRAME_PYTHON (UINT64_C(1) << 61)    /* no address, but id << PYTHON_PC_BITS | PC */
#define SR_FRAME_ADDRESS (SR_FRAME_PYTHON - 1)

/* An id is a hash of the code's contents, or one of the first two. A process tells of its codes
 * anew in each generation, and the collector forgets those of all but the last two. */
enum {
    SR_PYTHON_UNKNOWN_ID,
    SR_PYTHON_GIL_ID,
    SR_PYTHON_FIRST_ID,
    PYTHON_GENERATION_SIZE = 65536, /* in messages */
};

/* A lock is its address, and this flag if processes share it. */
#define SR_LOCK_IS_SHARED UINT64_C(1)

enum message_type {
    MESSAGE_CONTEXT = 1, /* its time is CLOCK_MONOTONIC itself; process serial, tid */
    MESSAGE_THREAD,      /* name, then a text of labels: key and value texts in turn */
    MESSAGE_EVENT,       /* kind, zigzag value, skip, stack */
    MESSAGE_SAMPLE,      /* CPU nanoseconds, stack */
    MESSAGE_ALLOC,       /* size, 64-bit address, stack */
    MESSAGE_FREE,        /* 64-bit address, age */
    MESSAGE_WAIT_BEGIN,  /* enum wait_kind, age, stack */
    MESSAGE_WAIT_END,
    MESSAGE_PROCESS,        /* pid, parent pid, pid namespace, CPU time, resident bytes,
                               anonymous bytes, threads, parent serial, enum tick_use, command */
    MESSAGE_EXIT,           /* CPU time */
    MESSAGE_EXEC,           /* pid, age, enum exec_obstacle, its limit, path */
    MESSAGE_EXEC_FAILED,    /* pid */
    MESSAGE_MODULE,         /* start, end, bias, file size, mtime, flags, build id, path */
    MESSAGE_KIND,           /* kind, name, unit */
    MESSAGE_MARK,           /* name */
    MESSAGE_THREAD_TIME,    /* tid, its CPU time */
    MESSAGE_TICKS,          /* tid that samples itself from now on; or 0, and none does any more */
    MESSAGE_LABELS,         /* the thread's labels hold for samples from outside too */
    MESSAGE_LABELS_UNKNOWN, /* tid whose labels change too often to be told of */
    MESSAGE_THREAD_START,   /* tid */
    MESSAGE_THREAD_END,     /* tid, its CPU time or 0, its name or "" */
    MESSAGE_SPAN_ENTER,     /* level (how many are around it), 8-byte id, C string ("": refused) */
    MESSAGE_SPAN_LEAVE,     /* level */
    MESSAGE_SPAN_LOST,      /* level of a span that was left at some earlier time */
    MESSAGE_POLL_CALL, /* rank, epoll descriptor + 1 or 0, whether polls were lost, and the age of
                          the last return that was not told of, or 0 */
    MESSAGE_POLL_RETURN,
    MESSAGE_LOOP_END,        /* the thread is on its way to exit or exec */
    MESSAGE_RELEASE,         /* lock, nanoseconds that others waited, age, stack */
    MESSAGE_RELEASE_IN_WAIT, /* the same, with the stack of the thread's open wait */
    MESSAGE_HANDOVER,        /* lock, nanoseconds waited since its release, age of that release */
    MESSAGE_POLLS_LOST,      /* the thread has made a poll that it could not tell of */
    MESSAGE_LEAVING,         /* the process goes on, but will tell of nothing more */
    MESSAGE_MOVED_CODE,      /* count; for each instruction, zigzag steps of address and origin */
    MESSAGE_ALLOCATOR,       /* not patched: family, obstacle, has own hooks, function, path */
    MESSAGE_ENTRY_JUMP,      /* a function whose first byte was patched, path */
    MESSAGE_PYTHON_CODE,     /* id, generation, first line; for each python_part, width and bytes */
    MESSAGE_MAPPING,         /* a struct mapping_change, the age of its call, perhaps a stack */
};

enum mapping_action {
    MAPPING_ANONYMOUS,
    MAPPING_COMMIT,       /* the reservations in the range can be used from now on */
    MAPPING_COMMIT_OLDER, /* the same, where some may have been made before the process joined */
    MAPPING_MOVE,         /* an mremap, which may also leave it in place and enlarge it */
    MAPPING_COPY,         /* one that leaves the old range mapped */
    MAPPING_RESERVE,      /* anonymous, but PROT_NONE */
    MAPPING_FILE,
    MAPPING_UNMAP,
    MAPPING_WILL_MOVE, /* comes before an mremap, and has only the old range */
};

struct mapping_change {
    enum mapping_action action;
    uint64_t address, size;         /* in whole pages */
    uint64_t old_address, old_size; /* of an mremap */
};

static inline bool mapping_has_stack(enum mapping_action action)
{
    return action <= MAPPING_COPY;
}

/* Which threads of a process sample themselves. */
enum tick_use {
    TICKS_FOR_NONE, /* an invitation might kill it */
    TICKS_FOR_SOME,
    TICKS_FOR_ALL,
};

enum allocator_family {
    ALLOCATOR_JEMALLOC,
    ALLOCATOR_TCMALLOC,
    ALLOCATOR_MIMALLOC,
    ALLOCATOR_FAMILY_COUNT,
};

/* An error message of its own, which stripping leaves. */
static inline const char *allocator_message(enum allocator_family family)
{
    return family == ALLOCATOR_JEMALLOC   ? "<jemalloc>: Error in "
           : family == ALLOCATOR_TCMALLOC ? "allocate internal tcmalloc data"
                                          : "mimalloc: warning: ";
}

/* Why an allocator that is linked in was not patched. */
enum allocator_obstacle {
    ALLOCATOR_STRIPPED,
    ALLOCATOR_INLINED,
    ALLOCATOR_UNSEEN,
    ALLOCATOR_RUNNING,
    ALLOCATOR_REMAPPED,
    ALLOCATOR_PROTECTED,
    ALLOCATOR_UNMOVABLE,
    ALLOCATOR_OBSTACLE_COUNT,
};

enum wait_kind {
    WAIT_MUTEX,
    WAIT_BLOCK,
};

enum {
    MAX_KINDS = 256, /* numbered from 1 */
    MAX_SPAN_DEPTH = 64,
    THREAD_NAME_SIZE = 16,
    FRAME_ROOM = 12,
    MOST_MOVED = 128,            /* instructions in one message */
    MOST_SHARED_TIME_NS = 10000, /* by which a message's time may precede its writing's start */
    LABELS_ROOM = REEL_MAX_LABELS * 2 * (2 + REEL_MAX_NAME),
    FRAME_ESCAPE = INT32_MIN,
    SR_TIMER_SIGNAL = 32, /* glibc's own, for cancellation */
};

#endif
