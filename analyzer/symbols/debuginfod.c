/* The client library is loaded on first use: it brings curl and some thirty more libraries, which
 * would slow the start of every command.
 *
 * It takes its settings from the environment, and gives one result for all servers, so they are
 * named to it one at a time. In that result an error 500 is the same as a file that the server does
 * not have, so its verbose log is read too. */
#include "analyzer/symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/text/strings.h"

#define URLS "DEBUGINFOD_URLS"
#define TIMEOUT "DEBUGINFOD_TIMEOUT"
#define MAX_TIME "DEBUGINFOD_MAXTIME"

typedef void *begin_function(void);
typedef int find_function(void *client, const unsigned char *id, int id_size, char **path);
typedef void set_log_function(void *client, int descriptor);

struct server {
    char *url;
    char *setting; /* the URL, after the "ima:" word that holds for it */
    bool has_answered, has_failed;
};

struct reply {
    int result;     /* an errno value, or 0 */
    char *path;     /* of the file, if it was found */
    bool was_asked; /* else the cache has answered */
    bool download_began;
    char error[256]; /* curl's words, or "" */
};

static struct {
    bool tried;
    void *library;
    void *client; /* kept to the end, so that its connections are reused */
    int log;
    char *cache; /* its folder, once the log has named it */
    REEL_ARRAY(struct server) servers;
    REEL_ARRAY(char *) problems;
    bool has_own_max_time, met_large_file;
} debuginfod;

static bool is_wanted(void)
{
    const char *urls = getenv(URLS);
    return urls && urls[strspn(urls, " ")];
}

/* The library's own defaults are three tries of 90 seconds. */
void debuginfod_configure(void)
{
    if (!is_wanted())
        return;
    must(setenv("DEBUGINFOD_RETRY_LIMIT", "0", false) == 0);
    must(setenv(TIMEOUT, "30", false) == 0);
    must(setenv(MAX_TIME, "0", false) == 0);
}

static void list_servers(void)
{
    char *urls = must_copy_text(getenv(URLS) ?: ""), *rest = urls;
    const char *policy = "";
    for (char *word; (word = strtok_r(rest, " ", &rest));) {
        bool is_new = true;
        for (size_t i = 0; i < debuginfod.servers.count; i++)
            is_new &= strcmp(debuginfod.servers.items[i].url, word) != 0;
        if (has_prefix(word, "ima:"))
            policy = word;
        else if (is_new)
            array_push(&debuginfod.servers,
                       (struct server){.url = must_copy_text(word),
                                       .setting = must_format("%s %s", policy, word)});
    }
    free(urls);
}

static void start_client(void)
{
    debuginfod.tried = true;
    void *library = debuginfod.library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    begin_function *begin = library ? dlsym(library, "debuginfod_begin") : NULL;
    set_log_function *set_log = library ? dlsym(library, "debuginfod_set_verbose_fd") : NULL;
    debuginfod.log = memfd_create("debuginfod", MFD_CLOEXEC);
    if (!begin || !set_log || debuginfod.log < 0 || !(debuginfod.client = begin())) {
        array_push(&debuginfod.problems,
                   must_format(URLS " is set, but libdebuginfod.so.1 %s",
                               library ? "does not start" : "is not installed"));
        return;
    }
    set_log(debuginfod.client, debuginfod.log);
    debuginfod.has_own_max_time = strtol(getenv(MAX_TIME) ?: "", NULL, 10) > 0;
    list_servers();
}

/* "url 0 ADDRESS" starts a request, and "url 0 ERROR" ends one that brought no file. */
static void read_log_line(const char *line, struct reply *reply)
{
    static const char cache[] = "checking cache dir ", url[] = "url 0 ";
    if (has_prefix(line, cache) && !debuginfod.cache)
        debuginfod.cache = must_copy_text(line + strlen(cache));
    if (has_prefix(line, url) && reply->was_asked)
        snprintf(reply->error, sizeof reply->error, "%s", line + strlen(url));
    reply->was_asked |= has_prefix(line, url);
    reply->download_began |= has_prefix(line, "committed to url");
}

static void read_log(struct reply *reply)
{
    off_t size = lseek(debuginfod.log, 0, SEEK_CUR);
    if (size <= 0)
        return;
    char *text = must_alloc((size_t)size + 1, 1), *rest = text;
    if (pread(debuginfod.log, text, (size_t)size, 0) > 0 && getenv("DEBUGINFOD_VERBOSE"))
        fputs(text, stderr);
    lseek(debuginfod.log, 0, SEEK_SET);
    for (char *line; (line = strtok_r(rest, "\n", &rest));)
        read_log_line(line, reply);
    free(text);
}

