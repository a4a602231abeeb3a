/* The client library is loaded on first use: it brings curl and some thirty more libraries, which
 * would slow the start of every command. */
#include "analyzer/symbols/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

typedef void *begin_function(void);
typedef int find_function(void *client, const unsigned char *id, int id_size, char **path);

static struct {
    bool tried;
    void *library;
    void *client; /* kept to the end, so that its connections are reused */
} debuginfod;

static bool connect_client(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")])
        return false;
    if (!debuginfod.tried) {
        debuginfod.tried = true;
        debuginfod.library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
        begin_function *begin =
            debuginfod.library ? dlsym(debuginfod.library, "debuginfod_begin") : NULL;
        debuginfod.client = begin ? begin() : NULL;
    }
    return debuginfod.client != NULL;
}

char *debuginfod_fetch(enum debuginfod_item item, const struct build_id *id)
{
    if (!id->size || !connect_client())
        return NULL;
    const char *name =
        item == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable" : "debuginfod_find_debuginfo";
    find_function *find = dlsym(debuginfod.library, name);
    char *path = NULL;
    int descriptor = find ? find(debuginfod.client, id->bytes, (int)id->size, &path) : -1;
    if (descriptor < 0)
        return NULL;
    close(descriptor);
    return path;
}

const char *debuginfod_problem(void)
{
    if (!debuginfod.tried || debuginfod.client)
        return NULL;
    return debuginfod.library ? "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 does not start"
                              : "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is not installed";
}
