#include "analyzer/store/clickhouse/conditions.h"

#include "analyzer/profile/thread_choice.h"
#include "analyzer/store/clickhouse/quote.h"

struct thread_sender {
    struct thread_choice choice;
    row_buffer *rows;
};

static bool send_thread(void *argument, const char *name)
{
    struct thread_sender *sender = argument;
    if (thread_choice_accepts(&sender->choice, name))
        row_put_text(sender->rows, name);
    return true;
}

static void put_threads(FILE *sql, const struct profile *profile, const struct filter *filter)
{
    struct client *client = &clickhouse_of(profile->store)->client;
    struct thread_sender sender = {.rows = client_table(client, "chosen_thread", "thread String")};
    thread_choice_init(&sender.choice, profile, filter);
    clickhouse_list_names(profile, NAMES_OF_THREADS, send_thread, &sender);
    thread_choice_deinit(&sender.choice);
    fputs(" and process_id != 0 and thread in (select thread from chosen_thread)", sql);
}

const char *context_condition(const struct profile *profile, const struct filter *filter)
{
    struct text_stream text;
    FILE *sql = text_stream_open(&text);
    fputs("1", sql);
    for (size_t i = 0; i < filter->pids.count; i++)
        fprintf(sql, "%s%d%s", i ? ", " : " and pid in (", filter->pids.items[i],
                i + 1 == filter->pids.count ? ")" : "");
    if (filter->threads.count)
        put_threads(sql, profile, filter);
    for (size_t i = 0; i < filter->labels.count; i++) {
        fputs(" and has(" LABEL_TEXTS ", ", sql);
        put_literal(sql, filter->labels.items[i]);
        putc(')', sql);
    }
    if (filter->state)
        fprintf(sql, " and state = '%s'", thread_state_names[filter->state]);
    if (filter->idle == IDLE_WITHOUT || filter->idle == IDLE_ONLY)
        fprintf(sql, " and idle = %d", filter->idle == IDLE_ONLY);
    return intern_and_free(&clickhouse_of(profile->store)->texts, text_stream_close(&text));
}

const char *kind_condition(struct clickhouse *database, const struct kind *kind)
{
    const char *name = kind_yields(kind) ? builtin_of(kind)->kind.name : kind->name;
    return sql_format(
        database, "sampling = '%s' and kind in (%s%s)", sampling_names[kind->sampling],
        sql_literal(database, name),
        kind_yields(kind) ? sql_format(database, ", '" RENAMED_KIND_PREFIX "%s'", name) : "");
}

const char *touch_condition(struct clickhouse *database, struct window window)
{
    return sql_format(database, "last_ns >= %s and first_ns <= %s",
                      sql_integer(database, window.from_ns), sql_integer(database, window.to_ns));
}
