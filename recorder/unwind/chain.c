#include "recorder/unwind/chain.h"

enum {
    MOST_RECORDS = 1024, /* so many do not come about by chance */
    V8_ENTRY = 2,        /* the first word of such a frame */
    V8_CONSTRUCT_ENTRY = 4,
};

struct sr_chain sr_chain_follow(const struct sr_memory *memory, uint64_t record)
{
    for (unsigned count = 1; memory->code_at && record % 8 == 0; count++) {
        uint64_t next, pc;
        if (!sr_read(memory, record, &next, sizeof next) ||
            !sr_read(memory, record + sizeof next, &pc, sizeof pc))
            break;
        pc = sr_strip_signature(memory, pc);
        enum sr_code code = memory->code_at(memory->context, pc - 1);
        if (code == SR_CODE_OF_MODULE)
            return (struct sr_chain){record, sr_code_follows_call(memory, pc)};
        if (code == SR_CODE_NONE || next <= record || next - record > SR_LARGEST_GUESSED_FRAME)
            break;
        if (count == MOST_RECORDS)
            return (struct sr_chain){record, true};
        record = next;
    }
    return (struct sr_chain){record, false};
}

/* Anywhere else, that word is some variable. */
bool sr_chain_enters_v8(const struct sr_memory *memory, uint64_t address, uint64_t record)
{
    uint64_t type;
    return sr_read(memory, record - sizeof type, &type, sizeof type) &&
           (type == V8_ENTRY || type == V8_CONSTRUCT_ENTRY) && memory->is_in_v8 &&
           memory->is_in_v8(memory->context, address);
}
