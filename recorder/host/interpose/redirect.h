/* Interposing a function where an export of ours cannot. Exporting operator new or mallocx would
 * change programs that lack them: a weak reference would find them, and a late library's own would
 * be passed over. And RTLD_DEEPBIND, or dlsym with a library's handle, does not look at ours. So
 * the defining library's symbol is rewritten, and every reference to it that is already bound. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_REDIRECT_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_REDIRECT_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct sr_redirection {
    const char *name;
    void *replacement;
    void **original; /* once it is set, no other definition of the name is redirected */
};

/* What becomes of the calls that the library itself makes, and one that is built on it. */
enum sr_inner_calls {
    SR_INNER_REDIRECTED,
    SR_INNER_LEFT,   /* as they are: any that binds later may find the replacement */
    SR_INNER_DIRECT, /* the same, but the library's own are bound now, to its own functions */
};

struct sr_redirections {
    const struct sr_redirection *items;
    size_t count;
    enum sr_inner_calls inner_calls;
};

bool sr_library_holds(const struct dl_phdr_info *library, const void *address);
const ElfW(Sym) * sr_library_symbol(const struct dl_phdr_info *library, const char *name);
bool sr_library_is_libc(const struct dl_phdr_info *library);

/* Call these two from a callback of dl_iterate_phdr, whose lock keeps them apart.
 * `front` is any address in a library that is built on this one, or NULL. False if the library's
 * symbols cannot be written. */
bool sr_redirect(const struct dl_phdr_info *library, const struct sr_redirections *redirections,
                 const void *front);

/* Leaves the references that are bound already. */
bool sr_redirect_symbol(const struct dl_phdr_info *library, struct sr_redirection redirection);

#endif
