/* The seccomp filters that the program has installed. The recorder runs them on each of its own
 * system calls first, and leaves out any that they do not plainly allow. */
#ifndef STACKREEL_RECORDER_HOST_SECCOMP_H
#define STACKREEL_RECORDER_HOST_SECCOMP_H

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

struct sr_filter;

/* A copy of a filter that is about to be installed. For strict mode pass NULL. That, and a lack of
 * memory, gives one that allows nothing. */
struct sr_filter *sr_filter_copy(const struct sock_fprog *program);

/* Whether it allows each of these calls, whatever their arguments are. The list ends with -1. */
bool sr_filter_allows(const struct sr_filter *filter, const int *numbers);

/* Makes sr_call keep to it, on every thread. `before_binding_caller`, unless NULL, runs once the
 * other threads are bound and before the caller is. */
void sr_filter_enforce(struct sr_filter *filter, void (*before_binding_caller)(void));

/* In a child of vfork, in place of that: lets the child make no call but getpid, by which the
 * parent can tell itself apart. False if the filter forbids that one too. */
bool sr_filter_mute_child(const struct sock_fprog *program);
bool sr_filter_has_muted_child(void); /* and the caller is that child */

/* For a filter that the kernel has refused. */
void sr_filter_withdraw(struct sr_filter *filter);

/* How many have been enforced, in this process or before it was forked. */
uint32_t sr_filters_enforced(void);

/* As sr_filter_allows, for all that are enforced. */
bool sr_filters_allow(const int *numbers);

#endif
