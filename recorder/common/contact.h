/* How to reach a collector. Programs find this, as text, in their environment, and `stackreel mark`
 * finds it in the log. Both are private to the recording's user, so the token admits nobody else to
 * the collector's socket. */
#ifndef STACKREEL_RECORDER_COMMON_CONTACT_H
#define STACKREEL_RECORDER_COMMON_CONTACT_H

#include <sys/socket.h>
#include <sys/un.h>

#include "format/model.h"

enum {
    CONTACT_TEXT_SIZE = 96
};

struct contact {
    int pid;
    int memory_descriptor; /* in the collector; -1 if there is none */
    int memory_segment;    /* a System V id in its place, or -1 */
    uint64_t socket_id;
    uint64_t token;
};

enum contact_purpose {
    CONTACT_MEMORY = 1, /* the reply carries the descriptor */
    CONTACT_MARK,
};

struct contact_request {
    uint64_t token;
    uint64_t purpose;
    char name[REEL_MAX_NAME + 1];
};

/* A contact for this process, with a fresh socket id and token, and no memory. */
struct contact contact_create(void);
void contact_format(const struct contact *contact, char text[CONTACT_TEXT_SIZE]);
bool contact_parse(const char *text, struct contact *contact);
socklen_t contact_address(const struct contact *contact, struct sockaddr_un *address);

/* Waits up to `seconds` for the answer. On failure errno says why. `descriptor` may be NULL. */
bool contact_ask(const struct contact *contact, enum contact_purpose purpose, const char *name,
                 int seconds, int *descriptor);

#endif
