/* Reads lines of an address and an instruction's bytes, and prints how the recorder decodes each:
 * its end, and where it branches or what it addresses relative to itself. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __x86_64__
#include "common/arch/x86_64/instruction.c" /* NOLINT(bugprone-suspicious-include) */

static uint64_t operand_of(const struct sr_instruction *found)
{
    int32_t displacement;
    memcpy(&displacement, found->bytes + found->displacement_at, sizeof displacement);
    return found->displacement_at ? found->end + (uint64_t)displacement : 0;
}
#else
#include "common/arch/aarch64/instruction.c" /* NOLINT(bugprone-suspicious-include) */

static uint64_t operand_of(const struct sr_instruction *found)
{
    uint32_t code;
    memcpy(&code, found->bytes, sizeof code);
    if (is_page_address(code))
        return page_address(code, found->address);
    return is_near_address(code) || is_literal_load(code) ? near_address(code, found->address) : 0;
}
#endif

int main(void)
{
    for (char line[256], *rest; fgets(line, sizeof line, stdin);) {
        uint8_t bytes[32] = {0};
        uint64_t address = strtoull(line, &rest, 16);
        for (size_t i = 0; i < 16; i++)
            bytes[i] = (uint8_t)strtoul(rest, &rest, 16);
        struct sr_instruction found = {.bytes = bytes};
        sr_instruction_decode(&(struct sr_section){bytes, sizeof bytes, address}, address, &found);
        printf("%" PRIx64 " %" PRIx64 "\n", found.end, operand_of(&found) ?: found.target);
    }
    return 0;
}
