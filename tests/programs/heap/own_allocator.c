/* A whole allocator that never uses an address twice, so that nothing hides a missed free. None of
 * its functions calls another. With WRAPPER it takes its memory from the next malloc, which it
 * looks up anew each time. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define HEADER_SIZE 16

#ifdef WRAPPER
static char *take(size_t size)
{
    return ((void *(*)(size_t))dlsym(RTLD_NEXT, "malloc"))(size);
}
#else
#define ARENA_SIZE ((size_t)4 << 30)

static char *take(size_t size)
{
    static __thread char *next __attribute__((tls_model("initial-exec")));
    if (!next)
        next = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    char *block = next;
    next += (size + HEADER_SIZE - 1) & -(size_t)HEADER_SIZE;
    return block;
}
#endif

static void *resize(void *old, size_t size)
{
    size_t *block = (size_t *)(take(HEADER_SIZE + size) + HEADER_SIZE);
    size_t old_size = old ? ((size_t *)old)[-1] : 0;
    block[-1] = size;
    return old ? memcpy(block, old, old_size < size ? old_size : size) : block;
}

void *malloc(size_t size)
{
    return resize(NULL, size);
}

void *calloc(size_t count, size_t size)
{
    return memset(resize(NULL, count * size), 0, count * size);
}

void *realloc(void *old, size_t size)
{
    return resize(old, size);
}

void *reallocarray(void *old, size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? NULL : resize(old, size);
}

void free(void *block)
{
    (void)block;
}

void free_sized(void *block, size_t size)
{
    (void)block, (void)size;
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)block, (void)alignment, (void)size;
}
