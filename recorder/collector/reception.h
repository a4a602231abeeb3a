/* The collector's socket, where `stackreel mark` starts a phase and a host that cannot open the
 * shared memory by itself asks for it. */
#ifndef STACKREEL_RECORDER_COLLECTOR_RECEPTION_H
#define STACKREEL_RECORDER_COLLECTOR_RECEPTION_H

#include "recorder/collector/journal.h"
#include "recorder/common/contact.h"

/* Returns the socket, or -1: a recording works without one. */
int reception_open(const struct contact *contact);

/* Answers all waiting requests. A mark gets the time at which it is read. */
void reception_serve(int socket, const struct contact *contact, struct journal *journal,
                     int64_t origin_ns);

/* Starts a journal for a recording that begins now, and that `contact` leads to. */
struct journal *reception_start_journal(const char *path, uint64_t capacity, const char *command,
                                        const struct contact *contact, int64_t *origin_ns,
                                        struct reel_error *error);

#endif
