#include "analyzer/symbols/symtab.h"

#include <strings.h>

#include "analyzer/symbols/machine_code.h"
#include "analyzer/symbols/names.h"
#include "common/memory.h"
#include "common/text/strings.h"

enum {
    VERSION_HIDDEN = 0x8000
};

static bool is_code(const struct elf_file *file, const GElf_Sym *entry, GElf_Shdr *home)
{
    int type = GELF_ST_TYPE(entry->st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
        return false;
    return entry->st_shndx != SHN_UNDEF && entry->st_shndx < SHN_LORESERVE &&
           gelf_getshdr(elf_getscn(file->elf, entry->st_shndx), home) &&
           (home->sh_flags & SHF_EXECINSTR) && entry->st_value - home->sh_addr < home->sh_size;
}

static bool read_symbols(struct symtab *symtab, const struct elf_file *file, const char *table)
{
    struct elf_symbols symbols = file ? elf_file_symbols(file, table) : (struct elf_symbols){0};
    if (!symbols.data)
        return false;
    struct cursor versions = cursor_over("", 0);
    if (strcmp(table, ".dynsym") == 0)
        versions = elf_file_contents(file, ".gnu.version");
    GElf_Shdr home;
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(symbols.data, i, &entry); i++) {
        bool hidden = cursor_fixed(&versions, 2) & VERSION_HIDDEN;
        if (!is_code(file, &entry, &home))
            continue;
        const char *name = elf_symbol_name(&symbols, &entry);
        if (!*name || *name == '$' /* mapping symbols: $x, $d, $x.1 */ || *name == '@' ||
            (*name == '.' && !symbol_is_region(name)))
            continue;
        const char *version = strchr(name, '@');
        struct symbol symbol = {
            .address = entry.st_value,
            .size = entry.st_size ? entry.st_size : home.sh_addr + home.sh_size - entry.st_value,
            .name = name,
            .is_global = GELF_ST_BIND(entry.st_info) != STB_LOCAL,
            .is_weak = GELF_ST_BIND(entry.st_info) == STB_WEAK,
            .is_obsolete = hidden || (version && version[1] != '@'),
            .is_ifunc = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
            .is_unsized = entry.st_size == 0,
        };
        array_push(&symtab->symbols, symbol);
    }
    return true;
}

static void read_imports(struct symtab *symtab, const struct elf_file *file, const char *name)
{
    struct elf_symbols symbols = elf_file_symbols(file, ".dynsym");
    Elf_Data *relocations = elf_getdata(elf_file_section(file, name), NULL);
    GElf_Rela relocation;
    GElf_Sym entry;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        int index = (int)GELF_R_SYM(relocation.r_info);
        if (!index || !gelf_getsym(symbols.data, index, &entry))
            continue;
        const char *import = elf_symbol_name(&symbols, &entry);
        if (*import && GELF_ST_TYPE(entry.st_info) != STT_OBJECT)
            table_add(&symtab->imports, reel_hash_word(relocation.r_offset), import);
    }
}

/* BTI and PAC make entries longer, and not every linker says by how much. Each runs from its jump's
 * first instruction to the next one's. */
static void read_uneven_stubs(struct symtab *symtab, const struct elf_file *file,
                              struct cursor code, uint64_t start)
{
    struct symbol stub = {start, .name = "", .is_stub = true};
    uint64_t end = start + cursor_left(&code);
    for (uint64_t at = 0; at < cursor_left(&code);) {
        struct jump jump;
        if (!decode_jump(file, cursor_from(code, at), start + at, &jump) || !jump.through_slot) {
            at += instruction_alignment(file);
            continue;
        }
        if ((stub.size = start + at - stub.address))
            array_push(&symtab->symbols, stub);
        stub.address = start + at;
        stub.name = symtab_import(symtab, jump.target) ?: "";
        at = jump.end - start;
    }
    if ((stub.size = end - stub.address))
        array_push(&symtab->symbols, stub);
}

