/* The start of a unit in .debug_info or .debug_types, for code that works before libdw does. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_UNIT_HEADER_H
#define STACKREEL_ANALYZER_SYMBOLS_UNIT_HEADER_H

#include "common/cursor.h"

struct unit_header {
    uint64_t version;
    size_t offset_size;          /* 4 or 8 */
    struct cursor abbrev_offset; /* the bytes of that field */
};

/* Steps over the whole unit. */
static inline struct unit_header read_unit_header(struct cursor *units)
{
    uint64_t length = cursor_fixed(units, 4);
    struct unit_header header = {.offset_size = length == UINT32_MAX ? 8 : 4};
    struct cursor body = cursor_take(units, length == UINT32_MAX ? cursor_fixed(units, 8) : length);
    header.version = cursor_fixed(&body, 2);
    cursor_take(&body, header.version >= 5 ? 2 : 0); /* the unit's type and an address's size */
    header.abbrev_offset = cursor_take(&body, header.offset_size);
    if (body.failed)
        cursor_fail(units);
    return header;
}

#endif
