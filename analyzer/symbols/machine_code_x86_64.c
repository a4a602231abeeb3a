#include "analyzer/symbols/machine_code.h"

static bool accept(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    if (cursor_left(code) < size || memcmp(code->at, bytes, size) != 0)
        return false;
    code->at += size;
    return true;
}

static bool accept_conditional_jump(struct cursor *code)
{
    return cursor_byte(code) == 0x0f && (cursor_byte(code) & 0xf0) == 0x80;
}

bool decode_jump(const struct elf_file *file, struct cursor code, uint64_t address,
                 struct jump *jump)
{
    if (file->header.e_machine != EM_X86_64)
        return false;
    const uint8_t *start = code.at;
    accept(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    accept(&code, "\xf2");             /* bnd */
    jump->through_slot = accept(&code, "\xff\x25");
    jump->is_conditional = !jump->through_slot && !accept(&code, "\xe9");
    if (jump->is_conditional && !accept_conditional_jump(&code))
        return false;
    int32_t displacement = (int32_t)cursor_fixed(&code, 4);
    jump->end = address + (uint64_t)(code.at - start);
    jump->target = jump->end + (uint64_t)displacement;
    return !code.failed;
}

bool decode_branch_before(const struct elf_file *file, uint64_t end, bool is_call,
                          struct jump *branch)
{
    struct cursor code = elf_file_bytes_at(file, end - 6);
    *branch = (struct jump){.end = end};
    branch->through_slot = accept(&code, is_call ? "\xff\x15" : "\xff\x25");
    if (!branch->through_slot && (cursor_fixed(&code, 2) >> 8) != (is_call ? 0xe8 : 0xe9))
        return false;
    branch->target = end + (uint64_t)(int32_t)cursor_fixed(&code, 4);
    return file->header.e_machine == EM_X86_64 && !code.failed;
}

bool is_signal_trampoline(const struct elf_file *file, uint64_t address)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t expected[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    struct cursor code = elf_file_bytes_at(file, address);
    return file->header.e_machine == EM_X86_64 && cursor_left(&code) >= sizeof expected &&
           memcmp(code.at, expected, sizeof expected) == 0;
}
