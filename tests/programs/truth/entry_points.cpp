// Calls every allocation entry point of C and C++ twice, each from a function of its own, and frees
// one of the two blocks. Each size is different, and a fact gives it under the function's name.
#include <malloc.h>
#include <new>

#include "tests/programs/truth/truth.h"

static size_t size = 3 * 4096UL;

static void *result;
static void (*entry_points[32])();
static size_t entry_point_count;

#define ENTRY_POINT(name, alignment, allocation, release)                                          \
    NAMED void name()                                                                              \
    {                                                                                              \
        size += 4096;                                                                              \
        fact(#name, (int64_t)size);                                                                \
        for (int i = 0; i < 2; i++) {                                                              \
            void *block = keep(allocation);                                                        \
            CHECK((uintptr_t)block % (alignment) == 0 && malloc_usable_size(block) >= size);       \
            if (i == 0)                                                                            \
                (release);                                                                         \
        }                                                                                          \
    }                                                                                              \
    static const auto listed_##name = entry_points[entry_point_count++] = name;

ENTRY_POINT(use_malloc, 16, malloc(size), free(block))
ENTRY_POINT(use_calloc, 16, calloc(size / 8, 8), free(block))
ENTRY_POINT(use_realloc, 16, realloc(nullptr, size), free(block))
ENTRY_POINT(use_reallocarray, 16, reallocarray(nullptr, size / 8, 8), free(block))
ENTRY_POINT(use_memalign, 256, memalign(256, size), free(block))
ENTRY_POINT(use_aligned_alloc, 256, aligned_alloc(256, size), free(block))
ENTRY_POINT(use_posix_memalign, 256, posix_memalign(&result, 256, size) ? nullptr : result,
            free(block))
ENTRY_POINT(use_valloc, 4096, valloc(size), free(block))
ENTRY_POINT(use_new, 16, operator new(size), operator delete(block))
ENTRY_POINT(use_new_array, 16, operator new[](size), operator delete[](block))
ENTRY_POINT(use_nothrow, 16, operator new(size, std::nothrow), operator delete(block, std::nothrow))
ENTRY_POINT(use_nothrow_array,
            16, operator new[](size, std::nothrow), operator delete[](block, std::nothrow))

#if __cplusplus >= 201703L
static constexpr std::align_val_t WIDE{256};
ENTRY_POINT(use_sized, 16, operator new(size), operator delete(block, size))
ENTRY_POINT(use_sized_array, 16, operator new[](size), operator delete[](block, size))
ENTRY_POINT(use_aligned, 256, operator new(size, WIDE), operator delete(block, WIDE))
ENTRY_POINT(use_aligned_array, 256, operator new[](size, WIDE), operator delete[](block, WIDE))
ENTRY_POINT(use_aligned_sized, 256, operator new(size, WIDE), operator delete(block, size, WIDE))
ENTRY_POINT(use_aligned_sized_array,
            256, operator new[](size, WIDE), operator delete[](block, size, WIDE))
ENTRY_POINT(use_aligned_nothrow,
            256, operator new(size, WIDE, std::nothrow), operator delete(block, WIDE, std::nothrow))
ENTRY_POINT(
    use_aligned_nothrow_array,
    256, operator new[](size, WIDE, std::nothrow), operator delete[](block, WIDE, std::nothrow))
#endif

#ifdef JEMALLOC
#include <jemalloc/jemalloc.h>
ENTRY_POINT(use_mallocx, 256, mallocx(size, MALLOCX_ALIGN(256)), dallocx(block, 0))
ENTRY_POINT(use_sdallocx, 16, mallocx(size, 0), sdallocx(block, size, 0))
#else
// jemalloc has no pvalloc, and could not free the C library's block.
ENTRY_POINT(use_pvalloc, 4096, pvalloc(size), free(block))
#endif

static void every_entry_point()
{
    for (size_t i = 0; i < entry_point_count; i++)
        entry_points[i]();
    void *block = keep(malloc(100));
    observe("the allocator's own rounding", (int64_t)malloc_usable_size(block));
    free(block);
}

static int handler_calls;

static void give_up()
{
    if (++handler_calls == 3)
        std::set_new_handler(nullptr);
}

static void new_fails()
{
    volatile size_t too_much = SIZE_MAX / 2;
    bool thrown = false;
    std::set_new_handler(give_up);
    try {
        keep(operator new(too_much));
    } catch (const std::bad_alloc &) {
        thrown = true;
    }
    CHECK(thrown && handler_calls == 3);
    result = operator new(too_much, std::nothrow);
    CHECK(result == nullptr);
    use_new();
    use_malloc();
}

MAIN(SCENARIO(every_entry_point), SCENARIO(new_fails))
