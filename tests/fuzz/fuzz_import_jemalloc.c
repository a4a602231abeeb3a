/* jemalloc's heap_v2. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char start[] = "heap_v2/512\n";
    return fuzz_import(start, strlen(start), data, size);
}
