/* Pairs of identical functions. GCC folds them if LINKAGE is `static`; else a linker may. */
#include "note.h"

volatile int sink, opaque_zero;

#ifndef LINKAGE
#define LINKAGE
#endif

NOINLINE void note(int value)
{
    NOTE(value);
}

LINKAGE NOINLINE void buy(int value)
{
    note(value);
    sink += 3;
}

LINKAGE NOINLINE void sell(int value)
{
    note(value);
    sink += 3;
}

/* These leave by a tail call. */
LINKAGE NOINLINE void lend(int value)
{
    note(value + sink * opaque_zero);
}

LINKAGE NOINLINE void borrow(int value)
{
    note(value + sink * opaque_zero);
}

NOINLINE void jumps_to_buy(int value)
{
    sink += 5;
    buy(value);
}

NOINLINE void jumps_to_sell(int value)
{
    sink += 7;
    sell(value);
}

/* These become identical only when their callees are folded. */
LINKAGE NOINLINE void shop(int value)
{
    buy(value);
    sink += 11;
}

LINKAGE NOINLINE void market(int value)
{
    sell(value);
    sink += 11;
}

NOINLINE void original(int value)
{
    note(value);
    sink += 13;
}

void second_name(int value) __attribute__((alias("original")));

#ifdef THROUGH_POINTER
void (*volatile pointer)(int) = sell;
#endif

int main(void)
{
    buy(1);
    sell(2);
    jumps_to_buy(3);
    jumps_to_sell(4);
    lend(5);
    borrow(6);
    second_name(7);
#ifdef THROUGH_POINTER
    pointer(8);
    shop(9);
    market(10);
#endif
    return opaque_zero;
}
