/* Interposing a function that the library does not export. Exporting operator new or mallocx would
 * change programs that lack them: a weak reference would find them, and a late library's own would
 * be passed over. So the defining library's symbol is rewritten instead, and every reference to it
 * that is already bound. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_REDIRECT_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_REDIRECT_H

#include <stddef.h>

struct sr_redirection {
    const char *name;
    void *replacement;
    void **original; /* set if the library defines the name */
};

/* `member` is any address in the defining library. */
void sr_redirect(const void *member, const struct sr_redirection *redirections, size_t count);

#endif
