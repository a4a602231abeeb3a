/* Drains the hosts' shared memory into a log. One thread makes all these calls. */
#ifndef STACKREEL_RECORDER_COLLECTOR_COLLECTOR_H
#define STACKREEL_RECORDER_COLLECTOR_COLLECTOR_H

#include "recorder/collector/journal.h"
#include "recorder/common/contact.h"
#include "recorder/common/shared.h"

struct collector_setup {
    const char *path;
    const char *command;
    struct record_options options;
    bool seccomp_spares_perf;
    bool in_host;                     /* the collector is a thread of the recorded process */
    struct shared_area *earlier_area; /* there, the memory of an earlier recording; or NULL */
};

struct collector_totals {
    struct journal_totals log;
    int64_t duration_ns;
    uint64_t process_count;
    uint64_t sample_count;
    int64_t sampled_cpu_ns;
    const char *unfollowed_program; /* the first that could not be preloaded, or "" */
};

struct collector;

struct collector *collector_create(const struct collector_setup *setup, struct reel_error *error);

/* The area stays mapped, but sealed and empty. */
void collector_destroy(struct collector *collector);

struct shared_area *collector_area(const struct collector *collector);
const struct contact *collector_contact(const struct collector *collector);
size_t collector_living_hosts(const struct collector *collector);

/* Sleeps a few milliseconds if there is nothing to do, then does some. shared_ring ends the sleep.
 * After a failure the hosts have been let go, and only the totals are of use. */
bool collector_step(struct collector *collector, struct reel_error *error);
bool collector_finish(struct collector *collector, struct reel_error *error);

struct collector_totals collector_totals(const struct collector *collector);

#endif
