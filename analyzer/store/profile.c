#include "analyzer/store/profile.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "analyzer/store/kinds.h"
#include "analyzer/store/sql.h"
#include "common/memory.h"
#include "common/text/suggest.h"

#define KINDS_IN_ORDER                                                                             \
    "select kind_id, name, unit, max(period), total(samples) from kind"                            \
    " join recording_kind using (kind_id) group by kind_id order by " KIND_ORDER("name")

_Static_assert(sizeof(struct stack_frame) == 4 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the `frames` column holds these structures as they are");

const char *ending_name(enum reel_ending ending)
{
    static const char *const names[] = {"root", "depth", "unwind"};
    return ending < REEL_COUNT_OF(names) ? names[ending] : "unknown";
}

static void *keep(struct profile *profile, void *memory)
{
    array_push(&profile->allocations, memory);
    return memory;
}

static const char *keep_text(struct profile *profile, sqlite3_stmt *row, int column)
{
    return keep(profile, must_copy_text(row_text(row, column)));
}

/* Ids have no gaps, so that they can index arrays. */
static bool next_with_id(struct sql *sql, sqlite3_stmt *row, size_t id)
{
    if (!sql_next(sql, row))
        return false;
    return sql_expect(sql, row_int(row, 0) == (int64_t)id) || sql_next(sql, row);
}

static void load_kinds(struct profile *profile, struct sql *sql)
{
    for (sqlite3_stmt *row = sql_query(sql, KINDS_IN_ORDER); sql_next(sql, row);) {
        struct profile_kind kind = {(uint32_t)row_int(row, 0), keep_text(profile, row, 1),
                                    keep_text(profile, row, 2), row_int(row, 3), row_int(row, 4)};
        array_push(&profile->kinds, kind);
    }
}

static void load_names(struct profile *profile, struct sql *sql)
{
    sqlite3_stmt *row =
        sql_query(sql, "select module_id, name, path, build_id, is_main from module order by 1");
    while (next_with_id(sql, row, profile->modules.count)) {
        struct profile_module module = {keep_text(profile, row, 1), keep_text(profile, row, 2),
                                        keep_text(profile, row, 3), row_int(row, 4)};
        array_push(&profile->modules, module);
    }
    row = sql_query(sql, "select function_id, name from function order by 1");
    while (next_with_id(sql, row, profile->functions.count))
        array_push(&profile->functions, keep_text(profile, row, 1));
}

static void load_locations(struct profile *profile, struct sql *sql)
{
    sqlite3_stmt *row = sql_query(
        sql, "select location_id, function_id, line, file, module_id from location order by 1");
    while (next_with_id(sql, row, profile->locations.count)) {
        struct profile_location location = {(uint32_t)row_int(row, 1), (uint32_t)row_int(row, 2),
                                            keep_text(profile, row, 3), NULL};
        sql_expect(sql, location.function < profile->functions.count);
        if (!row_is_null(row, 4) &&
            sql_expect(sql, (uint64_t)row_int(row, 4) < profile->modules.count))
            location.module = &profile->modules.items[row_int(row, 4)];
        array_push(&profile->locations, location);
    }
}

static void load_stacks(struct profile *profile, struct sql *sql)
{
    array_push(&profile->stacks, (struct profile_stack){0});
    sqlite3_stmt *row = sql_query(sql, "select stack_id, ending, frames from stack order by 1");
    while (next_with_id(sql, row, profile->stacks.count)) {
        struct profile_stack stack = {0};
        while (stack.ending < REEL_ENDING_UNKNOWN &&
               strcmp(row_text(row, 1), ending_name(stack.ending)) != 0)
            stack.ending++;
        const void *frames = sqlite3_column_blob(row, 2);
        size_t size = (size_t)sqlite3_column_bytes(row, 2);
        must(frames || size == 0);
        stack.frames = keep(profile, must_copy(frames, size));
        stack.depth = (uint32_t)(size / sizeof *stack.frames);
        bool all_known = true;
        for (uint32_t i = 0; i < stack.depth; i++)
            all_known &= stack.frames[i].location < profile->locations.count;
        sql_expect(sql, all_known);
        array_push(&profile->stacks, stack);
    }
}

static void load_labels(struct profile *profile, struct sql *sql)
{
    REEL_ARRAY(struct reel_label) labels = {0};
    array_reserve(&labels, 1);
    array_push(&profile->label_sets, (struct label_set){0});
    sqlite3_stmt *row = sql_query(sql, "select label_set_id, key, value from label order by 1, 2");
    while (sql_next(sql, row)) {
        uint64_t id = (uint64_t)row_int(row, 0);
        if (id == profile->label_sets.count)
            array_push(&profile->label_sets, (struct label_set){0});
        if (!sql_expect(sql, id == profile->label_sets.count - 1))
            continue;
        struct reel_label label = {keep_text(profile, row, 1), keep_text(profile, row, 2)};
        array_push(&labels, label);
        profile->label_sets.items[id].count++;
    }
    const struct reel_label *next = keep(profile, labels.items);
    for (size_t id = 0; id < profile->label_sets.count; id++) {
        profile->label_sets.items[id].labels = next;
        next += profile->label_sets.items[id].count;
    }
}

struct profile *profile_load(sqlite3 *database, const char *path, struct reel_error *error)
{
    struct profile *profile = must_alloc(1, sizeof *profile);
    profile->database = database;
    profile->path = keep(profile, must_copy_text(path));
    struct sql sql = {.database = database, .name = path};
    load_kinds(profile, &sql);
    load_names(profile, &sql);
    load_locations(profile, &sql);
    load_stacks(profile, &sql);
    load_labels(profile, &sql);
    if (sql_end(&sql, error))
        return profile;
    profile_close(profile);
    return NULL;
}

void profile_close(struct profile *profile)
{
    if (!profile)
        return;
    sqlite3_close(profile->database);
    for (size_t i = 0; i < profile->allocations.count; i++)
        free(profile->allocations.items[i]);
    free(profile->allocations.items);
    free(profile->kinds.items);
    free(profile->modules.items);
    free(profile->functions.items);
    free(profile->locations.items);
    free(profile->stacks.items);
    free(profile->label_sets.items);
    free(profile);
}

static void explain_missing_kind(const struct profile *profile, const char *name,
                                 struct reel_error *error)
{
    struct suggestion suggestion = {.typed = name};
    char all[512] = "";
    for (size_t i = 0; i < profile->kinds.count; i++) {
        const char *known = profile->kinds.items[i].name;
        snprintf(all + strlen(all), sizeof all - strlen(all), "%s%s", i ? ", " : "", known);
        suggestion_consider(&suggestion, known);
    }
    bool wants_heap = strcmp(name, "heap") == 0 && strstr(all, "inuse");
    reel_error_set(error, ENOENT, "%s has no kind '%s' (it has %s)%s", profile->path, name, all,
                   wants_heap ? "; did you mean 'alloc' or 'inuse'?"
                              : suggestion_text(&suggestion));
}

const struct profile_kind *profile_kind(const struct profile *profile, const char *name,
                                        struct reel_error *error)
{
    if (profile->kinds.count == 0) {
        reel_error_set(error, ENOENT, "%s has no events of any kind", profile->path);
        return NULL;
    }
    for (size_t i = 0; i < profile->kinds.count; i++) {
        const struct profile_kind *kind = &profile->kinds.items[i];
        if (name ? strcmp(kind->name, name) == 0 : kind->samples > 0)
            return kind;
    }
    if (!name)
        return &profile->kinds.items[0];
    explain_missing_kind(profile, name, error);
    return NULL;
}

char *database_kind(sqlite3 *database, const char *path, const char *name, struct reel_error *error)
{
    struct profile *profile = must_alloc(1, sizeof *profile);
    profile->path = path;
    struct sql sql = {.database = database, .name = path};
    load_kinds(profile, &sql);
    const struct profile_kind *kind =
        sql_end(&sql, error) ? profile_kind(profile, name, error) : NULL;
    char *found = kind ? must_copy_text(kind->name) : NULL;
    profile_close(profile);
    return found;
}
