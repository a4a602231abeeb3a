#include "recorder/host/interpose/redirect.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/unwind/image.h"

struct job {
    uintptr_t member;
    const struct sr_redirection *redirections;
    size_t count;
};

static const ElfW(Phdr) *
    segment_at(const struct dl_phdr_info *object, ElfW(Word) type, uintptr_t address)
{
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == type &&
            (!address || address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    return NULL;
}

static const ElfW(Dyn) * dynamic_of(const struct dl_phdr_info *object)
{
    const ElfW(Phdr) *segment = segment_at(object, PT_DYNAMIC, 0);
    return segment ? (const ElfW(Dyn) *)(object->dlpi_addr + segment->p_vaddr) : NULL;
}

static void *dynamic_table(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    return sr_dynamic_table(dynamic_of(object), object->dlpi_addr, tag);
}

static void overwrite(const struct dl_phdr_info *object, uintptr_t *word, uintptr_t value)
{
    uintptr_t page_size = (uintptr_t)getpagesize(), page = (uintptr_t)word & -page_size;
    const ElfW(Phdr) *segment = segment_at(object, PT_LOAD, (uintptr_t)word);
    const ElfW(Phdr) *relro = segment_at(object, PT_GNU_RELRO, (uintptr_t)word);
    if (!segment)
        return;
    bool sealed = relro && page + page_size <= object->dlpi_addr + relro->p_vaddr + relro->p_memsz;
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                     (segment->p_flags & PF_W && !sealed ? PROT_WRITE : 0);
    if (mprotect((void *)page, page_size, protection | PROT_WRITE) != 0)
        return;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    mprotect((void *)page, page_size, protection);
}

static int rewrite_symbols(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    const struct job *job = argument;
    if (!segment_at(object, PT_LOAD, job->member))
        return 0;
    for (size_t i = 0; i < job->count; i++) {
        const struct sr_redirection *redirection = &job->redirections[i];
        ElfW(Sym) *symbol =
            sr_dynamic_function(dynamic_of(object), object->dlpi_addr, redirection->name);
        if (!symbol || *redirection->original)
            continue;
        *redirection->original = (void *)(object->dlpi_addr + symbol->st_value);
        overwrite(object, &symbol->st_value,
                  (uintptr_t)redirection->replacement - object->dlpi_addr);
    }
    return 1;
}

static void rebind(const struct dl_phdr_info *object, const struct job *job, ElfW(Sxword) table_tag,
                   ElfW(Sxword) size_tag)
{
    const ElfW(Rela) *relocations = dynamic_table(object, table_tag);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t count =
        relocations ? sr_dynamic_value(dynamic_of(object), size_tag) / sizeof *relocations : 0;
    for (const ElfW(Rela) *relocation = relocations; count--; relocation++) {
        size_t symbol = ELF64_R_SYM(relocation->r_info);
        uintptr_t *word = (uintptr_t *)(object->dlpi_addr + relocation->r_offset);
        if (!symbol || (uintptr_t)word % sizeof *word ||
            ELF64_ST_TYPE(symbols[symbol].st_info) == STT_OBJECT)
            continue;
        for (size_t i = 0; i < job->count; i++) {
            const struct sr_redirection *redirection = &job->redirections[i];
            if (*word && *word == (uintptr_t)*redirection->original &&
                strcmp(names + symbols[symbol].st_name, redirection->name) == 0)
                overwrite(object, word, (uintptr_t)redirection->replacement);
        }
    }
}

static int rewrite_references(struct dl_phdr_info *object, size_t size, void *job)
{
    (void)size;
    rebind(object, job, DT_RELA, DT_RELASZ);
    rebind(object, job, DT_JMPREL, DT_PLTRELSZ);
    return 0;
}

void sr_redirect(const void *member, const struct sr_redirection *redirections, size_t count)
{
    struct job job = {(uintptr_t)member, redirections, count};
    dl_iterate_phdr(rewrite_symbols, &job);
    for (size_t i = 0; i < count; i++) {
        if (*redirections[i].original) {
            dl_iterate_phdr(rewrite_references, &job);
            return;
        }
    }
}
