/* Files compiled into the program: the SQL and rules under schema/, and the HTML, CSS and
 * JavaScript under analyzer/. */
#ifndef STACKREEL_ANALYZER_EMBEDDED_H
#define STACKREEL_ANALYZER_EMBEDDED_H

#include <string.h>

struct embedded_file {
    const char *path; /* from the top of the source tree, as "schema/tables.sql" */
    const char *text; /* followed by a NUL */
    size_t size;
};

/* Sorted by path. The last entry's path is NULL. */
extern const struct embedded_file embedded_files[];

/* NULL if there is no such file. */
static inline const struct embedded_file *embedded_find(const char *path)
{
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (strcmp(file->path, path) == 0)
            return file;
    return NULL;
}

#endif
