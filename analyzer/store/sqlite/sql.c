#include "analyzer/store/sqlite/sql.h"

#include <errno.h>
#include <string.h>

#include "analyzer/store/sqlite/descriptor_vfs.h"
#include "common/memory.h"

enum {
    BATCH_ROWS = 64
};

void sql_explain(struct sql *sql)
{
    sqlite3 *database = sql->database;
    const char *name = sql->store.name;
    int status = sqlite3_errcode(database) & 0xff;
    if (status == SQLITE_NOMEM)
        out_of_memory();
    bool is_system = status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
    int code = is_system ? sqlite3_system_errno(database) : status == SQLITE_FULL ? ENOSPC : 0;
    if (descriptor_vfs_errno())
        code = descriptor_vfs_errno();
    const char *cause = code ? strerror(code) : sqlite3_errmsg(database);
    if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
        store_fail(&sql->store, EINVAL, "%s is damaged or cut short: %s", name, cause);
    else
        store_fail(&sql->store, code ? code : EINVAL, "cannot %s %s: %s",
                   sqlite3_db_readonly(database, "main") ? "read" : "write", name, cause);
}

static bool succeeded(struct sql *sql, int status)
{
    if (status == SQLITE_OK || status == SQLITE_DONE)
        return true;
    sql_explain(sql);
    return false;
}

void sql_close(struct sql *sql)
{
    REEL_TABLE_FOR_EACH (sqlite3_stmt, statement, &sql->cache)
        sqlite3_finalize(statement);
    reel_table_deinit(&sql->cache);
    sqlite3_close(sql->database);
}

bool sql_expect(struct sql *sql, bool holds)
{
    if (!holds)
        store_fail(&sql->store, EINVAL, "%s is damaged: its tables do not fit together",
                   sql->store.name);
    return holds;
}

void sql_script(struct sql *sql, const char *statements)
{
    if (!sql->store.failed)
        succeeded(sql, sqlite3_exec(sql->database, statements, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct sql *sql, const char *text)
{
    sqlite3_stmt *statement = NULL;
    if (!sql->store.failed)
        succeeded(sql, sqlite3_prepare_v2(sql->database, text, -1, &statement, NULL));
    return statement;
}

static int bind_value(sqlite3_stmt *statement, size_t index, const struct sql_value *value)
{
    int parameter = (int)index + 1;
    switch (value->type) {
    case SQL_INTEGER:
        return sqlite3_bind_int64(statement, parameter, value->integer);
    case SQL_REAL:
        return sqlite3_bind_double(statement, parameter, value->real);
    case SQL_TEXT:
        return sqlite3_bind_text(statement, parameter, value->bytes, -1, SQLITE_STATIC);
    case SQL_BLOB:
        return sqlite3_bind_blob(statement, parameter, value->size ? value->bytes : "", value->size,
                                 SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, parameter);
    }
}

void sql_bind(struct sql *sql, sqlite3_stmt *statement, const struct sql_value *values,
              size_t count)
{
    for (size_t i = 0; i < count && !sql->store.failed; i++)
        succeeded(sql, bind_value(statement, i, &values[i]));
}

static void execute(struct sql *sql, sqlite3_stmt *statement)
{
    if (!sql->store.failed)
        succeeded(sql, sqlite3_step(statement));
    sqlite3_reset(statement);
}

void sql_run_with(struct sql *sql, const char *text, const struct sql_value *values, size_t count)
{
    uint64_t hash = reel_hash_word((uintptr_t)text);
    sqlite3_stmt *statement = (sqlite3_stmt *)reel_table_find(&sql->cache, hash);
    if (!statement && (statement = prepare(sql, text)))
        table_add(&sql->cache, hash, statement);
    sql_bind(sql, statement, values, count);
    execute(sql, statement);
}

sqlite3_stmt *sql_query_with(struct sql *sql, const char *text, const struct sql_value *values,
                             size_t count)
{
    sqlite3_stmt *statement = prepare(sql, text);
    sql_bind(sql, statement, values, count);
    return statement;
}

bool sql_next(struct sql *sql, sqlite3_stmt *row)
{
    int status = sql->store.failed ? SQLITE_DONE : sqlite3_step(row);
    if (status == SQLITE_ROW)
        return true;
    succeeded(sql, status);
    sqlite3_finalize(row);
    return false;
}

int64_t sql_first_number(struct sql *sql, sqlite3_stmt *row)
{
    if (!sql_next(sql, row))
        return 0;
    int64_t number = row_int(row, 0);
    sqlite3_finalize(row);
    return number;
}

const char *row_text(sqlite3_stmt *row, int column)
{
    bool is_null = row_is_null(row, column);
    const char *text = is_null ? "" : (const char *)sqlite3_column_text(row, column);
    must(text);
    return text;
}

/* "or fail" spares SQLite the journal that would undo a statement of many rows. */
static sqlite3_stmt *prepare_insert(struct sql *sql, const char *table, size_t columns, size_t rows)
{
    char *list = must_alloc(rows, 2 * columns + 3), *end = list;
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column <= columns; column++)
            end = stpcpy(end, column == columns ? ")" : column ? ",?" : row ? ",(?" : "(?");
    char *text = must_format("insert or fail into %s values %s", table, list);
    sqlite3_stmt *statement = prepare(sql, text);
    free(text);
    free(list);
    return statement;
}

void sql_batch_begin(struct sql_batch *batch, struct sql *sql, const char *table, size_t columns)
{
    *batch = (struct sql_batch){
        .sql = sql,
        .columns = columns,
        .values = must_alloc(BATCH_ROWS * columns, sizeof *batch->values),
        .bound = must_alloc(BATCH_ROWS * columns, sizeof *batch->bound),
        .one = prepare_insert(sql, table, columns, 1),
        .many = prepare_insert(sql, table, columns, BATCH_ROWS),
    };
}

void sql_batch_add_row(struct sql_batch *batch, const struct sql_value *values)
{
    memcpy(batch->values + batch->used, values, batch->columns * sizeof *values);
    batch->used += batch->columns;
    if (batch->used < BATCH_ROWS * batch->columns)
        return;
    for (size_t i = 0; i < batch->used && !batch->sql->store.failed; i++) {
        struct sql_value *value = &batch->values[i], *bound = &batch->bound[i];
        if (value->type != bound->type || value->integer != bound->integer) {
            bind_value(batch->many, i, value);
            *bound = *value;
        }
    }
    execute(batch->sql, batch->many);
    batch->used = 0;
}

void sql_batch_flush(struct sql_batch *batch)
{
    for (size_t at = 0; at < batch->used; at += batch->columns) {
        sql_bind(batch->sql, batch->one, batch->values + at, batch->columns);
        execute(batch->sql, batch->one);
    }
    batch->used = 0;
}

void sql_batch_end(struct sql_batch *batch)
{
    sql_batch_flush(batch);
    sqlite3_finalize(batch->one);
    sqlite3_finalize(batch->many);
    free(batch->values);
    free(batch->bound);
}

static void add_id(void *batch, int64_t id)
{
    sql_batch_add(batch, sql_int(id));
}

void create_id_table(struct sql *sql, const char *table, const char *column,
                     const struct id_set *ids)
{
    char *script =
        must_format("drop table if exists temp.%s; create temp table %s (%s integer primary key)",
                    table, table, column);
    sql_script(sql, script);
    free(script);
    struct sql_batch batch;
    sql_batch_begin(&batch, sql, table, 1);
    id_set_visit(ids, add_id, &batch);
    sql_batch_end(&batch);
}
