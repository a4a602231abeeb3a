/* Puts a header before each of the C library's blocks. Its free is bound before any hook is in
 * place, and the rest after. */
#include <stddef.h>

#define HEADER_SIZE 16

void *__libc_realloc(void *old, size_t size), *__libc_calloc(size_t count, size_t size);
void __libc_free(void *block);

static void *past_header(char *block)
{
    return block ? block + HEADER_SIZE : NULL;
}

static void *header_of(char *block)
{
    return block ? block - HEADER_SIZE : NULL;
}

static void *take(size_t size)
{
    return past_header(__libc_calloc(1, HEADER_SIZE + size));
}

void *malloc(size_t size)
{
    return take(size);
}

void *calloc(size_t count, size_t size)
{
    return take(count * size);
}

void *realloc(void *old, size_t size)
{
    return past_header(__libc_realloc(header_of(old), HEADER_SIZE + size));
}

/* Stands for the functions that only an allocator has. */
void *mallocx(size_t size, int flags)
{
    (void)flags;
    return take(size);
}

void free(void *block)
{
    __libc_free(header_of(block));
}

__attribute__((constructor)) static void bind_free(void)
{
    __libc_free(NULL);
}
