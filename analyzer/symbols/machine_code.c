#include "analyzer/symbols/machine_code.h"

#include "common/array.h"

static const struct code_decoder *decoder_of(const struct elf_file *file)
{
    static const struct code_decoder *const decoders[] = {&x86_64_decoder};
    for (size_t i = 0; i < REEL_COUNT_OF(decoders); i++)
        if (decoders[i]->machine == file->header.e_machine)
            return decoders[i];
    return NULL;
}

bool decode_jump(const struct elf_file *file, struct cursor code, uint64_t address,
                 struct jump *jump)
{
    const struct code_decoder *decoder = decoder_of(file);
    return decoder && decoder->jump(code, address, jump);
}

bool decode_only_jump(const struct elf_file *file, uint64_t address, uint64_t size,
                      uint64_t *target)
{
    const struct code_decoder *decoder = decoder_of(file);
    struct cursor segment = elf_file_bytes_at(file, address);
    return decoder && decoder->only_jump(cursor_take(&segment, size), address, target);
}

bool decode_branch_before(const struct elf_file *file, uint64_t end, bool is_call,
                          struct jump *branch)
{
    const struct code_decoder *decoder = decoder_of(file);
    return decoder && decoder->branch_before(elf_file_bytes_at(file, end - decoder->branch_size),
                                             end, is_call, branch);
}

bool decode_address_used(const struct elf_file *file, struct cursor code, uint64_t address,
                         uint64_t *used)
{
    const struct code_decoder *decoder = decoder_of(file);
    return decoder && decoder->address_used(code, address, file->header.e_type == ET_EXEC, used);
}

bool may_follow_call(const struct elf_file *file, uint64_t address)
{
    const struct code_decoder *decoder = decoder_of(file);
    if (!decoder)
        return true;
    uint64_t call = address - decoder->call_size;
    const GElf_Phdr *segment = elf_file_segment_at(file, call);
    return segment && (segment->p_flags & PF_X) &&
           decoder->may_follow_call(elf_file_bytes_at(file, call));
}

bool is_signal_trampoline(const struct elf_file *file, uint64_t address)
{
    const struct code_decoder *decoder = decoder_of(file);
    return decoder && decoder->is_signal_trampoline(elf_file_bytes_at(file, address));
}
