/* Loads the library that its argument names, deletes the file, and calls it. With -DLIBRARY it is
 * that library, which leaves one return address in a heap profile. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef LIBRARY
void *volatile kept;

#ifdef NEWER
void added_later(void)
{
    for (long i = 0; i < 100; i++)
        kept = (char *)kept + i;
}
#endif

void library_leak(void)
{
    kept = malloc(16 << 20);
}
#else
int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library || unlink(argv[1]) != 0)
        return 1;
    ((void (*)(void))dlsym(library, "library_leak"))();
    return 0;
}
#endif
