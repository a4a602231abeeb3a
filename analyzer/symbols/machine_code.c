#include "analyzer/symbols/machine_code.h"

#include <sys/param.h>

static const struct code_decoder *decoder_of(const struct elf_file *file)
{
    return decoder_for(file->header.e_machine);
}

unsigned instruction_alignment(const struct elf_file *file)
{
    return decoder_of(file) ? decoder_of(file)->alignment : 1;
}

unsigned stub_size(const struct elf_file *file)
{
    return decoder_of(file) ? decoder_of(file)->stub_size : 16;
}

static struct cursor code_before(const struct elf_file *file, uint64_t end)
{
    const GElf_Phdr *segment = elf_file_segment_at(file, end - 1);
    if (!segment || !(segment->p_flags & PF_X))
        return cursor_over("", 0);
    uint64_t size = MIN(decoder_of(file)->look_back, end - segment->p_vaddr);
    struct cursor rest = elf_file_bytes_at(file, end - size);
    return cursor_take(&rest, size);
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
    return decoder && decoder->branch_before(code_before(file, end), end, is_call, branch);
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
    return !decoder || (address % decoder->alignment == 0 &&
                        decoder->may_follow_call(code_before(file, address)));
}

bool is_signal_trampoline(const struct elf_file *file, uint64_t address)
{
    const struct code_decoder *decoder = decoder_of(file);
    return decoder && decoder->is_signal_trampoline(elf_file_bytes_at(file, address));
}

bool is_in_veneer(const struct elf_file *file, uint64_t address)
{
    const struct code_decoder *decoder = decoder_of(file);
    for (unsigned back = 0; decoder && back < decoder->veneer_size; back += decoder->alignment) {
        uint64_t start = address - address % decoder->alignment - back;
        struct jump jump;
        if (decoder->jump(elf_file_bytes_at(file, start), start, &jump) && jump.is_veneer &&
            address < jump.end)
            return true;
    }
    return false;
}

uint64_t erratum_stub_origin(const struct elf_file *file, uint64_t address)
{
    const struct code_decoder *decoder = decoder_of(file);
    if (!decoder || !decoder->veneer_size)
        return 0;
    uint64_t size = decoder->alignment, back, forth;
    for (uint64_t at = 0, word = address - address % size; at <= size; at += size) {
        uint64_t stub = word - at;
        if (decode_only_jump(file, stub + size, size, &back) &&
            decode_only_jump(file, back - size, size, &forth) && forth == stub)
            return back - size;
    }
    return 0;
}