/* The library's timeout does not cover connecting, which takes minutes if a firewall drops the
 * packets. So until a server has answered, the limit on a whole transfer is set as well. */
static struct reply query(struct server *server, enum debuginfod_item item,
                          const struct build_id *id)
{
    must(setenv(URLS, server->setting, true) == 0);
    if (!debuginfod.has_own_max_time)
        must(setenv(MAX_TIME, server->has_answered ? "0" : getenv(TIMEOUT) ?: "0", true) == 0);
    const char *name =
        item == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable" : "debuginfod_find_debuginfo";
    find_function *find = dlsym(debuginfod.library, name);
    struct reply reply = {0};
    int descriptor =
        find ? find(debuginfod.client, id->bytes, (int)id->size, &reply.path) : -ENOSYS;
    if (descriptor >= 0)
        close(descriptor);
    else
        reply.result = -descriptor;
    read_log(&reply);
    return reply;
}

/* A password in the address is left out. */
static void give_up_on(struct server *server, const struct reply *reply)
{
    const char *url = server->url, *scheme_end = strstr(url, "://");
    const char *authority = scheme_end ? scheme_end + strlen("://") : url;
    const char *user_end = memrchr(authority, '@', strcspn(authority, "/"));
    const char *cause = *reply->error ? reply->error : strerror(reply->result);
    if (reply->result == ETIME)
        cause = "it timed out (" TIMEOUT " is how many seconds to wait)";
    server->has_failed = true;
    array_push(&debuginfod.problems,
               must_format("debuginfod server %.*s%s failed, and was not asked again: %s",
                           (int)(authority - url), url, user_end ? user_end + 1 : authority,
                           cause));
}

/* A file:// address has no status. */
static bool is_absence(const struct reply *reply)
{
    return reply->result == ENOENT && (!*reply->error || strstr(reply->error, "error: 404") ||
                                       strstr(reply->error, "open file"));
}

static struct reply ask(struct server *server, enum debuginfod_item item, const struct build_id *id)
{
    struct reply reply = query(server, item, id);
    if (reply.result == ETIME && reply.download_began && !*reply.error && !server->has_answered &&
        !debuginfod.has_own_max_time) {
        server->has_answered = true; /* it is only a long download */
        reply = query(server, item, id);
    }
    if (reply.result == EFBIG) {
        if (!debuginfod.met_large_file)
            array_push(&debuginfod.problems,
                       must_copy_text("files beyond DEBUGINFOD_MAXSIZE were not fetched"));
        debuginfod.met_large_file = true;
    } else if (reply.result && !is_absence(&reply)) {
        give_up_on(server, &reply);
    }
    server->has_answered |= reply.was_asked;
    return reply;
}

/* The size of the cache's file, or -1. `path` is from malloc. */
static off_t look_in_cache(enum debuginfod_item item, const struct build_id *id, char **path)
{
    char *hex = hex_text(id->bytes, id->size);
    *path = must_format("%s/%s/%s", debuginfod.cache ?: "", hex,
                        item == DEBUGINFOD_EXECUTABLE ? "executable" : "debuginfo");
    free(hex);
    struct stat status;
    return debuginfod.cache && stat(*path, &status) == 0 ? status.st_size : -1;
}

/* An empty file is the library's note that no server has the item, and for ten minutes it asks
 * none. */
static void forget_absence(enum debuginfod_item item, const struct build_id *id)
{
    char *path;
    if (look_in_cache(item, id, &path) == 0)
        unlink(path);
    free(path);
}

char *debuginfod_fetch(enum debuginfod_item item, const struct build_id *id)
{
    if (!id->size || build_id_is_go(id) || !is_wanted())
        return NULL;
    if (!debuginfod.tried)
        start_client();
    for (size_t i = 0; i < debuginfod.servers.count; i++) {
        struct server *server = &debuginfod.servers.items[i];
        if (server->has_failed)
            continue;
        struct reply reply = ask(server, item, id);
        if (!reply.result)
            return reply.path;
        bool all_have_denied = i + 1 == debuginfod.servers.count && !debuginfod.problems.count;
        if (reply.was_asked && !all_have_denied)
            forget_absence(item, id);
    }
    char *path; /* with no server left, what was fetched earlier is still used */
    if (look_in_cache(item, id, &path) > 0)
        return path;
    free(path);
    return NULL;
}

const char *debuginfod_problem(size_t index)
{
    return index < debuginfod.problems.count ? debuginfod.problems.items[index] : NULL;
}
