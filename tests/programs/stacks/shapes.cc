// Built twice into one program, with and without MAIN. It has inlined methods of types in a
// header's role and of local ones, and code in several ranges: what DWARF's rarer forms must carry.
#include <cstdlib>

inline volatile long sink;

#define INLINED inline __attribute__((always_inline))

struct Till {
    long coins, notes, cards, vouchers;

    INLINED void ring(long amount)
    {
        if (__builtin_expect(amount < 0, 0))
            std::abort();
        for (long i = 0; i < amount; i++)
            sink = sink + i;
    }

    INLINED void close(long amount)
    {
        ring(amount);
        sink = 1;
        ring(sink);
    }
};

namespace
{
struct Drawer {
    long contents;

    INLINED void count()
    {
        Till{}.close(contents);
    }
};
} // namespace

#ifdef MAIN
void other_shop(long amount);

__attribute__((noinline)) void own_shop(long amount)
{
    Drawer{amount + 1}.count();
    other_shop(amount);
    sink = 2;
}

int main(int count, char **)
{
    own_shop(count);
    Till{}.close(count);
}
#else
void other_shop(long amount)
{
    Drawer{amount}.count();
}

void third_shop(long amount)
{
    Till{}.ring(3 * amount);
}
#endif
