/* libcurl is loaded on first use: it brings some thirty libraries, which would slow the start of
 * every command. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_LIBCURL_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_LIBCURL_H

#include <curl/curl.h>

#include "common/error.h"

/* clang-format off */
#define LIBCURL_FUNCTIONS(X)                                                                       \
    X(global_init) X(free) X(slist_append) X(slist_free_all)                                       \
    X(easy_init) X(easy_cleanup) X(easy_setopt) X(easy_getinfo) X(easy_escape) X(easy_strerror)    \
    X(multi_init) X(multi_cleanup) X(multi_add_handle) X(multi_remove_handle)                      \
    X(mime_init) X(mime_free) X(mime_addpart) X(mime_name) X(mime_filename) X(mime_data)           \
    X(multi_perform) X(multi_poll) X(multi_info_read)
/* clang-format on */

#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);

extern struct libcurl {
    LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
} libcurl;

bool libcurl_load(struct reel_error *error);

#endif
