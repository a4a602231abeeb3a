#include "analyzer/input/import/machine.h"

#include "analyzer/symbols/range_map.h"

/* A profiler that follows frame pointers may write return addresses as the stack has them. */
static void strip_signatures(struct snapshot *snapshot)
{
    struct range_map code = {0};
    uint64_t highest = 0;
    for (size_t i = 0; i < snapshot->mappings.count; i++) {
        const struct snapshot_mapping *mapping = &snapshot->mappings.items[i];
        if (mapping->start < mapping->end && mapping->end <= LARGEST_USER_ADDRESS + 1) {
            range_map_add(&code, mapping->start, mapping->end, i + 1);
            highest |= mapping->end - 1;
        }
    }
    range_map_seal(&code);
    for (size_t i = 0; i < snapshot->locations.count; i++) {
        struct snapshot_location *location = &snapshot->locations.items[i];
        uint64_t address = location->address & ~signature_mask_above(highest);
        const struct range *found = location->mapping || address == location->address
                                        ? NULL
                                        : range_map_find(&code, address - !location->exact);
        if (found) {
            location->address = address;
            location->mapping = (uint32_t)found->value;
        }
    }
    range_map_deinit(&code);
}

void snapshot_find_machine(struct snapshot *snapshot)
{
    struct machine_clues clues = {0};
    for (size_t i = 0; i < snapshot->mappings.count; i++)
        machine_clues_add(&clues, snapshot->mappings.items[i].path,
                          snapshot->mappings.items[i].start);
    snapshot->machine = machine_by_clues(clues);
    if (snapshot->machine == EM_AARCH64)
        strip_signatures(snapshot);
}
