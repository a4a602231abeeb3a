/* A stored view cannot be given a filter, and an old server has no WITH for tables. So the views
 * are written into the statement, some of them as schema/clickhouse/filtered.sql has them. */
#include "analyzer/store/clickhouse/filtered_views.h"

#include <errno.h>

#include "analyzer/embedded.h"
#include "analyzer/store/clickhouse/ready_terms.h"
#include "analyzer/store/sql_token.h"

struct inliner {
    struct clickhouse *database;
    struct recipe recipe;
    FILE *out;
};

/* The SELECT of views.sql, with its conditions for a filter; from malloc. NULL if there is none. */
static char *stored_view(struct inliner *inliner, const char *name)
{
    const char *heading = sql_format(inliner->database, "view if not exists %s as\n", name);
    const char *start = strstr(embedded_find("schema/clickhouse/views.sql")->text, heading);
    if (!start)
        return NULL;
    start += strlen(heading);
    char *select = must_format("%.*s", (int)strcspn(start, ";"), start);
    for (char *mark; (mark = strstr(select, "/*") ?: strstr(select, "*/"));)
        memset(mark, ' ', 2);
    return select;
}

static void put_statement(struct inliner *inliner, const char *sql, const char *within);

/* `within` is the view whose replacement this name is in; else "". */
static bool put_view(struct inliner *inliner, const char *name, const char *within)
{
    const char *term = sql_format(inliner->database, "view_%s", name);
    bool is_replaced = strcmp(name, within) != 0 && recipe_defines(&inliner->recipe, term);
    char *select = is_replaced ? must_format("{%s}", term) : stored_view(inliner, name);
    if (!select)
        return false;
    char *expanded = recipe_expand(&inliner->recipe, select);
    putc('(', inliner->out);
    put_statement(inliner, expanded, is_replaced ? name : "");
    putc(')', inliner->out);
    free(expanded);
    free(select);
    return true;
}

static bool begins_alias(struct sql_token token)
{
    static const char *const clauses[] = {
        "all",  "any",      "anti",  "array",  "asof",     "cross",     "except",
        "full", "global",   "group", "having", "inner",    "intersect", "join",
        "left", "limit",    "on",    "order",  "prewhere", "qualify",   "right",
        "semi", "settings", "union", "using",  "where",    "window"};
    for (size_t i = 0; i < REEL_COUNT_OF(clauses); i++)
        if (sql_token_is(token, clauses[i]))
            return false;
    return token.type == TOKEN_WORD || token.type == TOKEN_QUOTED;
}

/* Whether it is the address's database, in either kind of quotes or none, and a dot follows. */
static bool is_qualifier(const struct inliner *inliner, struct sql_token token)
{
    struct sql_token name = token;
    if (token.type == TOKEN_QUOTED && token.size >= 2)
        name = (struct sql_token){.text = token.text + 1, .size = token.size - 2};
    return sql_token_is(name, inliner->database->client.address.database) &&
           sql_token_is(sql_token_after(token), ".");
}

/* Writes the view that a table's name stands for, and returns the name's last token; or writes its
 * first token. */
static struct sql_token put_table(struct inliner *inliner, struct sql_token first,
                                  const char *within)
{
    struct sql_token last = first;
    if (is_qualifier(inliner, first))
        last = sql_token_after(sql_token_after(first));
    struct sql_token next = sql_token_after(last);
    bool is_name = (last.type == TOKEN_WORD || last.type == TOKEN_QUOTED) &&
                   !sql_token_is(next, ".") && !sql_token_is(next, "(");
    char *name = is_name ? sql_token_name(last) : NULL;
    if (!name || !put_view(inliner, name, within)) {
        fwrite(first.text, 1, first.size, inliner->out);
        last = first;
    } else if (!begins_alias(next)) {
        fprintf(inliner->out, " as %s", name);
    }
    free(name);
    return last;
}

static void put_statement(struct inliner *inliner, const char *sql, const char *within)
{
    bool is_table_due = false, follows_array = false;
    for (struct sql_token token = sql_first_token(sql); token.size; sql_next_token(&token)) {
        if (token.type != TOKEN_SPACE && (is_table_due || is_qualifier(inliner, token)))
            token = put_table(inliner, token, within);
        else
            fwrite(token.text, 1, token.size, inliner->out);
        if (token.type == TOKEN_SPACE)
            continue;
        is_table_due =
            sql_token_is(token, "from") || (sql_token_is(token, "join") && !follows_array);
        follows_array = sql_token_is(token, "array");
    }
}

static void send_levels(const struct profile *profile, const struct filter *filter)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    row_buffer *rows = client_table(&database->client, "chosen_level",
                                    "recording_id UInt64, sampling String, level String,"
                                    " live_from_ns Int64, live_to_ns Int64");
    for (size_t i = 0; i < profile->summary.recordings.count; i++) {
        const struct recording *recording = &profile->summary.recordings.items[i];
        for (size_t j = 0; j < recording->kinds.count; j++) {
            const struct kind *kind = &recording->kinds.items[j].kind;
            if (!is_level_of_blocks(kind))
                continue;
            struct window life =
                find_life(&(struct ready_subject){profile, filter, kind, NULL}, recording);
            row_put_fixed(rows, database->recordings.ids.items[recording->id - 1], 8);
            row_put_text(rows, sampling_names[kind->sampling]);
            row_put_text(rows, stored_kind_name(database, recording, kind));
            row_put_fixed(rows, (uint64_t)life.from_ns, 8);
            row_put_fixed(rows, (uint64_t)life.to_ns, 8);
        }
    }
}

char *filter_views(const struct profile *profile, const struct filter *filter, const char *sql)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    if (filter->managed_only || profile->charge == CHARGE_OWN)
        store_fail(profile->store, EINVAL,
                   "at a ClickHouse address, only ready queries take %s; in your own SQL, choose "
                   "rows of stack_frames by origin or module",
                   filter->managed_only ? "--frames managed" : "--charge own");
    if (profile->store->failed || (filter_is_empty(filter) && !profile->summary.is_partial))
        return NULL;
    struct text_stream text;
    struct inliner inliner = {database, .out = text_stream_open(&text)};
    struct recipe *recipe = &inliner.recipe;
    recipe_read(recipe, "schema/clickhouse/filtered.sql");
    recipe_read(recipe, "schema/clickhouse/digest.sql");
    recipe_set(recipe, "leaves_events_out", filter_is_empty(filter) ? NULL : "1");
    recipe_set(recipe, "cuts", "1");
    recipe_set(recipe, "is_in_phase_or_null",
               filter->phase ? sql_format(database, "ifNull(phase_or_null, '') = %s",
                                          sql_literal(database, filter->phase))
                             : "1");
    set_ready_terms(&(struct ready_subject){profile, filter, NULL, NULL}, recipe);
    put_statement(&inliner, sql, "");
    recipe_deinit(recipe);
    if (strstr(text_stream_close(&text), "chosen_level"))
        send_levels(profile, filter);
    return text.text;
}
