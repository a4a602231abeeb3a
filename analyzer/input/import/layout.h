/* Which binary each address of a snapshot lies in, and where that binary was loaded. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_LAYOUT_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_LAYOUT_H

#include "analyzer/input/import/snapshot.h"
#include "analyzer/symbols/module.h"
#include "common/binary/go_binary.h"

/* What is known of the file that was found for a mapping. */
struct layout_file {
    bool has_dwarf;
    bool is_rebuilt;   /* it is of another build, and is not used */
    bool is_unchecked; /* it is used, but may be of another build */
};

struct layout {
    struct reel_module *modules; /* one for each mapping; the path is NULL if it names no file */
    struct reel_module *main;    /* NULL if unknown */
    enum toolchain toolchain;    /* of the executable, if that is at hand */
    unsigned go_minor;           /* likewise: 19 for go1.19.8; else 0 */
    struct layout_file *files;   /* for each mapping */
    uint64_t signal_return;      /* a return address that the sampler's own signal left; else 0 */
};

/* Gives a snapshot that has no memory map one mapping, for --binary, if it can be placed. Fails if
 * --binary is not the program that the snapshot `name` is of. Deinit after a failure too. */
bool layout_init(const char *name, struct snapshot *snapshot, const struct search_paths *paths,
                 struct layout *layout, struct reel_error *error);
void layout_deinit(struct layout *layout);

static inline struct reel_module *layout_module(const struct layout *layout,
                                                const struct snapshot_location *location)
{
    struct reel_module *module = location->mapping ? &layout->modules[location->mapping - 1] : NULL;
    return module && module->path ? module : NULL;
}

static inline struct layout_file layout_file(const struct layout *layout,
                                             const struct snapshot_location *location)
{
    return location->mapping ? layout->files[location->mapping - 1] : (struct layout_file){0};
}

#endif
