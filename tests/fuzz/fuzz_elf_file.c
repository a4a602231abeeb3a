/* Any bytes as an ELF file: its ids, links, compressed sections, symbols and MiniDebugInfo, and the
 * linker's stubs in its code. */
#include "analyzer/symbols/machine_code.h"
#include "analyzer/symbols/mini_debug_info.h"
#include "analyzer/symbols/symtab.h"
#include "common/binary/remapped_text.h"
#include "common/memory.h"
#include "tests/fuzz/fuzz.h"

static void read_all(const struct elf_file *file)
{
    free(build_id_text(&file->build_id));
    if (file->go_build_id.size) {
        char *text = build_id_text(&file->go_build_id);
        struct build_id again = build_id_from_go_text(cursor_over(text, strlen(text)));
        fuzz_check(elf_file_has_build_id(file, &again));
        free(text);
    }
    fuzz_check(strlen(elf_file_debug_link(file).name) <= ELF_MAX_COMPRESSION * file->size);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        struct cursor contents = elf_file_section_contents(file, section);
        reel_hash_bytes(contents.at, cursor_left(&contents), 0);
    }
    struct elf_symbols symbols = elf_file_symbols(file, ".symtab");
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols.data, i, &symbol); i++)
        reel_hash_text(elf_symbol_name(&symbols, &symbol), 0);
    struct file_range code = {0x11000, 0x20000, 0};
    if (remapped_text_beside(file, &(struct file_range){0x10000, 0x11000, 0}, false, &code))
        fuzz_check(0x11000 <= code.start && code.start < code.end && code.end <= 0x20000);
}

static void read_code(struct elf_file *file)
{
    struct symtab symtab;
    symtab_init(&symtab, &(struct module_files){.binary = file});
    for (size_t i = 0; i < symtab.symbols.count && i < 64; i++) {
        const struct symbol *symbol = &symtab.symbols.items[i];
        is_in_veneer(file, symbol->address);
        erratum_stub_origin(file, symbol->address);
        decode_branch_before(file, symbol->address + symbol->size, i & 1, &(struct jump){0});
    }
    symtab_deinit(&symtab);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reel_error error;
    struct elf_file *file = elf_file_open(fuzz_file(data, size), ELF_MAP, &error), *mini = NULL;
    if (file && elf_file_section(file, MINI_DEBUG_INFO_SECTION))
        mini = mini_debug_info_open(file, &error);
    if (file) {
        read_all(file);
        read_code(file);
    }
    if (mini)
        read_all(mini);
    elf_file_close(mini);
    elf_file_close(file);
    return 0;
}
