/* An executable whose own malloc and free pass each call on. It prints the bytes that it kept. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static volatile size_t calls;

__attribute__((noinline)) void *malloc(size_t size)
{
    calls++;
    return ((void *(*)(size_t))dlsym(RTLD_NEXT, "malloc"))(size);
}

__attribute__((noinline)) void free(void *block)
{
    ((void (*)(void *))dlsym(RTLD_NEXT, "free"))(block);
}

static void *volatile blocks[100];

__attribute__((noinline)) static size_t keep_every_other(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < 100; i++) {
        blocks[i] = malloc(1000 + i);
        if (i % 2)
            free(blocks[i]);
        else
            kept += 1000 + i;
    }
    return kept;
}

int main(void)
{
    printf("%zu\n", keep_every_other());
    return 0;
}
