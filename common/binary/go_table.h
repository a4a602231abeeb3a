/* The function table (pclntab) that every program built by Go 1.18 or later has, stripped or not.
 * Its bytes are not trusted. Addresses are ELF virtual addresses. go_binary.h finds the table. */
#ifndef STACKREEL_COMMON_BINARY_GO_TABLE_H
#define STACKREEL_COMMON_BINARY_GO_TABLE_H

#include "common/cursor.h"

struct go_table {
    size_t count;  /* of functions; 0 if there is no table */
    uint64_t text; /* where the code starts; 0 if the table leaves that to a relocation */
    bool is_1_20;  /* it has the layout of Go 1.20 and later */
    uint8_t pc_step;
    struct cursor names, unit_files, file_names, values, functions;
    struct cursor inline_trees; /* these lie outside the table; empty until they are found */
};

struct go_function {
    size_t index;
    uint64_t start, end;
    const char *name;
    uint8_t id; /* marks special functions, such as wrappers; the numbers change with the version */
    bool is_outermost;
    bool switches_stack;
    struct cursor record;
};

struct go_inlined_call {
    const char *name;
    uint8_t id;
    uint64_t caller_address; /* an instruction that has the line of the call */
};

/* False unless the bytes start with a table. */
bool go_table_init(struct go_table *table, struct cursor bytes);

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* The function in whose source a closure stands. */
bool go_table_parent(const struct go_table *table, const struct go_function *closure,
                     struct go_function *parent);

/* The bytes between the stack pointer and the return address, or -1. */
int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address);

/* The innermost position in the source: "" and 0 if unknown. */
const char *go_table_file(const struct go_table *table, const struct go_function *function,
                          uint64_t address);
uint32_t go_table_line(const struct go_table *table, const struct go_function *function,
                       uint64_t address);

/* The innermost inlined call around the address. False if there is none. Its name is "" if there is
 * one that cannot be read. */
bool go_table_inlined_call(const struct go_table *table, const struct go_function *function,
                           uint64_t address, struct go_inlined_call *call);

#endif
