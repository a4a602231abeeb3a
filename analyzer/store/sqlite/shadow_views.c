/* Moves and copies views, so that temporary ones can take their names. */
#include "analyzer/store/sqlite/shadows.h"
#include "common/memory.h"

void run_formatted(struct sql *sql, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *script = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    must(script);
    sql_script(sql, script);
    sqlite3_free(script);
}

/* What follows a view's name in its definition, from malloc; NULL if the catalog has none. */
static char *view_body(struct sql *sql, const char *query, const char *name)
{
    char *body = NULL;
    for (sqlite3_stmt *row = sql_query(sql, query, sql_text(name)); sql_next(sql, row);) {
        const char *found = strstr(row_text(row, 0), name);
        if (found && !body)
            body = must_copy_text(found + strlen(name));
    }
    return body;
}

#define VIEW_IN(catalog) "select sql from " catalog " where type = 'view' and name = ?"

void set_aside_as(struct sql *sql, const char *prefix, const char *name)
{
    char *stand_in = view_body(sql, VIEW_IN("sqlite_temp_master"), name);
    if (stand_in)
        run_formatted(sql, "drop view temp.%s; create temp view %s_%s %s", name, prefix, name,
                      stand_in);
    else
        run_formatted(sql, "create temp view %s_%s as select * from main.%s", prefix, name, name);
    free(stand_in);
}

void set_aside(struct sql *sql, const char *name)
{
    set_aside_as(sql, "stored", name);
}

/* A stand-in of lacking.sql ends in "from main.NAME", and is put on top of the copy. */
void copy_view(struct sql *sql, const char *name)
{
    char *stored = view_body(sql, VIEW_IN("main.sqlite_master"), name);
    char *stand_in = view_body(sql, VIEW_IN("sqlite_temp_master"), name);
    char *source = stand_in ? strstr(stand_in, "main.") : NULL;
    if (source)
        *source = '\0';
    if (stored && source)
        run_formatted(sql,
                      "drop view temp.%s; create temp view copied_%s %s;"
                      "create temp view %s %s copied_%s",
                      name, name, stored, name, stand_in, name);
    else if (stored)
        run_formatted(sql, "create temp view %s %s", name, stored);
    free(stand_in);
    free(stored);
}
