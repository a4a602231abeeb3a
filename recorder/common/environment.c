#include "recorder/common/environment.h"

#include <string.h>

static const char *value_if_named(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

const char *environment_find(char *const *environment, const char *name)
{
    const char *last = NULL; /* the loader takes the last */
    for (; environment && *environment; environment++)
        last = value_if_named(*environment, name) ?: last;
    return last;
}

const char *preload_after(const char *list, const char *library)
{
    size_t length = strlen(library);
    if (!list || strncmp(list, library, length) != 0 || !strchr(": ", list[length]))
        return NULL;
    return list + length + (list[length] != '\0');
}

static size_t entry_count(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

/* Copies a preload list without the library. */
static char *put_other_preloads(char *text, const char *list, const char *library)
{
    const char *separator = "";
    while (*list) {
        size_t length = strcspn(list, ": ");
        if (length && !preload_after(list, library)) {
            text = mempcpy(stpcpy(text, separator), list, length);
            separator = ":";
        }
        list += length + (list[length] != '\0');
    }
    *text = '\0';
    return text;
}

size_t environment_room(const struct environment_plan *plan)
{
    const char *preloads = environment_find(plan->original, PRELOAD_VARIABLE) ?: "";
    return (entry_count(plan->original) + 3) * sizeof(char *) +
           sizeof PRELOAD_VARIABLE "=:" CONTACT_VARIABLE "=!" + 1 + strlen(preloads) +
           strlen(plan->library) + strlen(plan->contact);
}

char **environment_build(const struct environment_plan *plan, enum environment_change change,
                         void *room)
{
    size_t count = entry_count(plan->original);
    char **entries = room, **entry = entries, *text = (char *)(entries + count + 3);
    for (size_t i = 0; i < count; i++)
        if (!value_if_named(plan->original[i], PRELOAD_VARIABLE) &&
            !value_if_named(plan->original[i], CONTACT_VARIABLE))
            *entry++ = plan->original[i];

    char *preload_entry = text;
    char *list = text = stpcpy(text, PRELOAD_VARIABLE "=");
    if (change != ENVIRONMENT_REMOVE)
        text = stpcpy(stpcpy(text, plan->library), ":");
    const char *preloads = environment_find(plan->original, PRELOAD_VARIABLE) ?: "";
    text = put_other_preloads(text, preloads, plan->library);
    if (text > list && text[-1] == ':')
        text[-1] = '\0';
    if (*list)
        *entry++ = preload_entry;

    if (change != ENVIRONMENT_REMOVE) {
        *entry++ = ++text;
        text = stpcpy(text, CONTACT_VARIABLE "=");
        if (change == ENVIRONMENT_ADD_HIDDEN)
            *text++ = CONTACT_HIDDEN;
        stpcpy(text, plan->contact);
    }
    *entry = NULL;
    return entries;
}
