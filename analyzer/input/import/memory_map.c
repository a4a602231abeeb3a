/* The memory map that ends a gperftools or jemalloc profile. A line is one of:
 *
 *     START-END PERMISSIONS OFFSET DEVICE INODE PATH             as in /proc/PID/maps
 *     START-END[:] [PERMISSIONS] PATH [(@OFFSET)] [BUILD_ID]     the brief form
 *     NAME=VALUE                                                 for $NAME at the start of a path
 *
 * A map that was copied from a log has "... FILE:LINE] " before each line.
 */
#include <ctype.h>
#include <string.h>

#include "analyzer/input/import/parse.h"
#include "analyzer/input/import/scan.h"
#include "common/deleted_mark.h"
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

struct map_line {
    struct snapshot_mapping mapping;
    bool is_full_form;
};

static bool read_full_form(char *at, struct snapshot_mapping *mapping)
{
    uint64_t offset, device;
    int64_t inode;
    if (!(scan_hex(&at, &offset) && scan_hex(&at, &device) && scan_words(&at, ":") &&
          scan_hex(&at, &device)))
        return false;
    if (scan_number(&at, &inode))
        mapping->inode = (uint64_t)inode;
    else if (!scan_hex(&at, &device)) /* an overlay's inode may be too large for the other */
        return false;
    mapping->file_offset = offset;
    mapping->path = scan_blanks(at);
    return true;
}

static bool read_brief_form(char *at, struct snapshot_mapping *mapping)
{
    mapping->path = at = scan_blanks(at);
    at += strcspn(at, " \t");
    at += has_prefix(at, DELETED_MARK) ? strlen(DELETED_MARK) : 0;
    char *path_end = at;
    if (scan_words(&at, "(@") && !(scan_hex(&at, &mapping->file_offset) && scan_words(&at, ")")))
        return false;
    mapping->build_id = at = scan_blanks(at);
    if (at[strspn(at, HEX_DIGITS)])
        return false;
    *path_end = '\0';
    return true;
}

static bool read_mapping(char *at, struct map_line *line)
{
    *line = (struct map_line){.mapping.build_id = ""};
    struct snapshot_mapping *mapping = &line->mapping;
    if (!scan_hex(&at, &mapping->start))
        return false;
    scan_words(&at, "-");
    if (!scan_hex(&at, &mapping->end) || mapping->start > mapping->end)
        return false;
    bool has_colon = scan_words(&at, ":");
    at = scan_blanks(at);
    size_t permissions = strspn(at, "rwxps-");
    if (permissions >= 3 && permissions == strcspn(at, " \t")) {
        mapping->is_data = at[2] != 'x';
        at = scan_blanks(at + permissions);
        line->is_full_form = read_full_form(at, mapping);
    }
    /* The start of a full line must not pass for a brief one. */
    bool may_be_brief = has_colon || (*at && strchr("/[$.", *at));
    return line->is_full_form || (may_be_brief && read_brief_form(at, mapping));
}

static char *after_log_prefix(char *line)
{
    char *bracket = line + strcspn(line, "[]"), *digits = bracket;
    while (digits > line && isdigit((unsigned char)digits[-1]))
        digits--;
    bool is_logged = *bracket == ']' && digits < bracket && digits > line && digits[-1] == ':';
    return is_logged && bracket[1] == ' ' ? scan_blanks(bracket + 1) : line;
}

static bool add_mapping(struct text *text, struct snapshot *snapshot,
                        struct snapshot_mapping mapping, const struct variables *variables,
                        struct reel_error *error)
{
    if (snapshot->mappings.count == SNAPSHOT_MAX_MAPPINGS)
        return text_fail(text, error, "more than %d mappings", SNAPSHOT_MAX_MAPPINGS);
    char *path = expand_path(mapping.path, variables);
    bool fits = strlen(path) <= REEL_MAX_PATH;
    mapping.path = path;
    if (fits)
        snapshot_add_mapping(snapshot, mapping);
    free(path);
    return fits || text_fail(text, error, "the path is longer than %d bytes", REEL_MAX_PATH);
}

/* The kernel lists mappings in order, and the main thread's stack comes after every file. A map
 * that ends before that has lost something only if the profile has addresses further on. */
static bool stops_too_soon(const struct text *text, const struct snapshot *snapshot,
                           const struct map_line *last)
{
    uint64_t known = text->ends_in_mid_line ? last->mapping.start : last->mapping.end;
    for (size_t i = 0; last->is_full_form && i < snapshot->locations.count; i++)
        if (snapshot->locations.items[i].address > known)
            return true;
    return false;
}

bool parse_memory_map(struct text *text, struct snapshot *snapshot, struct reel_error *error)
{
    struct variables variables = {0};
    struct map_line last = {0};
    bool has_stack = false;
    for (char *line; (line = text_next_line(text));) {
        line = after_log_prefix(line);
        if (*line == '#' || read_variable(line, &variables))
            continue;
        if (!read_mapping(line, &last))
            return text_fail(text, error, "expected a line of a memory map, found \"%.60s\"%s",
                             line, text_cut_hint(text));
        has_stack |= has_prefix(last.mapping.path, "[stack");
        bool is_wanted = last.mapping.is_data ? strchr(last.mapping.path, '/') != NULL
                                              : *last.mapping.path != '\0';
        if (is_wanted && !add_mapping(text, snapshot, last.mapping, &variables, error))
            return false;
    }
    snapshot_assign_mappings(snapshot);
    if (!last.mapping.path)
        snapshot->cut = "its memory map is empty";
    else if (!has_stack && stops_too_soon(text, snapshot, &last))
        snapshot->cut = "its memory map ends before its addresses do";
    return true;
}
