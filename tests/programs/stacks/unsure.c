/* Tail calls that leave more than one history possible, and one that only seems to. */
#include <stackreel.h>

#define NOINLINE __attribute__((noinline))

static int kind;
volatile int one = 1, sink;

NOINLINE void target(int value, unsigned skip)
{
    stackreel_event(kind, value, skip);
    sink += 1;
}

void (*volatile pointer)(int, unsigned) = target;

NOINLINE void left(int value, unsigned skip)
{
    sink += 2;
    target(value, skip);
}

NOINLINE void right(int value, unsigned skip)
{
    sink += 3;
    target(value, skip);
}

NOINLINE void either(int value, unsigned skip)
{
    if (one)
        left(value, skip);
    else
        right(value, skip);
}

NOINLINE void pointer_or_left(int value)
{
    if (one)
        pointer(value, 0);
    else
        left(value, 0);
}

void pong(int count, int value);

NOINLINE void ping(int count, int value)
{
    if (count)
        pong(count - 1, value);
    else
        target(value, 0);
}

NOINLINE void pong(int count, int value)
{
    sink += 4;
    ping(count, value);
}

NOINLINE void elsewhere(int value)
{
    sink += value;
}

NOINLINE void left_or_elsewhere(int value)
{
    if (one)
        left(value, 0);
    else
        elsewhere(value);
}

int main(void)
{
    kind = stackreel_kind("step", "count");
    either(1, 0);
    either(2, 1);
    pointer_or_left(3);
    ping(3 * one, 4);
    left_or_elsewhere(5);
    return 0;
}
