/* Any bytes, as .debug_line and as the string sections, give a table that can be searched. */
#include "analyzer/symbols/line_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor bytes = cursor_over(data, size);
    struct line_table table = {0};
    struct interner strings = {0};
    line_table_read(&table, &(struct line_sections){bytes, bytes, bytes, 1}, 0, "../build");
    for (size_t i = 0; i < table.rows.count && i < 100; i++) {
        uint64_t address = table.rows.items[i].address;
        const struct line_row *row = line_table_find(&table, address);
        fuzz_check(!row || row->address <= address);
        line_table_path(&table, row ? row->file : i, &strings);
    }
    interner_deinit(&strings);
    line_table_deinit(&table);
    return 0;
}
