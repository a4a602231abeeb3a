#include "analyzer/input/import/remapped_text.h"

#include <sys/param.h>

#include "analyzer/symbols/finder.h"
#include "common/binary/remapped_text.h"
#include "common/search.h"
#include "common/text/strings.h"

/* An anchor is a mapping that names its true file, and a gap what lies between two. It is examined
 * when an address first falls there. */
struct gap {
    bool was_examined;
    struct snapshot_mapping text; /* the path is NULL if there is none */
    uint32_t number;              /* of the mapping that was added for it, or 0 */
};

struct restorer {
    struct snapshot *snapshot;
    const struct search_paths *paths;
    REEL_ARRAY(struct snapshot_mapping) anchors; /* by address */
    struct gap *gaps;                            /* the one before each anchor, and the last */
    bool *is_anchor;                             /* by the number of a mapping */
};

static int by_start(const void *left, const void *right)
{
    const struct snapshot_mapping *a = left, *b = right;
    return REEL_COMPARE(a->start, b->start);
}

/* Files in memory and on hugetlbfs are deleted ones. */
static bool may_be_copy(const struct snapshot_mapping *mapping)
{
    const char *path = mapping->path;
    return *path != '/' || has_prefix(path, "//anon") || has_prefix(path, "/anon_hugepage") ||
           mapping->was_deleted;
}

/* A loaded file has data too. One that only holds a copy of code, as on hugetlbfs, has none. */
static void list_anchors(struct restorer *restorer)
{
    const struct snapshot *snapshot = restorer->snapshot;
    struct reel_table with_data = {0};
    for (size_t i = 0; i < snapshot->data_mappings.count; i++) {
        const struct snapshot_mapping *mapping = &snapshot->data_mappings.items[i];
        uint64_t hash = reel_hash_text(mapping->path, 0);
        array_push(&restorer->anchors, *mapping);
        if (!reel_table_find(&with_data, hash))
            table_add(&with_data, hash, true);
    }
    for (size_t i = 0; i < snapshot->mappings.count; i++) {
        const struct snapshot_mapping *mapping = &snapshot->mappings.items[i];
        restorer->is_anchor[i + 1] =
            !mapping->start ||
            (with_data.count ? reel_table_find(&with_data, reel_hash_text(mapping->path, 0)) != 0
                             : !may_be_copy(mapping));
        if (restorer->is_anchor[i + 1])
            array_push(&restorer->anchors, *mapping);
    }
    reel_table_deinit(&with_data);
    reel_array_sort(&restorer->anchors, by_start);
}

static struct elf_file *open_file(const struct restorer *restorer, const char *path)
{
    const char *binary = restorer->paths->binary;
    bool is_main = strcmp(path, restorer->anchors.items[0].path) == 0 ||
                   (binary && strcmp(last_component(path), last_component(binary)) == 0);
    struct reel_module module = {.path = path,
                                 .flags = is_main ? REEL_MODULE_MAIN : 0,
                                 .machine = restorer->snapshot->machine};
    struct module_files files = {0};
    find_module_binary(restorer->paths, &module, &files);
    free(files.problem);
    return files.binary;
}

/* Tries the anchors of one file, from `index` on in steps of 1 or -1. The nearest may be padding
 * between segments. */
static bool find_text_beside(const struct restorer *restorer, size_t index, int step,
                             struct file_range code, struct snapshot_mapping *text)
{
    if (index >= restorer->anchors.count)
        return false;
    const char *path = restorer->anchors.items[index].path;
    struct elf_file *file = *path == '/' ? open_file(restorer, path) : NULL;
    for (; file && !text->path && index < restorer->anchors.count; index += (size_t)step) {
        const struct snapshot_mapping *mapping = &restorer->anchors.items[index];
        struct file_range neighbour = {mapping->start, mapping->end, mapping->file_offset};
        if (strcmp(mapping->path, path) != 0)
            break;
        if (remapped_text_beside(file, &neighbour, !mapping->is_data, &code)) {
            *text = *mapping;
            text->start = code.start;
            text->end = code.end;
            text->file_offset = code.offset;
        }
    }
    elf_file_close(file);
    return text->path != NULL;
}

static struct gap *gap_around(struct restorer *restorer, uint64_t address)
{
    const struct snapshot_mapping *anchors = restorer->anchors.items;
    size_t count = restorer->anchors.count;
    size_t next = partition_point(i, count, anchors[i].start <= address);
    struct gap *gap = &restorer->gaps[next];
    struct file_range room = {next ? anchors[next - 1].end : 0,
                              next < count ? anchors[next].start : UINT64_MAX, 0};
    if (!gap->was_examined && !find_text_beside(restorer, next - 1, -1, room, &gap->text))
        find_text_beside(restorer, next, 1, room, &gap->text);
    gap->was_examined = true;
    return gap;
}

static void restore_location(struct restorer *restorer, struct snapshot_location *location)
{
    struct snapshot *snapshot = restorer->snapshot;
    uint64_t address = location->address - !location->exact;
    struct gap *gap = gap_around(restorer, address);
    struct snapshot_mapping text = gap->text;
    if (!text.path || address < text.start || address >= text.end)
        return;
    if (location->mapping) {
        struct snapshot_mapping *copy = &snapshot->mappings.items[location->mapping - 1];
        text.start = MAX(text.start, MIN(copy->start, address));
        text.end = MIN(text.end, MAX(copy->end, address + 1));
        text.file_offset += text.start - gap->text.start;
        *copy = text;
        return;
    }
    if (!gap->number) {
        array_push(&snapshot->mappings, text);
        gap->number = (uint32_t)snapshot->mappings.count;
    }
    location->mapping = gap->number;
}

void restore_remapped_text(struct snapshot *snapshot, const struct search_paths *paths)
{
    size_t mapping_count = snapshot->mappings.count;
    struct restorer restorer = {.snapshot = snapshot,
                                .paths = paths,
                                .is_anchor = must_alloc(mapping_count + 1, sizeof(bool))};
    list_anchors(&restorer);
    restorer.gaps = must_alloc(restorer.anchors.count + 1, sizeof *restorer.gaps);
    for (size_t i = 0; restorer.anchors.count && i < snapshot->locations.count; i++) {
        struct snapshot_location *location = &snapshot->locations.items[i];
        if (!location->line_count && !restorer.is_anchor[location->mapping])
            restore_location(&restorer, location);
    }
    /* In a memory map the program is known by coming first. */
    if (snapshot->data_mappings.count && snapshot->mappings.count > mapping_count)
        snapshot_assign_mappings(snapshot);
    free(restorer.anchors.items);
    free(restorer.gaps);
    free(restorer.is_anchor);
}
