/* A byte says where the units end and their abbreviations begin. Rewriting twice changes no more.
 */
#include "analyzer/symbols/supplementary_forms.h"
#include "common/memory.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct cursor abbreviations = cursor_from(cursor_over(data, size), data[0]);
    size_t units_size = size - cursor_left(&abbreviations) - (data[0] > 0);
    void *copy = must_copy(data, size);
    struct cursor units = cursor_over((uint8_t *)copy + 1, units_size);
    byte_array once = {0}, twice = {0};
    if (rewrite_supplementary_forms(units, abbreviations, &once)) {
        fuzz_check(rewrite_supplementary_forms(units, bytes_cursor(&once), &twice));
        fuzz_check(once.count == twice.count &&
                   memcmp(bytes_cursor(&once).at, bytes_cursor(&twice).at, once.count) == 0);
    }
    free(once.items);
    free(twice.items);
    free(copy);
    return 0;
}
