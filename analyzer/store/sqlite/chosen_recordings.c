/* Hides the recordings that a profile has not chosen, for one connection. */
#include "analyzer/store/sqlite/shadows.h"
#include "common/memory.h"

#define MARK "CHOSEN"
#define CONDITION "+recording_id in chosen_recording"

void hide_other_recordings(const struct profile *profile)
{
    static const char *const relations[] = {
        "recordings",    "recording_tags", "phases", "processes", "process_titles",
        "process_stats", "coverage",       "losses", "spans",     "loop_stalls"};
    struct sql *sql = &database_of(profile->store)->sql;
    struct id_set ids = {0};
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        id_set_add(&ids, profile->summary.recordings.items[i].id);
    create_id_table(sql, "chosen_recording", "recording_id", &ids);
    id_set_deinit(&ids);
    for (size_t i = 0; i < REEL_COUNT_OF(relations); i++) {
        set_aside_as(sql, "all", relations[i]);
        run_formatted(sql, "create temp view %s as select * from all_%s where " CONDITION,
                      relations[i], relations[i]);
    }
    sql_script(sql, "create temp view kinds as select k.name as kind, k.unit, max(period) as period"
                    " from main.kind k join main.recording_kind using (kind_id)"
                    " where " CONDITION " group by kind_id");
}

sqlite3_stmt *query_chosen_with(const struct profile *profile, const char *text,
                                const struct sql_value *values, size_t count)
{
    const char *mark = strstr(text, MARK);
    char *whole =
        mark ? must_format("%.*s%s%s", (int)(mark - text), text,
                           profile->summary.is_partial ? CONDITION : "1", mark + strlen(MARK))
             : NULL;
    sqlite3_stmt *row =
        sql_query_with(&database_of(profile->store)->sql, whole ?: text, values, count);
    free(whole);
    return row;
}
