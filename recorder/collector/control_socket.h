/* The collector's socket. `stackreel mark` starts a phase here, and a process that cannot open the
 * shared memory by itself asks for it. */
#ifndef STACKREEL_RECORDER_COLLECTOR_CONTROL_SOCKET_H
#define STACKREEL_RECORDER_COLLECTOR_CONTROL_SOCKET_H

#include "recorder/collector/journal.h"
#include "recorder/common/contact.h"

/* Returns the socket, or -1: a recording works without one. */
int control_socket_open(const struct contact *contact);

/* Answers all waiting requests. A mark gets the time at which it is read. */
void control_socket_serve(int socket, const struct contact *contact, struct journal *journal,
                          int64_t origin_ns);

#endif
