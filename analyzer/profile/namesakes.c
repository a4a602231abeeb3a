/* Static functions in different files may have one name. Listings put the file after it. */
#include "analyzer/analyzer.h"
#include "analyzer/profile/profile.h"
#include "common/interner.h"
#include "common/memory.h"
#include "common/text/strings.h"

/* For each function, the file of most of its locations: a body may include other files.
 * `defined_in` in schema/views.sql is the same for SQL. */
static const char **main_files(const struct profile *profile)
{
    const char **files = must_alloc(profile->functions.count + 1, sizeof *files);
    size_t *leads = must_alloc(profile->functions.count + 1, sizeof *leads);
    for (size_t i = 0; i < profile->locations.count; i++) { /* Boyer and Moore's majority vote */
        const struct profile_location *location = &profile->locations.items[i];
        size_t *lead = &leads[location->function];
        if (!*location->file)
            continue;
        if (!*lead)
            files[location->function] = location->file;
        *lead = strcmp(files[location->function], location->file) == 0 ? *lead + 1 : *lead - 1;
    }
    free(leads);
    return files;
}

/* Adds the texts that occur more than once. */
static void find_repeats(const char *const *texts, size_t count, struct interner *repeats)
{
    struct interner seen = {0};
    for (size_t i = 0; i < count; i++) {
        bool is_new;
        intern_text(&seen, texts[i], &is_new);
        if (!is_new)
            intern_text(repeats, texts[i], NULL);
    }
    interner_deinit(&seen);
}

/* Where a label is repeated, here or among the other's names, puts the file after the name. */
static void add_files(struct profile *profile, const struct profile *other, const char **files,
                      bool whole)
{
    const char **labels = profile->function_labels;
    struct interner texts = {0};
    find_repeats(labels, profile->functions.count, &texts);
    if (other)
        find_repeats(other->functions.items, other->functions.count, &texts);
    size_t repeat_count = texts.entries.count;
    for (size_t i = 0; repeat_count && i < profile->functions.count; i++)
        if (files[i] && intern_text(&texts, labels[i], NULL) < repeat_count)
            labels[i] =
                profile_keep(profile, must_format("%s (%s)", profile->functions.items[i],
                                                  whole ? files[i] : last_component(files[i])));
    interner_deinit(&texts);
}

void profile_label_functions(struct profile *profile, const struct profile *other)
{
    size_t count = profile->functions.count;
    profile->function_labels = profile_keep(profile, must_alloc(count + 1, sizeof(char *)));
    for (size_t i = 0; i < count; i++)
        profile->function_labels[i] = profile->functions.items[i];
    const char **files = main_files(profile);
    add_files(profile, other, files, false);
    add_files(profile, NULL, files, true);
    free(files);
}
