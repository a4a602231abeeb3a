#include "analyzer/store/clickhouse/libcurl.h"

#include <dlfcn.h>
#include <errno.h>

struct libcurl libcurl;

#define FIND(name) is_whole &= (libcurl.name = dlsym(library, "curl_" #name)) != NULL;

bool libcurl_load(struct reel_error *error)
{
    static bool is_loaded;
    if (is_loaded)
        return true;
    void *library = dlopen("libcurl.so.4", RTLD_LAZY) ?: dlopen("libcurl-gnutls.so.4", RTLD_LAZY);
    if (!library)
        return reel_fail(error, ENOENT,
                         "ClickHouse is reached with libcurl.so.4, which cannot be loaded: install "
                         "it (on Debian, the package libcurl4)");
    bool is_whole = true;
    LIBCURL_FUNCTIONS(FIND)
    if (!is_whole)
        return reel_fail(error, ENOTSUP, "libcurl is too old: ClickHouse needs version 7.66");
    is_loaded = libcurl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    return is_loaded || reel_fail(error, EIO, "libcurl does not start");
}
