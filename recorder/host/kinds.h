/* The kinds that the program has registered. They outlive a recording. */
#ifndef STACKREEL_RECORDER_HOST_KINDS_H
#define STACKREEL_RECORDER_HOST_KINDS_H

#include "recorder/common/messages.h"
#include "recorder/host/session.h"

int sr_kinds_register(const char *name, const char *unit);
bool sr_kinds_describe(int kind, const char **name, const char **unit); /* false if unknown */
void sr_kinds_announce_all(void);

/* For each kind, the process serial under which the collector has heard of it. */
extern _Atomic uint32_t sr_kind_serials[MAX_KINDS + 1] __attribute__((visibility("hidden")));
bool sr_kind_announce(int kind);

/* Whether an event of this kind can be written now. If not, it has been counted as a loss. */
static inline bool sr_kind_is_ready(int kind)
{
    /* Relaxed: the kind's own entry, which is set after its message, gives the order. */
    uint32_t serial = atomic_load_explicit(&sr_session.identity->serial, memory_order_relaxed);
    return likely((unsigned)kind <= MAX_KINDS && serial && sr_kind_serials[kind] == serial) ||
           sr_kind_announce(kind);
}

#endif
