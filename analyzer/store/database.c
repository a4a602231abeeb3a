#include "analyzer/store/database.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "analyzer/store/descriptor_vfs.h"
#include "analyzer/store/sql.h"
#include "common/memory.h"

bool database_is_sqlite(const void *start, size_t size)
{
    static const char magic[] = "SQLite format 3";
    return size >= sizeof magic && memcmp(start, magic, sizeof magic) == 0;
}

void database_explain(sqlite3 *database, const char *name, struct reel_error *error)
{
    int status = sqlite3_errcode(database) & 0xff;
    if (status == SQLITE_NOMEM)
        out_of_memory();
    bool is_system = status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
    int code = is_system ? sqlite3_system_errno(database) : status == SQLITE_FULL ? ENOSPC : 0;
    if (descriptor_vfs_errno())
        code = descriptor_vfs_errno();
    const char *cause = code ? strerror(code) : sqlite3_errmsg(database);
    if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
        reel_error_set(error, EINVAL, "%s is damaged or cut short: %s", name, cause);
    else
        reel_error_set(error, code ? code : EINVAL, "cannot %s %s: %s",
                       sqlite3_db_readonly(database, "main") ? "read" : "write", name, cause);
}

static sqlite3 *connect(const char *path, int flags, const char *vfs, const char *name,
                        struct reel_error *error)
{
    /* Counting allocations takes a lock for each. Once SQLite is running, this does nothing. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3 *database;
    if (sqlite3_open_v2(path, &database, flags | SQLITE_OPEN_NOMUTEX, vfs) == SQLITE_OK)
        return database;
    must(database);
    database_explain(database, name, error);
    sqlite3_close(database);
    return NULL;
}

sqlite3 *database_open(const char *path, struct reel_error *error)
{
    /* Without a directory, SQLite would take "file:x" for a URI. */
    char *plain_path = must_format("%s%s", path[0] == '/' ? "" : "./", path);
    struct sql sql = {.database = connect(plain_path, SQLITE_OPEN_READONLY, NULL, path, error),
                      .name = path};
    free(plain_path);
    if (!sql.database)
        return NULL;
    sqlite3_db_config(sql.database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(sql.database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    if (sql_number(&sql, "pragma application_id") != DATABASE_APPLICATION_ID)
        sql_fail(&sql, EINVAL, "%s is an SQLite database, but not one that Stackreel made", path);
    int64_t version = sql_number(&sql, "pragma user_version");
    if (version > DATABASE_VERSION)
        sql_fail(&sql, ENOTSUP,
                 "%s has schema version %d, newer than this release reads (%d): upgrade Stackreel, "
                 "or analyze the log again",
                 path, (int)version, DATABASE_VERSION);
    sql_expect(&sql, version >= 1);
    sql_script(&sql, "pragma cache_size = -65536");
    if (sql_end(&sql, error))
        return sql.database;
    sqlite3_close(sql.database);
    return NULL;
}

sqlite3 *database_create(int file, const char *name, struct reel_error *error)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    if (file < 0)
        return connect("", flags, NULL, name, error);
    char number[16];
    snprintf(number, sizeof number, "%d", file);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    return connect(number, flags, descriptor_vfs(), name, error);
}
