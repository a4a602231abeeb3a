/* Answers a ready query by the steps of its recipe; see schema/clickhouse/digest.sql. */
#include "analyzer/store/clickhouse/answer.h"
#include "analyzer/store/clickhouse/ready_terms.h"
#include "analyzer/store/ready_query.h"
#include "common/text/strings.h"

enum {
    PART_SAMPLES = 4000000, /* a step in parts keeps up to 300 bytes of each on the server */
};

struct ready_run {
    struct ready_subject subject;
    struct clickhouse *database;
    struct digest *digest;
    struct recipe recipe;
    struct id_map *maps[ROW_MAX_COLUMNS]; /* for each column of this step; mostly NULL */
    row_buffer *sent;
};

static void find_maps(struct ready_run *run, const char *columns)
{
    char *copy = must_copy_text(columns), *rest = copy;
    for (size_t i = 0; i < ROW_MAX_COLUMNS; i++) {
        char *column = rest ? strsep(&rest, ",") : NULL;
        const char *name = column ? strtok_r(column, " ", &column) : "";
        run->maps[i] = has_prefix(name, "recording")  ? &run->database->recordings
                       : has_suffix(name, "stack_id") ? &run->database->stacks
                                                      : NULL;
    }
    free(copy);
}

/* What a digest's id exceeds the number in the map by. */
static int64_t offset_in(const struct ready_run *run, const struct id_map *map)
{
    return map == &run->database->recordings;
}

static void receive_rows(struct ready_run *run, const char *text)
{
    struct answer answer;
    answer_open(&answer, &run->database->client, (struct statement){.text = text});
    while (answer_next(&answer) && expect_whole(run->database, answer.count <= ROW_MAX_COLUMNS)) {
        struct sql_value values[ROW_MAX_COLUMNS];
        for (size_t i = 0; i < answer.count; i++) {
            values[i] = answer_value(&answer, i);
            if (run->maps[i])
                values[i] = sql_int(id_map_number(run->database, run->maps[i], values[i].integer) +
                                    offset_in(run, run->maps[i]));
        }
        digest_add_row(run->digest, values, answer.count);
    }
    answer_close(&answer);
}

static double samples_in(const struct recording *recording)
{
    double samples = 0;
    for (size_t i = 0; i < recording->kinds.count; i++)
        samples += recording->kinds.items[i].samples;
    return samples;
}

static void receive_in_parts(struct ready_run *run, const char *text)
{
    const struct summary *summary = &run->subject.profile->summary;
    size_t first = 0, count = summary->recordings.count;
    double samples = 0;
    for (size_t end = 1; end <= count; end++) {
        samples += samples_in(&summary->recordings.items[end - 1]);
        if (samples < PART_SAMPLES && end < count)
            continue;
        send_chosen_times(&run->subject, first, end - first);
        receive_rows(run, text);
        first = end;
        samples = 0;
    }
    send_chosen_times(&run->subject, 0, count);
}

static void receive(struct ready_run *run, const struct recipe_step *step)
{
    if (!recipe_step_is_due(&run->recipe, step))
        return;
    char *text = recipe_expand(&run->recipe, step->body);
    find_maps(run, step->columns);
    (step->is_in_parts ? receive_in_parts : receive_rows)(run, text);
    free(text);
}

static void send_row(void *argument, const struct sql_value *values, size_t count)
{
    struct ready_run *run = argument;
    for (size_t i = 0; i < count; i++) {
        const struct id_map *map = run->maps[i];
        if (values[i].type == SQL_TEXT)
            row_put_text(run->sent, values[i].bytes);
        else if (map)
            row_put_fixed(run->sent, map->ids.items[values[i].integer - offset_in(run, map)], 8);
        else
            row_put_fixed(run->sent, (uint64_t)values[i].integer, 8);
    }
}

static void send_table(struct ready_run *run, const struct recipe_step *step)
{
    struct interner *texts = &run->database->texts;
    run->sent = client_table(&run->database->client, intern_string(texts, step->name),
                             intern_string(texts, step->columns));
    char *text = recipe_expand(&run->recipe, step->body);
    find_maps(run, step->columns);
    digest_select(run->digest, text, send_row, run);
    free(text);
}

static const struct kind *find_kind(const struct ready_run *run)
{
    const struct profile *profile = run->subject.profile;
    for (size_t i = 0; i < run->recipe.steps.count; i++)
        for (enum builtin builtin = 0; builtin < BUILTIN_COUNT; builtin++)
            if (run->recipe.steps.items[i].action == STEP_KIND &&
                strcmp(run->recipe.steps.items[i].name, builtins[builtin].kind.name) == 0)
                return profile_builtin(profile, builtin);
    struct sql_value name = digest_parameter(run->digest, "kind");
    return name.type == SQL_TEXT ? profile_kind(profile, name.bytes, &(struct reel_error){0})
                                 : NULL;
}

static void fill_tables(struct ready_run *run)
{
    struct digest *digest = run->digest;
    bool sums_functions = digest_reads(digest, "function_total"); /* from the sums by stack */
    for (size_t i = 0; i < run->recipe.steps.count; i++) {
        const struct recipe_step *step = &run->recipe.steps.items[i];
        if (step->action == STEP_FILL && (digest_reads(digest, step->name) ||
                                          (sums_functions && strcmp(step->name, "total") == 0))) {
            digest_fill(digest, step->name, step->columns);
            receive(run, step);
        }
    }
}

static void take_steps(struct ready_run *run)
{
    for (size_t i = 0; !run->database->client.store.failed && i < run->recipe.steps.count; i++) {
        const struct recipe_step *step = &run->recipe.steps.items[i];
        if (step->action == STEP_RECEIVE) {
            digest_replace(run->digest, step->name, step->columns);
            receive(run, step);
        } else if (step->action == STEP_SEND) {
            send_table(run, step);
        }
    }
}

/* The stacks are fetched first, or the handler's warnings would fetch them as well. */
static struct digest *open_with_stacks(const struct profile *profile, const char *sql,
                                       const struct query_handler *handler)
{
    struct profile stacks = profile_borrow(profile);
    load_stacks_without_labels(&stacks);
    struct digest *digest = profile->store->failed ? NULL : digest_open(profile, sql, handler);
    if (digest && digest_reads(digest, "function"))
        digest_add_stacks(digest, &stacks);
    profile_give_back(&stacks);
    return digest;
}

void run_ready_query(const struct profile *profile, const char *sql, const struct filter *filter,
                     const struct query_handler *handler)
{
    struct digest *digest = open_with_stacks(profile, sql, handler);
    if (!digest)
        return;
    struct ready_run run = {{profile, filter, NULL, NULL},
                            clickhouse_of(profile->store),
                            digest,
                            .recipe.digest = digest};
    recipe_read(&run.recipe,
                sql_format(run.database, "schema/clickhouse/queries/%s", ready_query_file(sql)));
    recipe_read(&run.recipe, "schema/clickhouse/digest.sql");
    run.subject.kind = find_kind(&run);
    set_ready_terms(&run.subject, &run.recipe);
    fill_tables(&run);
    digest_apply(digest, filter, run.subject.lives);
    take_steps(&run);
    digest_close(digest);
    recipe_deinit(&run.recipe);
    free(run.subject.lives);
}
