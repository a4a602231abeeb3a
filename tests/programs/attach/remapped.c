/* Usage: remapped WAY LIBRARY. Remaps its own code and the library's, says "ready", waits for a
 * line and works in both. With the way "unload", it puts generated code where the library was. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "work.h"

void remap_module_of(void (*function)(void), const char *way);

WORK(in_main, 0)

static void run_generated_code(void *address)
{
    /* dec %rdi; jnz to the dec; ret */
    static const unsigned char count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    size_t page = (size_t)getpagesize();
    if (mmap((void *)((size_t)address & -page), 2 * page, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
        abort();
    void (*generated)(long);
    *(void **)&generated = memcpy(address, count_down, sizeof count_down);
    for (long start = cpu_ns(); cpu_ns() - start < 200000000;)
        generated(1000000);
}

int main(int count, char **words)
{
    void *library = count == 3 ? dlopen(words[2], RTLD_NOW) : NULL;
    if (!library)
        return 1;
    void (*in_library)(void);
    void *address = *(void **)&in_library = dlsym(library, "in_library");
    if (strcmp(words[1], "unload") == 0) {
        dlclose(library);
        run_generated_code(address);
        return 0;
    }
    remap_module_of(in_main, words[1]);
    remap_module_of(in_library, strcmp(words[1], "all") == 0 ? "anonymous" : words[1]);
    dprintf(STDOUT_FILENO, "ready\n");
    getchar();
    in_main();
    in_library();
    return 0;
}
