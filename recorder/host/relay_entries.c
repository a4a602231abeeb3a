#include "recorder/host/relay_entries.h"

void (*_Atomic sr_relay_body)(int number, siginfo_t *info, void *context, unsigned index);

/* clang-format off */
#define FOR_16(each, high)                                                                         \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5)            \
    each(high##6) each(high##7) each(high##8) each(high##9) each(high##a) each(high##b)            \
    each(high##c) each(high##d) each(high##e) each(high##f)
#define FOR_EACH_INDEX(each)                                                                       \
    FOR_16(each, 0x0) FOR_16(each, 0x1) FOR_16(each, 0x2) FOR_16(each, 0x3) FOR_16(each, 0x4)      \
    FOR_16(each, 0x5) FOR_16(each, 0x6) FOR_16(each, 0x7) FOR_16(each, 0x8) FOR_16(each, 0x9)      \
    FOR_16(each, 0xa) FOR_16(each, 0xb) FOR_16(each, 0xc) FOR_16(each, 0xd) FOR_16(each, 0xe)      \
    FOR_16(each, 0xf)
#define DEFINE_RELAY(index)                                                                        \
    SR_SIGNAL_EDGE static void sr_relay_##index(int number, siginfo_t *info, void *context)        \
    {                                                                                              \
        sr_relay_body(number, info, context, index);                                               \
    }
#define NAME_RELAY(index) sr_relay_##index,

FOR_EACH_INDEX(DEFINE_RELAY)
sr_handler *const sr_relay_entries[] = {FOR_EACH_INDEX(NAME_RELAY)};
/* clang-format on */

unsigned sr_relay_entry_index(sr_handler *handler)
{
    unsigned index = 0;
    while (index < SR_SAVED_ACTIONS && sr_relay_entries[index] != handler)
        index++;
    return index;
}
