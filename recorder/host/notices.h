/* Messages about the process as a whole. They need no thread state, so they can be written in the
 * middle of an event, or in a child of vfork. */
#ifndef STACKREEL_RECORDER_HOST_NOTICES_H
#define STACKREEL_RECORDER_HOST_NOTICES_H

#include "format/model.h"
#include "recorder/common/messages.h"
#include "recorder/common/outlook.h"
#include "recorder/host/session.h"
#include "recorder/python/code.h"

/* For a new recording, whose collector has not heard of this process. */
void sr_notices_restart(void);

/* As shared_pid_namespace, but asked only once in each process. */
uint64_t sr_pid_namespace(void);

/* Tells the collector of this process if it has not been told. Returns the serial, or 0. */
uint32_t sr_register_process(void);

/* Acquire, so that a message under the serial comes after the one that tells of the process. */
static inline uint32_t sr_serial(void)
{
    uint32_t serial = atomic_load_explicit(&sr_session.identity->serial, memory_order_acquire);
    return likely(serial) ? serial : sr_register_process();
}

void sr_notify_exit(void);
void sr_notify_leaving(void);
void sr_notify_thread_time(void);
void sr_notify_thread_start(uint32_t tid);
void sr_notify_thread_end(uint32_t tid, int64_t cpu_ns, const char *name);
bool sr_notify_labels_unknown(uint32_t tid);
bool sr_notify_ticks(int tid); /* 0 when all threads have lost theirs */
void sr_notify_exec(int pid, int64_t began_ns, struct exec_outlook outlook, const char *path);
void sr_notify_exec_failed(int pid);
bool sr_notify_module(const struct reel_module *module);
void sr_notify_moved_code(const struct sr_moved *moved, size_t count);
bool sr_notify_allocator(enum allocator_family family, enum allocator_obstacle obstacle,
                         bool has_own_hooks, const char *function, const char *path);
void sr_notify_entry_jump(const char *function, const char *path);
bool sr_notify_python_code(uint64_t id, uint64_t generation, const struct python_code *code);
bool sr_notify_kind(int kind, const char *name, const char *unit);
bool sr_notify_mark(const char *name);

#endif
