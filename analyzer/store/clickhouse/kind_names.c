/* Each push names its kinds by itself, so between recordings names may clash. They are settled here
 * as writer.c settles them among the inputs of `analyze`. */

#include "analyzer/profile/recordings.h"
#include "analyzer/store/clickhouse/clickhouse.h"
#include "analyzer/store/reading.h"

#define RENAMED_LOSS "builtin_kinds_renamed"

bool claim_kind_name(struct name_claims *claims, const struct kind *kind)
{
    for (size_t i = RESERVED_COUNT; i < BUILTIN_COUNT; i++) {
        bool clashed = claims->is_there[i] && claims->is_taken[i];
        claims->is_there[i] |= builtin_of(kind) == &builtins[i];
        claims->is_taken[i] |= !kind_yields(kind) && strcmp(kind->name, builtins[i].kind.name) == 0;
        if (!clashed && claims->is_there[i] && claims->is_taken[i])
            return true;
    }
    return false;
}

static int by_reason(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    return strcmp(a->reason, b->reason);
}

/* A clash is counted once, in the recording that brings it about. */
static void count_renamed(struct recording *recording, unsigned count)
{
    size_t kept = 0;
    for (size_t i = 0; i < recording->losses.count; i++)
        if (strcmp(recording->losses.items[i].reason, RENAMED_LOSS) != 0)
            recording->losses.items[kept++] = recording->losses.items[i];
    recording->losses.count = kept;
    if (count)
        recording_add_loss(recording, (struct loss){RENAMED_LOSS, reel_loss_meaning(RENAMED_LOSS),
                                                    .count = count});
    reel_array_sort(&recording->losses, by_reason);
}

static void check_agreement(struct profile *profile, const struct recording *recording,
                            const struct kind *kind)
{
    for (size_t i = 0; i < profile->summary.kinds.count; i++) {
        const struct kind *known = &profile->summary.kinds.items[i].kind;
        if (strcmp(known->name, kind->name) != 0)
            continue;
        char *source = must_format("%s: %s", profile->path, recording->source);
        store_check_kind(profile->store, source, known, kind,
                         "; choose recordings with --tag or --host");
        free(source);
    }
}

static const char *settled_name(struct clickhouse *database, const struct kind *kind)
{
    const struct builtin_kind *builtin = builtin_of(kind);
    if (!builtin)
        return kind->name;
    bool is_taken = database->claims.is_taken[builtin - builtins];
    return sql_format(database, "%s%s", is_taken ? RENAMED_KIND_PREFIX : "", builtin->kind.name);
}

void join_kinds(struct profile *profile)
{
    struct clickhouse *database = clickhouse_of(profile->store);
    struct summary *summary = &profile->summary;
    for (size_t i = 0; i < summary->recordings.count; i++) {
        struct recording *recording = &summary->recordings.items[i];
        struct chosen_commit *commit = commit_of(database, recording);
        count_renamed(recording, commit->clash_count);
        for (size_t k = 0; k < recording->kinds.count; k++) {
            struct kind_total *total = &recording->kinds.items[k];
            array_push(&commit->kinds, total->kind);
            total->kind.name = settled_name(database, &total->kind);
            check_agreement(profile, recording, &total->kind);
            kind_totals_add(&summary->kinds, total);
        }
        kinds_sort(&recording->kinds);
    }
    kinds_sort(&summary->kinds);
}

const char *stored_kind_name(const struct clickhouse *database, const struct recording *recording,
                             const struct kind *kind)
{
    const struct chosen_commit *commit = commit_of(database, recording);
    for (size_t i = 0; i < commit->kinds.count; i++) {
        const struct kind *stored = &commit->kinds.items[i];
        if (kind_yields(kind) ? builtin_of(stored) == builtin_of(kind)
                              : !kind_yields(stored) && strcmp(stored->name, kind->name) == 0)
            return stored->name;
    }
    return NULL;
}
