/* Puts a copy of a module's code in the place of the original, as loaders for huge pages do. Built
 * as a library, since code that is being replaced cannot run. */
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct request {
    size_t address;
    const char *way;
};

static void replace(void *start, size_t size, int protection, const char *way)
{
    int file = strcmp(way, "file") == 0 ? memfd_create("text", 0) : -1;
    if (file >= 0 && ftruncate(file, (off_t)size) != 0)
        abort();
    int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *copy = malloc(size);
    if (!copy)
        abort();
    memcpy(copy, start, size);
    if (mmap(start, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, file, 0) != start)
        abort();
    memcpy(start, copy, size);
    mprotect(start, size, protection);
    free(copy);
}

static int visit(struct dl_phdr_info *module, size_t info_size, void *context)
{
    (void)info_size;
    const struct request *request = context;
    const ElfW(Phdr) *first = module->dlpi_phdr, *last = first + module->dlpi_phnum, *segment;
    for (segment = first; segment < last; segment++)
        if (segment->p_type == PT_LOAD &&
            request->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            break;
    if (segment == last)
        return 0;
    size_t page = (size_t)getpagesize();
    for (segment = first; segment < last; segment++) {
        int code = segment->p_flags & PF_X ? PROT_EXEC : 0;
        size_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && (code || strcmp(request->way, "all") == 0))
            replace((void *)(start & -page), end - (start & -page),
                    PROT_READ | (code ? code : PROT_WRITE), request->way);
    }
    return 1;
}

/* `way` is "anonymous", "file", or "all" for the data too. */
void remap_module_of(void (*function)(void), const char *way)
{
    if (!dl_iterate_phdr(visit, &(struct request){(size_t)function, way}))
        abort();
}
