#include "analyzer/symbols/call_target.h"

#include <dwarf.h>

#include "common/search.h"

enum {
    MOST_VENEERS = 4 /* in a row */
};

const struct call_site *call_site_from(struct function *function, uint64_t address)
{
    function_index_calls(function);
    const struct call_site *calls = function->calls.items;
    size_t before = partition_point(i, function->calls.count, calls[i].address < address);
    return before < function->calls.count ? &calls[before] : NULL;
}

static const struct call_site *call_site_at(struct function *function, uint64_t address)
{
    const struct call_site *site = function ? call_site_from(function, address) : NULL;
    return site && site->address == address ? site : NULL;
}

/* How well a symbol fits a call by name; 0 if the caller cannot have meant it. */
static int fitness(struct binary *binary, const struct symbol *symbol,
                   const struct call_target *target, bool is_callers)
{
    bool is_clone = symbol->name[symbol_stem_size(symbol->name, LANGUAGE_C)] == '.';
    struct function *function = binary_function_at(binary, symbol->address);
    if (is_callers && function &&
        routine_of(&binary->routines, &function->die, function->unit) == target->routine)
        return is_clone ? 3 : 6;
    if (symbol->is_global)
        return symbol->is_obsolete ? 4 : 5;
    return is_callers ? 2 - is_clone : 0; /* linkers make hidden symbols local */
}

/* If several functions fit equally well, the target gets a binary but no function. */
static void find_by_name(struct binary *binary, bool is_callers, struct call_target *target)
{
    int best = 0;
    struct symbol_search search = {0};
    for (const struct symbol *symbol;
         (symbol = symtab_next_named(&binary->symtab, target->symbol, &search));) {
        int fit = fitness(binary, symbol, target, is_callers);
        struct function *function =
            symbol->is_ifunc ? NULL : binary_function_at(binary, symbol->address);
        if (fit > best) {
            best = fit;
            target->binary = binary;
            target->function = function;
            target->entry = symbol->is_ifunc ? 0 : symbol->address;
        } else if (fit == best && symbol->address != target->entry &&
                   (!function || function != target->function)) {
            target->function = NULL;
            target->entry = 0;
        }
    }
}

void target_find_export(struct call_target *target, struct binary *binary)
{
    if (binary && target->symbol && !target->binary)
        find_by_name(binary, false, target);
}

/* The jump as the compiler wrote it, before a linker led it through veneers. */
static struct jump past_veneers(struct binary *binary, struct jump jump)
{
    const struct elf_file *file = binary->files.binary;
    for (int count = 0; count < MOST_VENEERS && !jump.through_slot; count++) {
        const struct symbol *symbol = symtab_find(&binary->symtab, jump.target);
        struct jump next;
        if (!decode_jump(file, elf_file_bytes_at(file, jump.target), jump.target, &next) ||
            !(next.is_veneer || (symbol && symbol_is_veneer(symbol->name) && !next.through_slot)))
            break;
        jump.target = next.target;
    }
    return jump;
}

static struct call_target import_at(struct binary *binary, const struct jump *jump)
{
    struct call_target target = {0};
    const struct symbol *stub = symtab_find(&binary->symtab, jump->target);
    if (jump->through_slot)
        target.symbol = symtab_import(&binary->symtab, jump->target);
    else if (stub && stub->is_stub && stub->address == jump->target && *stub->name)
        target.symbol = stub->name;
    target_find_export(&target, binary);
    return target;
}

struct call_target target_of_jump(struct binary *binary, const struct jump *coded)
{
    struct jump jump = past_veneers(binary, *coded);
    const struct symbol *symbol = symtab_find(&binary->symtab, jump.target);
    if (jump.through_slot || !symbol || symbol->is_stub || symbol->address != jump.target)
        return import_at(binary, &jump);
    return (struct call_target){.symbol = symbol->name,
                                .binary = binary,
                                .entry = jump.target,
                                .function = binary_function_at(binary, jump.target),
                                .is_exact = true};
}

struct call_target target_of_import(struct binary *binary, const struct jump *coded)
{
    struct jump jump = past_veneers(binary, *coded);
    const struct symbol *symbol =
        jump.through_slot ? NULL : symtab_find(&binary->symtab, jump.target);
    return symbol && symbol_is_fragment(symbol->name) ? target_of_jump(binary, &jump)
                                                      : import_at(binary, &jump);
}

/* The instruction is tried before DWARF, because it tells clones apart, and compilers leave some
 * calls undescribed: all at -O0, builtins, and under LTO some to other files. Its target counts
 * only if it is the very start of a function. */
static struct call_target target_of_code(struct binary *binary, const struct call_site *site)
{
    const struct elf_file *file = binary->files.binary;
    struct jump branch;
    if (!file ||
        !(site->is_at_start
              ? decode_jump(file, elf_file_bytes_at(file, site->address), site->address, &branch)
              : decode_branch_before(file, site->address + 1, !site->is_tail, &branch)))
        return (struct call_target){0};
    return target_of_jump(binary, &branch);
}

static struct call_target target_of_origin(struct binary *binary, const struct function *caller,
                                           Dwarf_Die site)
{
    Dwarf_Die origin;
    if (!(die_reference(&site, DW_AT_call_origin, &origin) ||
          die_reference(&site, DW_AT_abstract_origin, &origin)) ||
        dwarf_tag(&origin) != DW_TAG_subprogram)
        return (struct call_target){0};
    struct call_target target = {
        .symbol = die_symbol_name(&origin),
        .routine = routine_of(&binary->routines, &origin, caller->unit),
    };
    uint64_t address = die_address(&origin);
    if (address && (target.function = binary_function_at(binary, address))) {
        target.binary = binary;
        target.is_exact = true;
    } else if (target.symbol) {
        find_by_name(binary, true, &target);
    }
    return target;
}

struct call_target target_of_site(struct binary *binary, const struct function *caller,
                                  const struct call_site *site)
{
    struct call_target target = target_of_code(binary, site);
    return target_is_known(&target) ? target : target_of_origin(binary, caller, site->die);
}

struct call_target target_of_call(struct binary *binary, uint64_t address)
{
    struct call_target target = target_of_code(binary, &(struct call_site){.address = address});
    struct function *caller = target_is_known(&target) ? NULL : binary_function_at(binary, address);
    const struct call_site *site = call_site_at(caller, address);
    return site && !site->is_tail ? target_of_origin(binary, caller, site->die) : target;
}

struct call_target target_in_source(struct binary *binary, uint64_t address)
{
    struct function *caller = binary_function_at(binary, address);
    const struct call_site *site = call_site_at(caller, address);
    struct call_target coded =
        target_of_code(binary, site ? site : &(struct call_site){.address = address});
    struct call_target named =
        site ? target_of_origin(binary, caller, site->die) : (struct call_target){0};
    /* An address in the code is the same for all folded functions. An import has a name. */
    return target_is_known(&named) || coded.is_exact ? named : coded;
}
