/* Any bytes as machine code, for each processor's decoder. The first eight are its address. */
#include <sys/param.h>

#include "common/arch/decoder.h"
#include "tests/fuzz/fuzz.h"

static void decode(const struct code_decoder *decoder, struct cursor code, uint64_t address)
{
    size_t size = cursor_left(&code);
    struct jump jump;
    uint64_t target;
    bool is_jump = decoder->jump(code, address, &jump);
    if (is_jump) {
        fuzz_check(jump.end - address - 1 < size && jump.end % decoder->alignment == 0);
        fuzz_check(jump.through_slot + jump.is_conditional + jump.is_veneer <= 1);
    }
    if (decoder->only_jump(code, address, &target) && is_jump)
        fuzz_check(target == jump.target && jump.end == address + size);
    decoder->address_used(code, address, address & 8, &target);
    decoder->is_signal_trampoline(code);

    struct cursor before = cursor_take(&code, MIN(size, decoder->look_back));
    uint64_t end = address + cursor_left(&before);
    for (int is_call = 0; is_call < 2; is_call++)
        if (decoder->branch_before(before, end, is_call, &jump))
            fuzz_check(jump.end == end && !jump.is_veneer);
    bool may_be_call = decoder->may_follow_call(before);
    if (cursor_left(&before) == decoder->look_back &&
        decoder->branch_before(before, end, true, &jump))
        fuzz_check(may_be_call);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor code = cursor_over(data, size);
    uint64_t address = cursor_fixed(&code, 8);
    decode(&x86_64_decoder, code, address);
    decode(&aarch64_decoder, code, address);
    return 0;
}
