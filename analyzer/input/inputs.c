#include "analyzer/input/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/input/import/import.h"
#include "analyzer/store/database.h"
#include "common/memory.h"

enum input_type input_type_of(const char *path)
{
    /* Looking into a pipe would take its first bytes from the importer. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return INPUT_OTHER;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return INPUT_OTHER;
    char start[4096];
    ssize_t size = read(file, start, sizeof start);
    close(file);
    if (size <= 0)
        return INPUT_OTHER;
    if (database_is_sqlite(start, (size_t)size))
        return INPUT_DATABASE;
    return reel_is_log(start, (size_t)size) ? INPUT_LOG : INPUT_OTHER;
}

/* `seen` maps the ids of earlier logs to their paths. */
static bool add_log(const struct analysis *analysis, const char *path, struct store *store,
                    struct reel_table *seen, struct reel_error *error)
{
    struct reel_reader *reader = reel_reader_open(path, error);
    if (!reader)
        return false;
    uint64_t hash = reel_hash_word(reel_reader_summary(reader)->log_id);
    const char *twin = (const char *)reel_table_find(seen, hash);
    table_add(seen, hash, path);
    bool ok = twin ? reel_fail(error, EINVAL, "%s and %s are the same recording", twin, path)
                   : read_log(reader, path, &analysis->log, store, analysis->resolver, error);
    reel_reader_close(reader);
    return ok;
}

static bool add_input(const struct analysis *analysis, const char *path, struct store *store,
                      struct reel_table *seen, struct reel_error *error)
{
    enum input_type type = input_type_of(path);
    if (type == INPUT_LOG)
        return add_log(analysis, path, store, seen, error);
    if (type == INPUT_DATABASE)
        return reel_fail(error, EINVAL,
                         "%s is a database, not a log or a profile; top, query, export and report "
                         "read databases",
                         path);
    struct import_options options = {analysis->search, analysis->base, analysis->log.explanation};
    return import_file(path, &options, store, analysis->resolver, error) &&
           store_check(store, error);
}

bool analyze_inputs(const struct analysis *analysis, sqlite3 *database, const char *name,
                    struct reel_error *error)
{
    struct store *store = store_create(database, name, analysis->resolver);
    struct reel_table seen = {0};
    bool ok = store_check(store, error);
    for (size_t i = 0; ok && i < analysis->path_count; i++)
        ok = add_input(analysis, analysis->paths[i], store, &seen, error);
    ok = ok && store_finish(store, error);
    reel_table_deinit(&seen);
    store_destroy(store);
    return ok;
}
