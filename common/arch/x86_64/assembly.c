/* The code that a patched function jumps to. At a function's entry, %rax, %r11, %xmm0 and the flags
 * hold nothing, unless it takes floating-point or variable arguments. */
#include "common/arch/arch.h"
#include "common/arch/x86_64/opcodes.h"

enum condition {
    EQUAL = 4,
    NOT_EQUAL = 5,
    BELOW_OR_EQUAL = 6,
};

static void put(struct sr_assembly *assembly, const void *bytes, size_t size)
{
    assembly->failed |= size > (size_t)(assembly->end - assembly->at);
    if (assembly->failed)
        return;
    memcpy(assembly->at, bytes, size);
    assembly->at += size;
}

/* An instruction that ends in a number of `size` bytes. */
static void put_instruction(struct sr_assembly *assembly, const char *bytes, size_t count,
                            uint64_t number, size_t size)
{
    assembly->failed |= assembly->moved == assembly->moved_end;
    if (!assembly->failed)
        *assembly->moved++ = (struct sr_moved){(uint64_t)assembly->at, assembly->origin};
    put(assembly, bytes, count);
    put(assembly, &number, size);
}

#define PUT(assembly, literal, number, size)                                                       \
    put_instruction(assembly, literal, sizeof(literal) - 1, (uint64_t)(number), size)

/* From the end of an instruction of `size` bytes that is put next. */
static uint64_t distance(struct sr_assembly *assembly, size_t size, uint64_t target)
{
    uint64_t difference = target - ((uint64_t)assembly->at + size);
    assembly->failed |= (uint64_t)(int32_t)difference != difference;
    return difference;
}

#define PUT_RELATIVE(assembly, literal, target)                                                    \
    PUT(assembly, literal, distance(assembly, sizeof(literal) + 3, (uint64_t)(target)), 4)

static void put_branch(struct sr_assembly *assembly, unsigned condition, uint64_t target)
{
    int64_t near = (int64_t)distance(assembly, 2, target);
    if (near == (int8_t)near)
        put_instruction(assembly, (char[]){(char)(0x70 | condition)}, 1, (uint64_t)near, 1);
    else
        put_instruction(assembly, (char[]){0x0f, (char)(0x80 | condition)}, 2,
                        distance(assembly, 6, target), 4);
}

void sr_assemble_jump(struct sr_assembly *assembly, uint64_t target)
{
    PUT_RELATIVE(assembly, "\xe9", target);
}

/* Linux checks none in a program. */
void sr_assemble_landing(struct sr_assembly *assembly)
{
    (void)assembly;
}

void sr_assemble_hook_jump(struct sr_assembly *assembly, const void *hook, const void *context)
{
    PUT(assembly, "\x48\xb8", context, 8);       /* mov $context, %rax */
    PUT(assembly, "\x66\x48\x0f\x6e\xc0", 0, 0); /* mov %rax, %xmm0 */
    PUT(assembly, "\x48\xb8", hook, 8);          /* mov $hook, %rax */
    PUT(assembly, "\xff\xe0", 0, 0);             /* jmp *%rax */
}

void sr_assemble_countdown(struct sr_assembly *assembly, const struct sr_countdown *countdown,
                           uint64_t otherwise)
{
    PUT(assembly, "\xa1", countdown->epoch, 8);                    /* mov epoch, %eax */
    PUT_RELATIVE(assembly, "\x0b\x05", countdown->gate);           /* or gate, %eax */
    PUT(assembly, "\x64\x3b\x04\x25", countdown->epoch_offset, 4); /* cmp %fs:epoch, %eax */
    put_branch(assembly, NOT_EQUAL, otherwise);
    PUT(assembly, "\x48\x85\xff", 0, 0); /* test %rdi, %rdi */
    put_branch(assembly, EQUAL, otherwise);
    PUT(assembly, "\x64\x48\x8b\x04\x25", countdown->offset, 4); /* mov %fs:count, %rax */
    PUT(assembly, "\x48\x29\xf8", 0, 0);                         /* sub %rdi, %rax */
    put_branch(assembly, BELOW_OR_EQUAL, otherwise);
    PUT(assembly, "\x64\x48\x89\x04\x25", countdown->offset, 4); /* mov %rax, %fs:count */
}

