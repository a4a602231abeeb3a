/* For AArch64. At -Oz, clang moves what these functions have in common into one of its own, which
 * ends by jumping to `jumps`. Nothing runs. */
#define KEPT __attribute__((noinline))

volatile long sink;

KEPT void leaf(long sum)
{
    sink = sum;
}

KEPT void jumps(long a, long b, long c, long d, long e)
{
    leaf(a + b + c + d + e);
}

#define CALLER(name, number)                                                                       \
    KEPT int name(void)                                                                            \
    {                                                                                              \
        jumps(1, 2, 3, 4, 5);                                                                      \
        return number;                                                                             \
    }

CALLER(first, 11)
CALLER(second, 12)
CALLER(third, 13)
