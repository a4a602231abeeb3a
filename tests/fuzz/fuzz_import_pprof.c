/* pprof's protobuf, after gzip. */
#include "tests/fuzz/import_target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{

    return fuzz_import("", 0, data, size);
}
