/* Go's debug=1 text, C++ contention, Java's text, threadz, and the text reader under them. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{

    return fuzz_import("", 0, data, size);
}
