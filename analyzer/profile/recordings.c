#include "analyzer/profile/recordings.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "analyzer/profile/name_search.h"
#include "common/interner.h"
#include "common/memory.h"
#include "common/search.h"

bool recording_choice_is_empty(const struct recording_choice *choice)
{
    return !choice->hosts.count && !choice->tags.count;
}

bool tags_share_key(const char *one, const char *other)
{
    return strncmp(one, other, strcspn(one, "=") + 1) == 0;
}

bool tags_have_key(const struct strings *tags, const char *tag)
{
    for (size_t i = 0; i < tags->count; i++)
        if (tags_share_key(tags->items[i], tag))
            return true;
    return false;
}

/* An import does not say where or when it was made. Two hosts or runs may well give equal bytes. */
uint64_t recording_likeness(const struct recording *recording)
{
    uint64_t hash = reel_hash_text(recording->host ?: "",
                                   (uint64_t)recording->start_unix_ns * recording->is_log);
    if (recording->is_log)
        return reel_hash_text(recording->command ?: "", hash);
    hash = reel_hash_text(recording->source, hash);
    for (size_t i = 0; i < recording->tags.count; i++) /* in any order */
        hash += reel_hash_text(recording->tags.items[i], 0);
    for (size_t i = 0; !recording->identity && i < recording->kinds.count; i++)
        hash += reel_hash_bytes(&recording->kinds.items[i].value, sizeof(double), 0);
    return hash;
}

struct recording *profile_recording(const struct profile *profile, int64_t id)
{
    struct recording *items = profile->summary.recordings.items;
    size_t count = profile->summary.recordings.count;
    size_t at = partition_point(i, count, items[i].id < id);
    return at < count && items[at].id == id ? &items[at] : NULL;
}

static bool has_tag(const struct recording *recording, const char *tag)
{
    for (size_t i = 0; i < recording->tags.count; i++)
        if (strcmp(recording->tags.items[i], tag) == 0)
            return true;
    return false;
}

/* Of the tags with one key, any will do. */
static bool has_tags(const struct recording *recording, const struct strings *tags)
{
    for (size_t i = 0; i < tags->count; i++) {
        bool has_one = false;
        for (size_t j = 0; j < tags->count; j++)
            has_one |= tags_share_key(tags->items[i], tags->items[j]) &&
                       has_tag(recording, tags->items[j]);
        if (!has_one)
            return false;
    }
    return true;
}

static void search_among(struct name_search *search, const struct interner *names)
{
    for (size_t i = 0; i < names->entries.count; i++)
        if (!name_search_consider(search, names->entries.items[i].data))
            return;
}

/* Marks the recordings of the host of this name, or if there is none, of those that match it. */
static bool mark_host(const struct profile *profile, const char *word, bool *marks,
                      struct reel_error *error)
{
    const struct summary *summary = &profile->summary;
    struct interner hosts = {0};
    for (size_t i = 0; i < summary->recordings.count; i++)
        if (summary->recordings.items[i].host)
            intern_text(&hosts, summary->recordings.items[i].host, NULL);
    struct name_search search = {.suggestion.typed = word};
    search_among(&search, &hosts);
    interner_deinit(&hosts);
    bool is_name = search.found;
    for (size_t i = 0; i < summary->recordings.count; i++) {
        const char *host = summary->recordings.items[i].host;
        if (host && (is_name ? strcmp(word, host) : fnmatch(word, host, 0)) == 0)
            marks[i] = search.found = true;
    }
    return name_search_finish(&search, profile->path, "host", error);
}

/* If the key is known, the error lists its values, the latest first. Else it lists all tags. */
static bool require_tag(const struct profile *profile, const char *tag, struct reel_error *error)
{
    struct interner all = {0}, of_key = {0};
    for (size_t i = profile->summary.recordings.count; i-- > 0;) {
        const struct strings *tags = &profile->summary.recordings.items[i].tags;
        for (size_t j = 0; j < tags->count; j++)
            intern_text(tags_share_key(tag, tags->items[j]) ? &of_key : &all, tags->items[j], NULL);
    }
    struct name_search search = {.suggestion.typed = tag};
    search_among(&search, of_key.entries.count ? &of_key : &all);
    interner_deinit(&all);
    interner_deinit(&of_key);
    return name_search_finish(&search, profile->path, "tag", error);
}

bool profile_require_tag_key(const struct profile *profile, const char *key,
                             struct reel_error *error)
{
    struct interner keys = {0};
    for (size_t i = 0; i < profile->summary.recordings.count; i++) {
        const struct strings *tags = &profile->summary.recordings.items[i].tags;
        for (size_t j = 0; j < tags->count; j++)
            intern_and_free(&keys,
                            must_format("%.*s", (int)strcspn(tags->items[j], "="), tags->items[j]));
    }
    struct name_search search = {.suggestion.typed = key};
    search_among(&search, &keys);
    interner_deinit(&keys);
    return name_search_finish(&search, profile->path, "tag", error);
}

char *recording_choice_text(const struct recording_choice *choice)
{
    struct text_stream words;
    FILE *text = text_stream_open(&words);
    for (size_t i = 0; i < choice->hosts.count; i++)
        fprintf(text, i ? " or %s" : "host %s", choice->hosts.items[i]);
    for (size_t i = 0; i < choice->tags.count; i++) {
        const char *const *tag = &choice->tags.items[i];
        if (i || choice->hosts.count)
            fputs(i && tags_share_key(tag[-1], *tag) ? " or " : ", ", text);
        fputs(*tag, text);
    }
    return text_stream_close(&words);
}

static void keep_marked(struct summary *summary, const bool *marks)
{
    size_t kept = 0;
    summary->kinds.count = 0;
    for (size_t i = 0; i < summary->recordings.count; i++) {
        struct recording *recording = &summary->recordings.items[i];
        if (!marks[i]) {
            recording_deinit(recording);
            continue;
        }
        for (size_t j = 0; j < recording->kinds.count; j++)
            kind_totals_add(&summary->kinds, &recording->kinds.items[j]);
        summary->recordings.items[kept++] = *recording;
    }
    summary->recordings.count = kept;
    kinds_sort(&summary->kinds);
    summary->is_partial = true;
}

bool profile_choose_recordings(struct profile *profile, struct reel_error *error)
{
    const struct recording_choice *choice = &profile->choice;
    struct summary *summary = &profile->summary;
    if (recording_choice_is_empty(choice) || summary->is_partial)
        return true;
    bool *marks = must_alloc(summary->recordings.count, sizeof *marks), ok = true;
    for (size_t i = 0; ok && i < choice->hosts.count; i++)
        ok = mark_host(profile, choice->hosts.items[i], marks, error);
    for (size_t i = 0; ok && i < choice->tags.count; i++)
        ok = require_tag(profile, choice->tags.items[i], error);
    size_t count = 0;
    for (size_t i = 0; i < summary->recordings.count; i++) {
        marks[i] = (marks[i] || !choice->hosts.count) &&
                   has_tags(&summary->recordings.items[i], &choice->tags);
        count += marks[i];
    }
    char *words = recording_choice_text(choice);
    ok = ok && (count || reel_fail(error, ENOENT, "%s has no recording with all of: %s",
                                   profile->path, words));
    if (ok && count < summary->recordings.count) {
        keep_marked(summary, marks);
        profile->whole_path = profile->path;
        profile->path = profile_keep(profile, must_format("%s (%s)", profile->path, words));
    }
    free(words);
    free(marks);
    return ok;
}
