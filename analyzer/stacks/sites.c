#include "analyzer/stacks/sites.h"

#include <inttypes.h>

#include "analyzer/symbols/folded.h"
#include "analyzer/symbols/outlined.h"
#include "common/memory.h"
#include "common/text/strings.h"

struct sites {
    struct binaries *binaries;
    struct locations *locations;
    struct reel_table by_address;
    struct reel_table links;
    source_frames scratch;
    REEL_ARRAY(struct site *) list;
};

static void convert_scratch(struct sites *sites, struct frame *frames)
{
    for (size_t i = 0; i < sites->scratch.count; i++) {
        const struct module *module = sites->scratch.items[i].module;
        frames[i] = locations_frame(sites->locations, &sites->scratch.items[i]);
        if (module &&
            (sites->binaries->list.items[module->id]->recorded.flags & REEL_MODULE_RECORDER))
            frames[i].flags |= FRAME_RECORDER;
    }
}

static void symbolize(struct sites *sites, struct code_address code)
{
    struct interner *strings = &sites->binaries->strings;
    sites->scratch.count = 0;
    if (!code.binary) {
        struct source_frame frame = {
            .function = intern_and_free(strings, must_format("0x%" PRIx64, code.address)),
            .file = intern_string(strings, ""),
            .flags = FRAME_UNNAMED | FRAME_NO_INLINE_DATA,
        };
        array_push(&sites->scratch, frame);
        return;
    }
    symbolize_in_parent(code.binary, code.address, &sites->scratch);
    /* A stripped function is named by its start, so that it is one row of a profile. */
    struct source_frame *outermost = &sites->scratch.items[sites->scratch.count - 1];
    const struct elf_file *file = code.binary->files.binary;
    if ((outermost->flags & FRAME_UNNAMED) && file)
        outermost->function =
            binary_offset_name(code.binary, elf_file_function_start(file, code.address));
}

static uint8_t losses_of(const struct binary *binary)
{
    if (binary->recorded.flags & REEL_MODULE_RECORDER)
        return 0;
    if (binary->module.debug_info == DEBUG_INFO_MISSING)
        return 1u << STACK_LOSS_BINARY_MISSING;
    return binary->module.debug_info == DEBUG_INFO_REBUILT ? 1u << STACK_LOSS_BINARY_REBUILT : 0;
}

static bool is_api(const char *function)
{
    static const char *const names[] = {"stackreel_event", "stackreel_event_pcs", "stackreel_kind",
                                        "stackreel_label", "stackreel_mark",      "stackreel_start",
                                        "stackreel_stop"};
    for (size_t i = 0; i < REEL_COUNT_OF(names) && has_prefix(function, "stackreel_"); i++)
        if (strcmp(function, names[i]) == 0)
            return true;
    return false;
}

/* With LTO the API may be inlined into the program, and more of the recorder into it. */
static void mark_api_frames(struct site *site)
{
    for (size_t i = site->count; i-- > 0;) {
        site->is_in_api |= is_api(site->frames[i].location->function);
        site->frames[i].flags |= site->is_in_api ? FRAME_RECORDER : 0;
    }
}

/* `entry` is the call or jump that led to the function, or zero. */
static struct site *make_site(struct sites *sites, struct code_address code,
                              struct code_address entry)
{
    uint64_t raw_address = code.address;
    if (code.binary)
        code.address = binary_origin_of(code.binary, code.address);
    symbolize(sites, code);
    bool is_borrowed = code.binary && !name_folded_function(code, entry, &sites->scratch);
    struct site *site = must_alloc(1, sizeof *site + sites->scratch.count * sizeof *site->frames);
    site->raw_address = raw_address;
    site->code = code;
    site->entry = entry;
    site->is_borrowed = is_borrowed;
    site->count = (uint32_t)sites->scratch.count;
    convert_scratch(sites, site->frames);
    mark_api_frames(site);
    if (code.binary) {
        site->losses = losses_of(code.binary);
        site->owner = binary_function_at(code.binary, code.address);
        if (!site->owner)
            site->owner = symtab_find(&code.binary->symtab, code.address);
    }
    return site;
}

static bool is_same_address(struct code_address a, struct code_address b)
{
    return a.address == b.address && a.binary == b.binary;
}

