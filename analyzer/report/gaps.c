#include "analyzer/report/gaps.h"

#include <math.h>
#include <string.h>

#include "analyzer/store/selection.h"
#include "common/memory.h"
#include "common/text/quantity.h"

void gaps_write_one(const char *prefix, const char *subject, const char *extent,
                    const char *meaning, struct json *json)
{
    char *whole_subject = must_format("%s%s", prefix, subject);
    json_open(json, NULL, '{');
    json_text(json, "subject", whole_subject);
    json_text(json, "extent", extent);
    json_text(json, "meaning", meaning);
    json_close(json, '}');
    free(whole_subject);
}

static void write_wrap(const char *prefix, struct json *json, struct sql *sql)
{
    int64_t complete_from_ns = sql_number(sql, "select max(complete_from_ns) from recordings");
    if (complete_from_ns <= 0)
        return;
    char *extent = must_format("complete only from %s", time_text(complete_from_ns));
    gaps_write_one(prefix, "The log wrapped", extent,
                   "Earlier events were overwritten. Record with a larger --size to keep them.",
                   json);
    free(extent);
}

static void write_losses(const char *prefix, struct json *json, struct sql *sql)
{
    sqlite3_stmt *row =
        sql_query(sql, "select reason, total(count), max(meaning), reason glob '*_ns'"
                       " from losses group by reason order by 2 desc, 1");
    while (sql_next(sql, row)) {
        struct quantity extent =
            quantity_of(row_real(row, 1), row_int(row, 3) ? "nanoseconds" : NULL);
        gaps_write_one(prefix, row_text(row, 0), extent.text, row_text(row, 2), json);
    }
}

struct module_share {
    const struct profile_module *module;
    double share;
    size_t last_row; /* plus one */
};

static int largest_first(const void *left, const void *right)
{
    const struct module_share *a = left, *b = right;
    return a->share != b->share ? (a->share < b->share ? 1 : -1) : (a->module > b->module ? 1 : -1);
}

/* For each module, the share of the tally whose stacks pass through it. */
static struct module_share *weigh_modules(const struct profile *profile, const struct tally *tally)
{
    struct module_share *shares = must_alloc(profile->modules.count, sizeof *shares);
    double whole = 0;
    for (size_t row = 0; row < tally->rows.count; row++) {
        const struct tally_row *samples = &tally->rows.items[row];
        const struct profile_stack *stack = &profile->stacks.items[samples->key.stack];
        double weight = fabs((double)samples->amount.value);
        whole += weight;
        for (uint32_t i = 0; i < stack->depth; i++) {
            const struct profile_module *module =
                profile->locations.items[stack->frames[i].location].module;
            if (!module)
                continue;
            struct module_share *entry = &shares[module - profile->modules.items];
            if (entry->last_row != row + 1) {
                entry->last_row = row + 1;
                entry->share += weight;
            }
        }
    }
    for (size_t i = 0; i < profile->modules.count; i++) {
        shares[i].module = &profile->modules.items[i];
        shares[i].share /= fmax(whole, 1);
    }
    qsort(shares, profile->modules.count, sizeof *shares, largest_first);
    return shares;
}

static const struct {
    const char *debug_info, *lack, *meaning;
} lacks[] = {
    {"missing", "file not found",
     "Its frames are addresses. Analyze again with --binary, --debug-dir or --sysroot."},
    {"rebuilt", "rebuilt since",
     "Its frames are addresses. Analyze again with the recorded build in a --debug-dir."},
    {"none", "no symbols",
     "Only exported functions have names. Install its debug package, or build it with -g, and "
     "analyze again."},
    {"symbols", "no debug information",
     "Functions have names, but no lines or inlined frames. Install its debug package, or build "
     "it with -g, and analyze again."},
};

static void write_module(const struct module_share *entry, const char *debug_info, const char *kind,
                         const char *prefix, struct json *json)
{
    for (size_t i = 0; i < REEL_COUNT_OF(lacks); i++) {
        if (strcmp(lacks[i].debug_info, debug_info) != 0)
            continue;
        char *extent =
            entry->share >= 0.005
                ? must_format("%s, in %.0f%% of %s", lacks[i].lack, 100 * entry->share, kind)
                : must_format("%s, under 1%% of %s", lacks[i].lack, kind);
        gaps_write_one(prefix, entry->module->name, extent, lacks[i].meaning, json);
        free(extent);
    }
}

static void write_modules(const struct profile *profile, const struct profile_kind *kind,
                          const char *prefix, struct json *json, struct sql *sql)
{
    struct tally tally = {0};
    if (!sql->failed)
        sql->failed =
            !profile_select(profile, kind, &(struct filter){0}, BY_STACK, &tally, &sql->error);
    struct module_share *shares = weigh_modules(profile, &tally);
    for (size_t i = 0; i < profile->modules.count; i++) {
        /* Nobody can do anything about the vDSO. */
        sqlite3_stmt *row = sql_query(
            sql, "select debug_info from modules where module_id = ? and module != '[vdso]'",
            sql_int(shares[i].module - profile->modules.items));
        while (sql_next(sql, row))
            write_module(&shares[i], row_text(row, 0), kind->name, prefix, json);
    }
    free(shares);
    tally_deinit(&tally);
}

void gaps_write(const struct profile *profile, const struct profile_kind *kind, const char *prefix,
                struct json *json, struct sql *sql)
{
    write_wrap(prefix, json, sql);
    write_losses(prefix, json, sql);
    if (kind)
        write_modules(profile, kind, prefix, json, sql);
}
