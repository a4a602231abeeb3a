/* Prints what the AArch64 decoder makes of each instruction on the standard input. */
#include <inttypes.h>
#include <stdio.h>

#include "common/arch/decoder.h"

int main(void)
{
    uint32_t word;
    for (uint64_t address = 0; fread(&word, sizeof word, 1, stdin); address += sizeof word) {
        struct cursor code = cursor_over(&word, sizeof word);
        struct jump jump;
        if (aarch64_decoder.jump(code, address, &jump))
            printf("%s %" PRIx64 "\n", jump.is_conditional ? "branch" : "jump", jump.target);
        else if (aarch64_decoder.branch_before(code, address + sizeof word, true, &jump))
            printf("call %" PRIx64 "\n", jump.target);
        else
            puts(aarch64_decoder.may_follow_call(code) ? "indirect call" : "other");
    }
    return 0;
}