static struct site *get_site(struct sites *sites, struct code_address code,
                             struct code_address entry)
{
    uint64_t hash =
        reel_hash_word(code.address ^ (uintptr_t)code.binary << 20 ^ entry.address << 32);
    struct reel_probe probe = reel_table_probe(&sites->by_address, hash);
    for (uintptr_t item; (item = reel_table_next(&sites->by_address, &probe));) {
        struct site *site = (struct site *)item;
        if (site->code.binary == code.binary && site->raw_address == code.address &&
            is_same_address(site->entry, entry))
            return site;
    }
    struct site *site = make_site(sites, code, entry);
    table_add(&sites->by_address, hash, site);
    return site;
}

struct site *sites_get(struct sites *sites, struct code_address code)
{
    return get_site(sites, code, (struct code_address){0});
}

struct site *sites_get_called(struct sites *sites, const struct expansion *expansion,
                              struct site *site, struct site *call)
{
    if (!call->code.binary || call->is_borrowed)
        return site;
    const struct tail_link *link = sites_link(sites, expansion, call, site);
    return get_site(sites, site->code, link && link->count ? link->last_jump : call->code);
}

static const struct tail_link *get_link(struct sites *sites, const struct tail_link *key,
                                        const struct tail_query *query)
{
    uint64_t hash =
        reel_hash_word(reel_hash_word((uintptr_t)key->call) ^ (uintptr_t)key->callee ^ key->others);
    struct reel_probe probe = reel_table_probe(&sites->links, hash);
    for (uintptr_t item; (item = reel_table_next(&sites->links, &probe));) {
        const struct tail_link *link = (const struct tail_link *)item;
        if (link->call == key->call && link->callee == key->callee && link->others == key->others)
            return link;
    }
    sites->scratch.count = 0;
    struct code_address last_jump = {0};
    enum tail_result result = tail_calls_restore(query, &sites->scratch, &last_jump);
    struct tail_link *link =
        must_alloc(1, sizeof *link + sites->scratch.count * sizeof *link->frames);
    *link = *key;
    link->result = result;
    link->last_jump = last_jump;
    link->count = (uint32_t)sites->scratch.count;
    convert_scratch(sites, link->frames);
    table_add(&sites->links, hash, link);
    return link;
}

static bool is_entry(void *matcher, const char *function)
{
    return rule_matcher_is_entry(matcher, function);
}

const struct tail_link *sites_link(struct sites *sites, const struct expansion *expansion,
                                   struct site *call, const struct site *callee)
{
    struct rule_matcher *matcher = expansion->matcher;
    if (!call->call_checked) {
        call->call_checked = true;
        call->has_known_target = call->code.binary && call_has_known_target(call->code);
    }
    struct tail_link key = {.call = call, .callee = callee ? callee->owner : matcher};
    if (!call->has_known_target || !key.callee ||
        (call->last_link && call->last_link->result == TAIL_NEVER))
        return NULL;
    struct tail_query query = {.call = call->code,
                               .is_call_borrowed = call->is_borrowed,
                               .is_entry = is_entry,
                               .context = matcher};
    if (callee)
        query.callee = callee->code;
    if (!call->last_link || call->last_link->callee != key.callee)
        call->last_link = get_link(sites, &key, &query);
    if (call->last_link->result != TAIL_ELSEWHERE)
        return call->last_link;
    /* Only this stack's binaries are asked, so that no result depends on the order of inputs. */
    query.others = expansion->distinct_binaries.items;
    query.other_count = expansion->distinct_binaries.count;
    for (size_t i = 0; i < query.other_count; i++)
        key.others = reel_hash_word(key.others ^ (uintptr_t)query.others[i]);
    return get_link(sites, &key, &query);
}

struct site **sites_list(struct sites *sites, size_t count)
{
    array_reserve(&sites->list, count);
    return sites->list.items;
}

void *sites_create(struct expansion *expansion)
{
    struct sites sites = {.binaries = &expansion->binaries, .locations = &expansion->locations};
    return must_copy(&sites, sizeof sites);
}

void sites_destroy(void *state)
{
    struct sites *sites = state;
    reel_table_deinit_items(&sites->by_address);
    reel_table_deinit_items(&sites->links);
    free(sites->scratch.items);
    free(sites->list.items);
    free(sites);
}
