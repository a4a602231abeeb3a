/* Frames from the Go runtime's own table, which stays in a program that was stripped. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_GO_SYMBOLS_H
#define STACKREEL_ANALYZER_SYMBOLS_GO_SYMBOLS_H

#include "analyzer/symbols/source_frame.h"
#include "common/binary/go_binary.h"
#include "common/interner.h"

struct go_symbols;

/* NULL if the file has no table that can be read. Ends with free. */
struct go_symbols *go_symbols_create(const struct elf_file *file, struct interner *strings);

/* Without them, a frame in an inlined call is flagged FRAME_NO_INLINE_DATA. */
bool go_symbols_have_inlines(const struct go_symbols *symbols);

/* Appends the frames at `address`, innermost first; false if the table does not cover it. */
bool go_symbolize(const struct go_symbols *symbols, const struct module *module, uint64_t address,
                  source_frames *frames);

#endif
