/* gperftools' heap profile and its memory map. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char start[] = "heap profile: 1: 8 [2: 16] @ heap_v2/512\n";
    return fuzz_import(start, strlen(start), data, size);
}