static void read_stubs(struct symtab *symtab, const struct elf_file *file, const char *name)
{
    Elf_Scn *section = elf_file_section(file, name);
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return;
    struct cursor code = elf_file_contents(file, name);
    if (!stub_size(file)) {
        read_uneven_stubs(symtab, file, code, header.sh_addr);
        return;
    }
    uint64_t size = header.sh_entsize == 8 ? 8 : stub_size(file);
    for (uint64_t address = header.sh_addr; cursor_left(&code) >= size; address += size) {
        struct jump jump;
        const char *import = NULL;
        if (decode_jump(file, cursor_take(&code, size), address, &jump) && jump.through_slot)
            import = symtab_import(symtab, jump.target);
        array_push(&symtab->symbols,
                   (struct symbol){address, size, import ? import : "", .is_stub = true});
    }
}

/* A kernel may export only a jump to the function that does the work. */
static void name_vdso_bodies(struct symtab *symtab, const struct elf_file *file)
{
    for (size_t i = 0, count = symtab->symbols.count; i < count; i++) {
        struct symbol body = symtab->symbols.items[i];
        struct jump jump;
        if (!decode_jump(file, elf_file_bytes_at(file, body.address), body.address, &jump) ||
            jump.through_slot || jump.end != body.address + body.size)
            continue;
        body.address = jump.target;
        for (body.size = 1; elf_file_function_start(file, body.address + body.size) == jump.target;)
            body.size++;
        array_push(&symtab->symbols, body);
    }
}

/* The lower, the likelier it is that a reader knows the function by this alias. */
static size_t obscurity(const struct symbol *symbol)
{
    size_t underscores = has_prefix(symbol->name, "__vdso_") ? 0 : 1 + strspn(symbol->name, "_");
    return (size_t)symbol->is_unsized << 50 | (size_t)!symbol->is_global << 49 |
           (size_t)symbol->is_obsolete << 48 | underscores << 24 | strcspn(symbol->name, "@");
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    int order = REEL_COMPARE(a->address, b->address) ?: REEL_COMPARE(obscurity(a), obscurity(b));
    return order ?: strcasecmp(a->name, b->name) ?: strcmp(b->name, a->name);
}

/* An assembler label has no size: it reaches to the next symbol, unless it is inside a function. */
static void index_addresses(struct symtab *symtab)
{
    const struct symbol *symbols = symtab->symbols.items;
    uint64_t covered = 0;
    for (size_t i = 0, next; i < symtab->symbols.count; i = next) {
        for (next = i + 1; next < symtab->symbols.count; next++)
            if (symbols[next].address != symbols[i].address)
                break;
        uint64_t end = symbols[i].address + symbols[i].size;
        if (symbols[i].is_unsized) {
            if (symbols[i].address < covered || !symtab->is_full)
                continue;
            if (next < symtab->symbols.count && symbols[next].address < end)
                end = symbols[next].address;
        }
        covered = end > covered ? end : covered;
        range_map_add(&symtab->by_address, symbols[i].address, end, i + 1);
    }
    range_map_seal(&symtab->by_address);
}

static bool is_glibc(const struct elf_file *file)
{
    struct cursor names = elf_file_contents(file, ".dynstr");
    if (cursor_left(&names) == 0)
        names = elf_file_contents(file, ".strtab");
    return memmem(names.at, cursor_left(&names), "GLIBC_PRIVATE", 14) != NULL;
}

void symtab_init(struct symtab *symtab, const struct module_files *files)
{
    static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    const struct elf_file *binary = files->binary;
    *symtab = (struct symtab){0};
    symtab->is_full =
        read_symbols(symtab, files->debug, ".symtab") || read_symbols(symtab, binary, ".symtab");
    if (!symtab->is_full) {
        read_symbols(symtab, binary, ".dynsym");
        symtab->is_full = read_symbols(symtab, files->mini, ".symtab"); /* it has the others */
    }
    if (binary || files->debug)
        symtab->is_glibc = is_glibc(binary ? binary : files->debug);
    if (binary) {
        if (!symtab->is_full && elf_file_names_library(binary, DT_SONAME, "linux-vdso*"))
            name_vdso_bodies(symtab, binary);
        read_imports(symtab, binary, ".rela.plt");
        read_imports(symtab, binary, ".rela.dyn");
        for (size_t i = 0; i < REEL_COUNT_OF(stub_sections); i++)
            read_stubs(symtab, binary, stub_sections[i]);
    }
    reel_array_sort(&symtab->symbols, compare_symbols);
    index_addresses(symtab);
}

