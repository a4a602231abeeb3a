/* Records an event after every instruction, as if a tick came there. Meanwhile each of the
 * interpreter's objects has pages of its own, which are unreadable for good once it is freed. */
#include <signal.h>
#include <stackreel.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/programs/unwind/stepping.h"

enum {
    OBJECT_DOMAIN = 2,
    HEADER = 16, /* holds the block's size */
    ARENA_SIZE = 1 << 30,
};

static struct allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*resize)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
} usual;
void PyMem_GetAllocator(int domain, struct allocator *allocator);
void PyMem_SetAllocator(int domain, struct allocator *allocator);

static char *arena, *unused;
static int kind;
static volatile int turn;

static size_t *header_of(void *block)
{
    return (uintptr_t)block - (uintptr_t)arena < ARENA_SIZE ? (size_t *)((char *)block - HEADER)
                                                            : NULL;
}

static void *allocate(void *context, size_t size)
{
    (void)context;
    char *block = unused + HEADER;
    mprotect(unused, HEADER + size, PROT_READ | PROT_WRITE);
    unused += roundup(HEADER + size, (size_t)getpagesize());
    *header_of(block) = size;
    return block;
}

static void *allocate_zeroed(void *context, size_t count, size_t size)
{
    return allocate(context, count * size);
}

static void release(void *context, void *block)
{
    size_t *header = header_of(block);
    if (header)
        mprotect(header, HEADER + *header, PROT_NONE);
    else
        usual.release(context, block);
}

static void *resize(void *context, void *block, size_t size)
{
    if (!header_of(block))
        return usual.resize(context, block, size);
    void *moved = memcpy(allocate(context, size), block, MIN(size, *header_of(block)));
    release(context, block);
    return moved;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    continue_stepping(context, turn);
    if (turn)
        stackreel_event(kind, turn, 0);
}

/* A build without the GIL cannot have another allocator. */
void fence_objects(void)
{
    arena = unused =
        mmap(NULL, ARENA_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    PyMem_GetAllocator(OBJECT_DOMAIN, &usual);
    PyMem_SetAllocator(OBJECT_DOMAIN, &(struct allocator){usual.context, allocate, allocate_zeroed,
                                                          resize, release});
}

/* The events have `number` as their value. 0 ends them. */
void step(int number)
{
    if (!kind) {
        kind = stackreel_kind("steps", "count");
        handle_steps(on_trap);
    }
    bool begins = number && !turn;
    turn = number;
    if (begins)
        begin_stepping();
}
