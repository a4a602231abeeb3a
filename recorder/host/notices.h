/* Messages about the process as a whole. They need no thread state, so they can be written in the
 * middle of an event, or in a child of vfork. */
#ifndef STACKREEL_RECORDER_HOST_NOTICES_H
#define STACKREEL_RECORDER_HOST_NOTICES_H

#include "format/model.h"

bool sr_notify_process(uint32_t serial, uint32_t parent_serial, const char *command);
void sr_notify_exit(void);
void sr_notify_exec(int pid, int64_t began_ns, const char *path);
void sr_notify_exec_failed(int pid);
bool sr_notify_module(const struct reel_module *module);
bool sr_notify_kind(int kind, const char *name, const char *unit);
bool sr_notify_mark(const char *name);

#endif
