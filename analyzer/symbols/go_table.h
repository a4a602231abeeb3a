/* The Go runtime's own table of functions, lines and inlined calls, in the layout of Go 1.18 and
 * later. It stays in a program whose DWARF and symbols were stripped. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_GO_TABLE_H
#define STACKREEL_ANALYZER_SYMBOLS_GO_TABLE_H

#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/source_frame.h"
#include "common/interner.h"

struct go_table;

/* NULL if the file has none that can be read. Ends with free. */
struct go_table *go_table_create(const struct elf_file *file, struct interner *strings);

/* Appends the frames at `address`, innermost first; false if the table does not cover it. */
bool go_table_symbolize(const struct go_table *table, const struct module *module, uint64_t address,
                        source_frames *frames);

#endif
