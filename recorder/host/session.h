/* This process's part in a recording. */
#ifndef STACKREEL_RECORDER_HOST_SESSION_H
#define STACKREEL_RECORDER_HOST_SESSION_H

#include "recorder/common/map.h"
#include "recorder/common/shared.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Set in `events` beside the enum record_event bits whenever anything records. */
#define SR_RECORDING 0x100u

/* The kernel zeroes this in a child, so even a fork that runs no handlers is noticed. */
struct sr_identity {
    _Atomic uint32_t serial; /* 0 until the collector has been told of this process */
    _Atomic uint32_t registering;
    int pid;
    uint64_t pid_namespace; /* 0 until it is known */
    bool has_other_ids; /* than its samples from outside have, being in an inner pid namespace */
    void *_Atomic has_turn; /* names a thread: see sr_turn_take */
};

struct sr_session {
    _Atomic uint32_t events; /* 0 while nothing records */
    _Atomic uint32_t number; /* counts the recordings that this process has joined */
    _Atomic uint32_t joins;  /* the same, but it rises before `events` is set, not after */
    struct sr_identity *identity;
    struct shared_area *area;
    uint32_t small_slot_count; /* that are mapped; the large ones are only if all of these are */
    struct shared_settings settings;
    uint32_t program_key; /* in a struct program_set */
    bool interposed;      /* the program's calls to the C library come through libstackreel */
    bool can_take_ticks;
};

extern struct sr_session sr_session __attribute__((visibility("hidden")));

static inline size_t sr_area_size(uint32_t small_slot_count)
{
    return small_slot_count == SMALL_SLOT_COUNT ? sizeof(struct shared_area)
                                                : offsetof(struct shared_area, small_data) +
                                                      (size_t)small_slot_count * SMALL_SLOT_SIZE;
}

/* Acquire pairs with sr_session_join, which sets `events` after all that recording needs. */
static inline bool sr_records(uint32_t events)
{
    return atomic_load_explicit(&sr_session.events, memory_order_acquire) & events;
}

/* Of seccomp, installed past the interposers: it may kill the process for any call of ours. */
static inline bool sr_may_have_unseen_filter(void)
{
    return program_set_has(&sr_session.area->with_unseen_filters, sr_session.program_key);
}

void sr_session_leave(void);

/* Leaves, and returns false, if the collector has finished or died. */
bool sr_session_check(void);

/* A child of vfork runs in its parent's memory, and must change none of the recorder's. */
bool sr_in_vfork_child(void);

void sr_count_loss(enum program_loss loss);

#endif
