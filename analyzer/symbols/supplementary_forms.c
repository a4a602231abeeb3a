#include "analyzer/symbols/supplementary_forms.h"

#include <dwarf.h>

#include "analyzer/symbols/unit_header.h"
#include "common/memory.h"

enum {
    MAX_GROWTH = 4 /* a form's code gains a byte; far more means that tables overlap */
};

static uint64_t copy_varint(struct cursor *from, byte_array *to)
{
    const uint8_t *start = from->at;
    uint64_t value = cursor_varint(from);
    bytes_append(to, cursor_over(start, (size_t)(from->at - start)));
    return value;
}

static bool rewrite_attributes(struct cursor *table, size_t offset_size, byte_array *rewritten)
{
    for (;;) {
        uint64_t name = copy_varint(table, rewritten), form = cursor_varint(table);
        if (form == (offset_size == 4 ? DW_FORM_ref_sup8 : DW_FORM_ref_sup4))
            return false;
        if (form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)
            form = DW_FORM_GNU_ref_alt;
        bytes_append_varint(rewritten, form);
        if (form == DW_FORM_implicit_const)
            copy_varint(table, rewritten);
        if (!name && !form)
            return !table->failed;
    }
}

static bool rewrite_table(struct cursor table, size_t offset_size, byte_array *rewritten)
{
    while (copy_varint(&table, rewritten)) { /* an entry's code, its tag, and if it has children */
        copy_varint(&table, rewritten);
        copy_varint(&table, rewritten);
        if (!rewrite_attributes(&table, offset_size, rewritten))
            return false;
    }
    return !table.failed;
}

bool rewrite_supplementary_forms(struct cursor units, struct cursor abbreviations,
                                 byte_array *rewritten)
{
    struct reel_table new_offsets = {0}; /* plus 1, by the old ones: units share tables */
    size_t limit = rewritten->count + MAX_GROWTH * cursor_left(&abbreviations);
    bool ok = true;
    while (ok && cursor_left(&units)) {
        struct unit_header unit = read_unit_header(&units);
        uint64_t old = cursor_fixed_at(unit.abbrev_offset, 0, unit.offset_size);
        uint64_t known = reel_table_find(&new_offsets, reel_hash_word(old));
        uint64_t offset = known ? known - 1 : rewritten->count;
        ok = !units.failed && offset <= limit;
        if (ok && !known) {
            table_add(&new_offsets, reel_hash_word(old), offset + 1);
            ok = rewrite_table(cursor_from(abbreviations, old), unit.offset_size, rewritten);
        }
        if (ok)
            memcpy((void *)unit.abbrev_offset.at, &offset, unit.offset_size);
    }
    reel_table_deinit(&new_offsets);
    return ok;
}
