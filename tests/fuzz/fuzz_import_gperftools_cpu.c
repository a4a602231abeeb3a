/* gperftools' binary CPU profile, and Java's. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t start[] = {0, 3, 0, 1000, 0};
    return fuzz_import(start, sizeof start, data, size);
}
