/* The memory map that ends a gperftools or jemalloc profile. A line is one of:
 *
 *     START-END PERMISSIONS OFFSET DEVICE INODE PATH     as in /proc/PID/maps
 *     START-END: PATH [(@OFFSET)] [BUILD_ID]             the brief form
 *     NAME=VALUE                                         for $NAME at the start of later paths
 */
#include <ctype.h>
#include <string.h>

#include "analyzer/input/import/parse.h"
#include "analyzer/input/import/scan.h"
#include "common/text/strings.h"

enum {
    MAX_VARIABLES = 64
};

struct variables {
    struct reel_label items[MAX_VARIABLES];
    size_t count;
};

static size_t name_length(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    return length;
}

static bool read_variable(char *line, struct variables *variables)
{
    char *name_end = line + name_length(line), *value = name_end;
    if (name_end == line || !scan_words(&value, "=") || variables->count == MAX_VARIABLES)
        return false;
    *name_end = '\0';
    variables->items[variables->count++] = (struct reel_label){line, scan_blanks(value)};
    return true;
}

static char *expand_path(const char *path, const struct variables *variables)
{
    size_t length = *path == '$' ? name_length(path + 1) : 0;
    for (size_t i = variables->count; length && i--;) {
        const struct reel_label *variable = &variables->items[i];
        if (strncmp(variable->key, path + 1, length) == 0 && !variable->key[length])
            return must_format("%.*s%s", REEL_MAX_PATH + 1, variable->value, path + 1 + length);
    }
    return must_copy_text(path);
}

static bool read_full_form(char *at, struct snapshot_mapping *mapping, bool *executable)
{
    at = scan_blanks(at);
    if (strspn(at, "rwxps-") != 4)
        return false;
    *executable = at[2] == 'x';
    at += 4;
    uint64_t unused;
    if (!(scan_hex(&at, &mapping->file_offset) && scan_hex(&at, &unused) && scan_words(&at, ":") &&
          scan_hex(&at, &unused) && scan_hex(&at, &unused)))
        return false;
    mapping->path = scan_blanks(at);
    return true;
}

static bool read_brief_form(char *at, struct snapshot_mapping *mapping)
{
    if (!scan_words(&at, ":"))
        return false;
    mapping->path = at = scan_blanks(at);
    char *path_end = at += strcspn(at, " \t");
    if (scan_words(&at, "(@") && !(scan_hex(&at, &mapping->file_offset) && scan_words(&at, ")")))
        return false;
    mapping->build_id = at = scan_blanks(at);
    *path_end = '\0';
    return !at[strspn(at, HEX_DIGITS)];
}

static bool read_mapping(char *at, struct snapshot_mapping *mapping, bool *executable)
{
    *mapping = (struct snapshot_mapping){.build_id = ""};
    *executable = true;
    return scan_hex(&at, &mapping->start) && scan_words(&at, "-") && scan_hex(&at, &mapping->end) &&
           mapping->start <= mapping->end &&
           (read_full_form(at, mapping, executable) || read_brief_form(at, mapping));
}

bool parse_memory_map(struct text *text, struct snapshot *snapshot, struct reel_error *error)
{
    struct variables variables = {0};
    for (char *line; (line = text_next_line(text));) {
        struct snapshot_mapping mapping;
        bool executable;
        if (*line == '#' || read_variable(line, &variables))
            continue;
        if (!read_mapping(line, &mapping, &executable))
            return text_fail(text, error, "expected a line of a memory map, found \"%.60s\"", line);
        if (!executable || !*mapping.path)
            continue;
        if (snapshot->mappings.count == SNAPSHOT_MAX_MAPPINGS)
            return text_fail(text, error, "more than %d mappings", SNAPSHOT_MAX_MAPPINGS);
        mapping.path = intern_and_free(&snapshot->texts, expand_path(mapping.path, &variables));
        mapping.build_id = intern_string(&snapshot->texts, mapping.build_id);
        if (strlen(mapping.path) > REEL_MAX_PATH)
            return text_fail(text, error, "the path is longer than %d bytes", REEL_MAX_PATH);
        array_push(&snapshot->mappings, mapping);
    }
    snapshot_assign_mappings(snapshot);
    return true;
}
