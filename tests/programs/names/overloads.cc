// A static and an exported overload, and a header's function that is inlined at the start of main.
#define INLINING inline __attribute__((always_inline))
#include "namesakes.h"

static NOINLINE void weigh(int)
{
    NOTE(10);
}

NOINLINE void weigh(double)
{
    NOTE(20);
}

int main(int argc, char **)
{
    shared();
    weigh(argc);
    weigh(argc * 0.5);
}