void symtab_deinit(struct symtab *symtab)
{
    free(symtab->symbols.items);
    range_map_deinit(&symtab->by_address);
    reel_table_deinit(&symtab->by_stem);
    reel_table_deinit(&symtab->imports);
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address)
{
    const struct range *range = range_map_find(&symtab->by_address, address);
    return range ? &symtab->symbols.items[range->value - 1] : NULL;
}

const struct symbol *symtab_next_alias(const struct symtab *symtab, const struct symbol *symbol)
{
    const struct symbol *next = symbol + 1, *end = symtab->symbols.items + symtab->symbols.count;
    return next < end && next->address == symbol->address ? next : NULL;
}

const char *symtab_import(const struct symtab *symtab, uint64_t slot)
{
    return (const char *)reel_table_find(&symtab->imports, reel_hash_word(slot));
}

static void index_stems(struct symtab *symtab)
{
    for (size_t i = 0; i < symtab->symbols.count; i++) {
        const struct symbol *symbol = &symtab->symbols.items[i];
        size_t size = symbol_stem_size(symbol->name, LANGUAGE_C);
        if (!symbol->is_stub)
            table_add(&symtab->by_stem, reel_hash_bytes(symbol->name, size, 0), symbol);
    }
}

const struct symbol *symtab_next_named(struct symtab *symtab, const char *name,
                                       struct symbol_search *search)
{
    size_t size = symbol_stem_size(name, LANGUAGE_C);
    if (!search->started) {
        if (!symtab->by_stem.count)
            index_stems(symtab);
        search->probe = reel_table_probe(&symtab->by_stem, reel_hash_bytes(name, size, 0));
        search->started = true;
    }
    for (uintptr_t item; (item = reel_table_next(&symtab->by_stem, &search->probe));) {
        const struct symbol *symbol = (const struct symbol *)item;
        if (strncmp(symbol->name, name, size) == 0)
            return symbol;
    }
    return NULL;
}

static const char *exported_alias(struct symtab *symtab, const char *name)
{
    struct symbol_search search = {0};
    for (const struct symbol *symbol; (symbol = symtab_next_named(symtab, name, &search));) {
        const struct symbol *best = symtab_find(symtab, symbol->address);
        if (best && best->address == symbol->address && best->is_global)
            return best->name;
    }
    return NULL;
}

/* "__memcpy_chk_avx2" is a variant of "__memcpy_chk" rather than of "memcpy". */
static const char *variant_of(struct symtab *symtab, const char *name)
{
    char *stem = must_copy_text(name);
    const struct symbol *found = NULL;
    for (char *end; !found && (end = strrchr(stem, '_')) && end > stem + 2;) {
        *end = '\0';
        for (size_t start = 0; !found && start <= 2; start += 2) {
            struct symbol_search search = {0};
            while ((found = symtab_next_named(symtab, stem + 2 - start, &search)))
                if (found->is_ifunc && found->is_global)
                    break;
        }
    }
    free(stem);
    return found ? found->name : NULL;
}

const char *symtab_public_name(struct symtab *symtab, const char *name)
{
    if (!symtab->is_glibc && !has_prefix(name, "__") && !has_prefix(name, "_IO_"))
        return NULL;
    const char *alias = exported_alias(symtab, name);
    if (!symtab->is_glibc) /* but it may be linked in */
        return alias && has_suffix(name, alias) ? alias : NULL;
    if (!alias && has_prefix(name, "__GI_")) {
        name += strlen("__GI_");
        alias = exported_alias(symtab, name);
        return alias ? alias : name;
    }
    return alias || !has_prefix(name, "__") ? alias : variant_of(symtab, name);
}
