#include "analyzer/input/import/code_checks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALLEST_PAGE = 4096,
    LONGEST_CALL = 7, /* bytes, prefixes aside */
};

static void find_sections(struct code_file *file)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_strptr(file->elf, names, header.sh_name);
        file->has_dwarf |= name && strstr(name, "debug_info");
        if (header.sh_type == SHT_SYMTAB)
            file->symbols = section;
    }
}

bool code_file_open(const char *path, struct code_file *file)
{
    struct stat status; /* a profile may name a pipe or a device */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *file = (struct code_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    if (file->descriptor < 0)
        return false;
    elf_version(EV_CURRENT);
    GElf_Ehdr header;
    file->elf = elf_begin(file->descriptor, ELF_C_READ_MMAP, NULL);
    if (!file->elf || !gelf_getehdr(file->elf, &header)) {
        code_file_close(file);
        return false;
    }
    file->bytes = (const uint8_t *)elf_rawfile(file->elf, &file->size);
    file->is_x86_64 = header.e_machine == EM_X86_64;
    find_sections(file);
    return true;
}

void code_file_close(struct code_file *file)
{
    elf_end(file->elf);
    close(file->descriptor);
}

static const uint8_t *code_at(const struct code_file *file, uint64_t address, size_t size)
{
    GElf_Phdr segment;
    for (int i = 0; file->bytes && gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t inside = address - segment.p_vaddr, offset = segment.p_offset + inside;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && inside < segment.p_filesz &&
            offset < file->size && size <= file->size - offset)
            return file->bytes + offset;
    }
    return NULL;
}

bool is_signal_return(const struct code_file *file, uint64_t address)
{
    static const uint8_t rt_sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    const uint8_t *code = code_at(file, address, sizeof rt_sigreturn);
    return code && memcmp(code, rt_sigreturn, sizeof rt_sigreturn) == 0;
}

/* A direct call is E8 and four bytes; an indirect one is FF, a ModRM byte with 2 in its middle
 * field, and up to five bytes more. */
static bool follows_call(const struct code_file *file, uint64_t address)
{
    const uint8_t *code = code_at(file, address - LONGEST_CALL, LONGEST_CALL);
    if (!code)
        return false;
    for (size_t i = 0; i + 2 <= LONGEST_CALL; i++)
        if (code[i] == 0xff && (code[i + 1] >> 3 & 7) == 2)
            return true;
    return code[LONGEST_CALL - 5] == 0xe8;
}

/* About one address in twenty follows a call by chance. In the right file all do, but for signal
 * frames, a fiber's first frame, and the marks that stand for Go's inlined calls. */
bool calls_fit(const struct code_file *file, const struct snapshot *snapshot, uint32_t mapping,
               uint64_t bias)
{
    size_t tried = 0, fitting = 0;
    for (size_t i = 0; file->is_x86_64 && i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        if (location->mapping != mapping || location->exact)
            continue;
        uint64_t address = location->address - bias;
        tried++;
        fitting += follows_call(file, address) || is_signal_return(file, address);
    }
    return tried < 2 || fitting * (snapshot->source == SOURCE_GO ? 4 : 2) >= tried;
}

/* Indexes the file's functions: names give addresses, and addresses give themselves. */
static void index_functions(const struct code_file *file, struct reel_table *by_name,
                            struct reel_table *by_address)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *data = file->symbols ? elf_getdata(file->symbols, NULL) : NULL;
    if (!data || !gelf_getshdr(file->symbols, &header))
        return;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (!name || !symbol.st_value || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        if (by_name)
            table_add(by_name, reel_hash_text(name, 0), symbol.st_value);
        if (by_address)
            table_add(by_address, reel_hash_word(symbol.st_value), symbol.st_value);
    }
}

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Each named frame votes. An inlined one has the entry of another function, so it votes for an
 * address that is all but never on a page boundary. */
bool find_bias(const struct code_file *file, const struct snapshot *snapshot, uint64_t *bias)
{
    struct reel_table by_name = {0};
    REEL_ARRAY(uint64_t) votes = {0};
    index_functions(file, &by_name, NULL);
    for (size_t i = 0; i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        if (!location->entry)
            continue;
        const char *name = snapshot->lines.items[location->first_line].function;
        uint64_t address = reel_table_find(&by_name, reel_hash_text(name, 0));
        if (address && (location->entry - address) % SMALLEST_PAGE == 0)
            array_push(&votes, location->entry - address);
    }
    size_t most = 0;
    if (votes.count)
        qsort(votes.items, votes.count, sizeof *votes.items, by_value);
    for (size_t i = 0, run = 0; i < votes.count; i++) {
        run = i && votes.items[i] == votes.items[i - 1] ? run + 1 : 1;
        if (run > most) {
            most = run;
            *bias = votes.items[i];
        }
    }
    free(votes.items);
    reel_table_deinit(&by_name);
    return most > 0;
}

const char *find_misplaced(const struct code_file *file, const struct snapshot *snapshot,
                           uint64_t bias)
{
    struct reel_table by_address = {0};
    const char *misplaced = NULL;
    index_functions(file, NULL, &by_address);
    for (size_t i = 0; by_address.count && !misplaced && i < snapshot->locations.count; i++) {
        const struct snapshot_location *location = &snapshot->locations.items[i];
        if (!location->entry)
            continue;
        const char *name = snapshot->lines.items[location->first_line].function;
        uint64_t entry = location->entry - bias;
        bool belongs_here = code_at(file, entry, 1) || strncmp(name, "main.", strlen("main.")) == 0;
        if (belongs_here && !reel_table_find(&by_address, reel_hash_word(entry)))
            misplaced = name;
    }
    reel_table_deinit(&by_address);
    return misplaced;
}
