#include "common/binary/go_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct go_table table;
    if (!go_table_init(&table, cursor_over(data, size)))
        return 0;
    for (size_t i = 0; i < table.count && i < 8; i++) {
        struct go_function function, found, parent;
        if (!go_table_function(&table, i, &function))
            continue;
        fuzz_check(go_table_frame_size(&table, &function, function.end - 1) >= -1);
        if (go_table_find(&table, function.start, &found))
            fuzz_check(found.start <= function.start && function.start < found.end);
        if (go_table_parent(&table, &function, &parent))
            fuzz_check(strlen(parent.name) < strlen(function.name));
    }
    return 0;
}
