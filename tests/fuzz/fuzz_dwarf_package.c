/* The input is a package's two indexes, and stands for each of its sections too. */
#include "analyzer/symbols/dwarf_package.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor bytes = cursor_over(data, size);
    struct dwarf_package package = {.compile_units = bytes, .type_units = bytes};
    for (size_t i = 0; i < DWO_SECTION_COUNT; i++)
        package.sections[i] = bytes;
    for (uint64_t slot = 0; slot < 4; slot++) {
        uint64_t id = cursor_fixed_at(bytes, 16 + 8 * slot, 8);
        struct dwo dwo = {0};
        fuzz_check(!dwarf_package_extract(&package, id, &dwo) || dwarf_package_holds(&package, id));
        for (size_t i = 0; i < DWO_SECTION_COUNT; i++)
            fuzz_check(dwo.sections[i].count <= 20 * size);
        dwo_deinit(&dwo);
    }
    return 0;
}
