/* User code below a library's trampolines, deep recursion, and two ways to one allocation. */
#include <ffi.h>
#include <stackreel.h>
#include <stdlib.h>

static int kind;
volatile int sink;
void *volatile kept;

static __attribute__((noinline)) void called_through_ffi(void)
{
    kept = malloc(70001);
    sink++;
}

static int compare(const void *left, const void *right)
{
    kept = malloc(70002);
    return *(const int *)left - *(const int *)right;
}

static __attribute__((noinline)) void descend(int depth, int value)
{
    if (depth > 1)
        descend(depth - 1, value);
    else
        stackreel_event(kind, value, 0);
    sink += depth;
}

static __attribute__((noinline)) void pool_get(int large)
{
    if (large)
        kept = malloc(45000);
    else
        kept = calloc(1, 45000);
    sink++;
}

int main(void)
{
    kind = stackreel_kind("step", "count");
    ffi_cif call;
    if (ffi_prep_cif(&call, FFI_DEFAULT_ABI, 0, &ffi_type_void, NULL) != FFI_OK)
        return 1;
    ffi_call(&call, called_through_ffi, NULL, NULL);
    int pair[] = {2, 1};
    qsort(pair, 2, sizeof *pair, compare);
    descend(900, 1);
    descend(2000, 2);
    for (volatile int large = 0; large < 2; large++)
        pool_get(large);
    return 0;
}
