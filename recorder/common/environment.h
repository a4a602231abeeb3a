/* The two variables that bring a new program image into the recording. */
#ifndef STACKREEL_RECORDER_COMMON_ENVIRONMENT_H
#define STACKREEL_RECORDER_COMMON_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

#define CONTACT_VARIABLE "STACKREEL_COLLECTOR"
#define PRELOAD_VARIABLE "LD_PRELOAD"
/* Before a contact: the program left the variables out, so its child must not see them either. */
#define CONTACT_HIDDEN '!'

enum environment_change {
    ENVIRONMENT_ADD,
    ENVIRONMENT_ADD_HIDDEN,
    ENVIRONMENT_REMOVE,
};

struct environment_plan {
    char *const *original; /* may be NULL */
    const char *library;
    const char *contact;
};

const char *environment_find(char *const *environment, const char *name);

/* The rest of a preload list that starts with `library`; else NULL. */
const char *preload_after(const char *list, const char *library);

/* Builds the changed environment in environment_room() bytes of the caller's, aligned for pointers.
 * Neither allocates, so both are safe between vfork and exec. */
size_t environment_room(const struct environment_plan *plan);
char **environment_build(const struct environment_plan *plan, enum environment_change change,
                         void *room);

#endif
