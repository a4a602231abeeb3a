/* One unit's line table, for DWARF 2 to 5.
 *
 * libdw's own takes several times the memory and time, and sorts the rows of discarded functions in
 * among those of real ones. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_LINE_TABLE_H
#define STACKREEL_ANALYZER_SYMBOLS_LINE_TABLE_H

#include "analyzer/symbols/range_map.h"
#include "common/cursor.h"
#include "common/interner.h"

struct line_sections {
    struct cursor line, line_str, str;
    uint64_t code_start; /* a sequence below it belongs to code that the linker discarded */
};

struct line_row {
    uint64_t address;
    uint32_t file, line;
};

struct line_file {
    const char *name;
    uint64_t folder;
    const char *path; /* joined on first use */
};

struct line_sequence {
    size_t first_row, row_count;
};

/* A zeroed table is empty. */
struct line_table {
    const char *base_folder;
    REEL_ARRAY(const char *) folders;
    REEL_ARRAY(struct line_file) files;
    REEL_ARRAY(struct line_row) rows;
    REEL_ARRAY(struct line_sequence) sequences;
    struct range_map by_address;
};

/* After damage it keeps the sequences before it, and returns false. */
bool line_table_read(struct line_table *table, const struct line_sections *sections,
                     uint64_t offset, const char *base_folder);
void line_table_deinit(struct line_table *table);

const struct line_row *line_table_find(const struct line_table *table, uint64_t address);

/* Interned, and without "." and ".."; "" for a bad index. */
const char *line_table_path(struct line_table *table, uint64_t file, struct interner *strings);

#endif
