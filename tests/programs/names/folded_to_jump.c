/* GCC keeps one of two large identical functions, and makes the other a jump to it. */
#include <stdio.h>

#include "note.h"

volatile int sink;

NOINLINE void note(int value)
{
    NOTE(value);
}

#define TRADE(value)                                                                               \
    for (int i = 0; i < (value); i++) {                                                            \
        if (sink == 7)                                                                             \
            printf("%d %d\n", i, value);                                                           \
        if (sink == 9)                                                                             \
            printf("%d\n", sink * 3);                                                              \
        if (sink == 11)                                                                            \
            printf("%d\n", sink + i);                                                              \
    }                                                                                              \
    note(value);                                                                                   \
    sink = 0

void buy(int value)
{
    TRADE(value);
}

void sell(int value)
{
    TRADE(value);
}

/* This jump is in the source. */
NOINLINE void forward(int value)
{
    note(value);
}

int main(void)
{
    buy(1 + sink);
    sell(2 + sink);
    forward(3);
    return 0;
}
