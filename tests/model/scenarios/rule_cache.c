/* Two threads put rules for different addresses into one entry, while a third looks them up. */
#include "recorder/unwind/rules.h"
#include "tests/model/model.h"

enum {
    STAMP = 0x5eed01,
    FIRST_PC = 0x401000,
    SAME_ENTRY = 4 << SR_RULE_CACHE_BITS,
};

static bool is_announced[2];

static uint64_t pc_of(unsigned module)
{
    return FIRST_PC + module * SAME_ENTRY;
}

static uint64_t cfa_offset_of(unsigned module)
{
    return 16 + 16 * module;
}

static void announce_and_store(unsigned module)
{
    is_announced[module] = true;
    sr_rule_store(pc_of(module), cfa_offset_of(module), STAMP, STAMP);
}

static void store_first(void)
{
    announce_and_store(0);
}

static void store_second(void)
{
    announce_and_store(1);
}

static void check(unsigned module, uint64_t rule)
{
    model_expect(sr_rule_cfa_offset(rule) == cfa_offset_of(module), "a rule is another's");
    model_expect(is_announced[module], "a rule comes before its module");
}

/* As a walk does, which tries the other ways only after that. */
static void look_up(void)
{
    for (unsigned module = 0; module < 2; module++) {
        uint64_t stamp, rule = sr_rule_at(pc_of(module), 0, &stamp);
        if (stamp != STAMP)
            rule = model_is_deep() ? sr_rule_find(pc_of(module), STAMP) : 0;
        if (rule)
            check(module, rule);
    }
}

static void check_entries(void)
{
    for (unsigned module = 0; module < 2; module++) {
        uint64_t rule = sr_rule_find(pc_of(module), STAMP);
        if (rule)
            check(module, rule);
    }
}

const struct scenario rule_cache_scenarios[] = {
    {"rule_cache", NULL, {{store_first}, {store_second}, {look_up}}, check_entries},
    {0},
};
