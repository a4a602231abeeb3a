/* The function table (pclntab) that every program built by Go 1.18 or later has, stripped or not.
 * Its bytes are not trusted. Addresses are ELF virtual addresses. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_GO_TABLE_H
#define STACKREEL_RECORDER_SOURCES_PERF_GO_TABLE_H

#include "common/cursor.h"

struct go_table {
    uint64_t text;
    size_t count; /* of functions; 0 if there is no table */
    struct cursor names, values, functions;
    size_t flags_offset;
};

struct go_function {
    size_t index;
    uint64_t start, end;
    const char *name;
    bool is_outermost;
    bool switches_stack;
    uint32_t frame_sizes; /* a position in `values` */
};

/* `text` is where the code starts, for a table that leaves this to a relocation. */
bool go_table_init(struct go_table *table, const void *data, size_t size, uint64_t text);

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* The function in whose source a closure stands. */
bool go_table_parent(const struct go_table *table, const struct go_function *closure,
                     struct go_function *parent);

/* The bytes between the stack pointer and the return address, or -1. */
int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address);

#endif
