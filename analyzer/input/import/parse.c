#include "analyzer/input/import/parse.h"

#include <errno.h>
#include <string.h>

/* Files that people hand in by mistake, by their first bytes. */
static const struct {
    const char *magic;
    const char *message;
} other_files[] = {
    {"\177ELF", "this is a program, not a profile; give it with --binary"},
    {"PERFILE2", "perf.data is no snapshot, and cannot be a base"},
    {"SQLite format 3",
     "this is a database, which must be a plain file: it cannot be gzipped, piped or a base"},
    {"\x28\xb5\x2f\xfd", "zstd data cannot be read; unpack it first"},
    {"\3757zXZ", "xz data cannot be read; unpack it first"},
    {"PK\x03\x04", "a zip archive cannot be read; unpack it first"},
};

/* Zeros prove nothing, as UTF-16 is full of them. */
static bool is_binary(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size && i < 512; i++)
        if (data[i] && data[i] < '\t')
            return true;
    return false;
}

/* Protobuf has no magic number, and text that starts with a blank line starts as protobuf does. So
 * the text parser looks first, and keeps the file once it has recognised a header. */
static bool parse_any(const char *name, const uint8_t *data, size_t size, struct snapshot *snapshot,
                      struct reel_error *error)
{
    if (is_gperftools_cpu(data, size))
        return parse_gperftools_cpu(name, data, size, snapshot, error);
    for (size_t i = 0; i < REEL_COUNT_OF(other_files); i++) {
        size_t length = strlen(other_files[i].magic);
        if (size >= length && memcmp(data, other_files[i].magic, length) == 0)
            return reel_fail(error, EINVAL, "%s: %s", name, other_files[i].message);
    }
    if (parse_text_profile(name, data, size, snapshot, error))
        return true;
    if (snapshot->format || !is_binary(data, size))
        return false;
    if (starts_as_pprof(data, size))
        return parse_pprof(name, data, size, snapshot, error);
    return reel_fail(error, EINVAL, "%s: " UNKNOWN_FORMAT, name);
}

/* Nothing names the compiler, but gccgo's runtime has its sources in a folder of its own. A pprof
 * file without addresses was rewritten by another tool since. */
static bool has_gccgo_runtime(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        if (location->address && location->line_count == 1 &&
            strstr(snapshot->lines.items[location->first_line].file, "/libgo/go/"))
            return true;
    }
    return false;
}

bool snapshot_parse(const char *name, const uint8_t *data, size_t size, struct snapshot *snapshot,
                    struct reel_error *error)
{
    if (!parse_any(name, data, size, snapshot, error))
        return false;
    snapshot->from_gccgo = has_gccgo_runtime(snapshot);
    return snapshot_totals_fit(snapshot) ||
           reel_fail(error, ERANGE, "%s: its values add up to more than the limit of 2^62", name);
}