void sr_assemble_filter(struct sr_assembly *assembly, const void *filter, unsigned shift,
                        uint64_t otherwise)
{
    PUT(assembly, "\x48\x89\xf8", 0, 0);     /* mov %rdi, %rax */
    PUT(assembly, "\x48\xc1\xe8", 16, 1);    /* shr $16, %rax */
    PUT(assembly, "\x31\xf8", 0, 0);         /* xor %edi, %eax */
    PUT(assembly, "\xc1\xe8", shift, 1);     /* shr $shift, %eax */
    PUT(assembly, "\x0f\xb7\xc0", 0, 0);     /* movzwl %ax, %eax */
    PUT(assembly, "\x49\xbb", filter, 8);    /* mov $filter, %r11 */
    PUT(assembly, "\x41\x80\x3c\x03", 0, 1); /* cmpb $0, (%r11,%rax) */
    put_branch(assembly, NOT_EQUAL, otherwise);
}

/* RDSSP does nothing where there is none. */
static bool has_shadow_stack(void)
{
    uint64_t pointer = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
    return pointer;
}

static uint64_t operand_of(const struct sr_instruction *instruction)
{
    int32_t displacement;
    memcpy(&displacement, instruction->bytes + instruction->displacement_at, sizeof displacement);
    return instruction->end + (uint64_t)displacement;
}

/* The callee returns to the function's own code, for which there are unwind tables. */
static void put_call(struct sr_assembly *assembly, const struct sr_instruction *call)
{
    assembly->failed |= has_shadow_stack();
    size_t jump_size = call->target ? SR_JUMP_SIZE : SR_JUMP_SIZE + 1;
    PUT(assembly, "\xff\x35", jump_size, 4); /* push the word after the jump */
    /* The stack is now as at any function's entry. */
    assembly->origin = call->target ?: assembly->function;
    if (call->target)
        sr_assemble_jump(assembly, call->target);
    else
        PUT_RELATIVE(assembly, "\xff\x25", operand_of(call));
    put(assembly, &call->end, sizeof call->end);
}

void sr_assemble_moved(struct sr_assembly *assembly, const struct sr_instruction *instruction)
{
    assembly->origin = instruction->address;
    if (!instruction->is_movable) {
        assembly->failed = true;
    } else if (instruction->flow == SR_CALLS) {
        put_call(assembly, instruction);
    } else if (instruction->target && instruction->flow == SR_LEAVES) {
        sr_assemble_jump(assembly, instruction->target);
    } else if (instruction->target) {
        put_branch(assembly, instruction->condition, instruction->target);
    } else {
        size_t size = instruction->end - instruction->address;
        char bytes[16];
        memcpy(bytes, instruction->bytes, size);
        if (instruction->displacement_at) {
            uint32_t displacement = (uint32_t)distance(assembly, size, operand_of(instruction));
            memcpy(bytes + instruction->displacement_at, &displacement, sizeof displacement);
        }
        put_instruction(assembly, bytes, size, 0, 0);
    }
}

void sr_assemble_undoing(struct sr_assembly *assembly, const struct sr_prologue *prologue)
{
    for (size_t i = prologue->count; i--;) {
        const struct sr_undoing *undoing = &prologue->undoings[i];
        assembly->origin = undoing->origin;
        put_instruction(assembly, (const char *)undoing->bytes, undoing->size, 0, 0);
    }
    assembly->origin = assembly->function;
}

void sr_code_jump(uint8_t bytes[SR_JUMP_SIZE], uint64_t address, uint64_t target)
{
    uint32_t displacement = (uint32_t)(target - address - SR_JUMP_SIZE);
    bytes[0] = JUMP_DIRECT;
    memcpy(bytes + 1, &displacement, sizeof displacement);
}

void sr_code_short_jump(uint8_t bytes[SR_SHORT_JUMP_SIZE], uint64_t address, uint64_t target)
{
    bytes[0] = JUMP_SHORT;
    bytes[1] = (uint8_t)(target - address - SR_SHORT_JUMP_SIZE);
}
