/* An index is a header, a hash table from a unit's id to a row, and two tables of rows: the offsets
 * and the sizes of that unit's part of each section. See section 7.3.5 of DWARF 5. GNU's version 2,
 * for DWARF 4, differs only in how it numbers the sections. */
#include "analyzer/symbols/dwarf_package.h"

#include "analyzer/symbols/unit_header.h"

struct unit_index {
    uint64_t version, column_count, row_count, slot_count;
    struct cursor ids, rows, columns, offsets, sizes;
};

static const struct {
    const char *name;
    uint8_t in_version_2, in_version_5; /* 0 if it has no column */
} dwo_sections[DWO_SECTION_COUNT] = {
    [DWO_INFO] = {".debug_info.dwo", 1, 1},
    [DWO_TYPES] = {".debug_types.dwo", 2, 0},
    [DWO_ABBREV] = {".debug_abbrev.dwo", 3, 3},
    [DWO_LINE] = {".debug_line.dwo", 4, 4},
    [DWO_RNGLISTS] = {".debug_rnglists.dwo", 0, 8},
    [DWO_STR_OFFSETS] = {".debug_str_offsets.dwo", 6, 6},
    [DWO_STR] = {".debug_str.dwo", 0, 0},
};

enum {
    MAX_COLUMNS = 16,
    MAX_STRING_GROWTH = 16, /* strings that share their ends are copied apart */
};

const char *dwo_section_name(enum dwo_section section)
{
    return dwo_sections[section].name;
}

void dwo_deinit(struct dwo *dwo)
{
    for (size_t i = 0; i < DWO_SECTION_COUNT; i++)
        free(dwo->sections[i].items);
}

/* One that cannot be read has no rows. */
static struct unit_index read_index(struct cursor bytes)
{
    struct unit_index index;
    index.version = cursor_fixed(&bytes, 4);
    index.column_count = cursor_fixed(&bytes, 4);
    index.row_count = cursor_fixed(&bytes, 4);
    index.slot_count = cursor_fixed(&bytes, 4);
    if ((index.version != 2 && index.version != 5) || index.column_count - 1 >= MAX_COLUMNS)
        return (struct unit_index){0};
    index.ids = cursor_take(&bytes, 8 * index.slot_count);
    index.rows = cursor_take(&bytes, 4 * index.slot_count);
    index.columns = cursor_take(&bytes, 4 * index.column_count);
    index.offsets = cursor_take(&bytes, 4 * index.column_count * index.row_count);
    index.sizes = cursor_take(&bytes, 4 * index.column_count * index.row_count);
    return bytes.failed ? (struct unit_index){0} : index;
}

/* Rows count from 1; 0 is none. */
static uint64_t find_row(const struct unit_index *index, uint64_t id)
{
    uint64_t mask = index->slot_count - 1, step = (id >> 32 & mask) | 1, slot = id & mask;
    for (uint64_t tried = 0; tried < index->slot_count; tried++, slot = (slot + step) & mask) {
        uint64_t row = cursor_fixed_at(index->rows, 4 * slot, 4);
        if (!row || cursor_fixed_at(index->ids, 8 * slot, 8) == id)
            return row <= index->row_count ? row : 0;
    }
    return 0;
}

/* Empty if the index has no such column, and failed if it points outside the section. */
static struct cursor part_of(const struct dwarf_package *package, const struct unit_index *index,
                             uint64_t row, enum dwo_section section)
{
    uint64_t number = index->version == 2 ? dwo_sections[section].in_version_2
                                          : dwo_sections[section].in_version_5;
    for (uint64_t column = 0; number && column < index->column_count; column++) {
        if (cursor_fixed_at(index->columns, 4 * column, 4) != number)
            continue;
        uint64_t cell = 4 * ((row - 1) * index->column_count + column);
        struct cursor rest =
            cursor_from(package->sections[section], cursor_fixed_at(index->offsets, cell, 4));
        return cursor_take(&rest, cursor_fixed_at(index->sizes, cell, 4));
    }
    return cursor_over("", 0);
}

bool dwarf_package_holds(const struct dwarf_package *package, uint64_t id)
{
    struct unit_index index = read_index(package->compile_units);
    return find_row(&index, id) != 0;
}

/* Type units name the classes that hold methods. Those that came from the same .dwo file as the
 * compile unit are known by sharing its abbreviations. */
static bool add_type_units(const struct dwarf_package *package, struct cursor abbreviations,
                           struct dwo *dwo)
{
    struct unit_index index = read_index(package->type_units);
    enum dwo_section section = index.version == 2 ? DWO_TYPES : DWO_INFO;
    for (uint64_t row = 1; row <= index.row_count; row++) {
        if (part_of(package, &index, row, DWO_ABBREV).at != abbreviations.at)
            continue;
        bytes_append(&dwo->sections[section], part_of(package, &index, row, section));
        if (dwo->sections[section].count > cursor_left(&package->sections[section]))
            return false;
    }
    return true;
}

/* All units share the package's strings, which may be gigabytes. This copies only the unit's. */
static bool add_strings(struct cursor all, struct cursor offsets, struct dwo *dwo)
{
    struct cursor info = bytes_cursor(&dwo->sections[DWO_INFO]);
    struct unit_header unit = read_unit_header(&info);
    byte_array *new_offsets = &dwo->sections[DWO_STR_OFFSETS], *strings = &dwo->sections[DWO_STR];
    if (unit.version >= 5)
        bytes_append(new_offsets, cursor_take(&offsets, 2 * unit.offset_size)); /* its header */
    while (cursor_left(&offsets) >= unit.offset_size) {
        const char *text = cursor_c_string_at(all, cursor_fixed(&offsets, unit.offset_size));
        if (strings->count / MAX_STRING_GROWTH > cursor_left(&all))
            return false;
        bytes_append_fixed(new_offsets, strings->count, unit.offset_size);
        bytes_append(strings, cursor_over(text, strlen(text) + 1));
    }
    return !info.failed;
}

bool dwarf_package_extract(const struct dwarf_package *package, uint64_t id, struct dwo *dwo)
{
    struct unit_index index = read_index(package->compile_units);
    uint64_t row = find_row(&index, id);
    if (!row)
        return false;
    struct cursor parts[DWO_SECTION_COUNT];
    for (enum dwo_section section = 0; section < DWO_SECTION_COUNT; section++) {
        parts[section] = part_of(package, &index, row, section);
        if (parts[section].failed)
            return false;
        if (section != DWO_STR_OFFSETS)
            bytes_append(&dwo->sections[section], parts[section]);
    }
    return add_strings(package->sections[DWO_STR], parts[DWO_STR_OFFSETS], dwo) &&
           add_type_units(package, parts[DWO_ABBREV], dwo);
}
