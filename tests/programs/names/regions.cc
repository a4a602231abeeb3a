// OpenMP's regions and tasks, in functions that are called, inlined, and made from one template.
#include "note.h"

volatile int rounds = 2;

namespace shop
{
NOINLINE void price()
{
#pragma omp parallel num_threads(2)
    NOTE(1);
}

template <int Value> NOINLINE void weigh()
{
#pragma omp parallel num_threads(2)
    NOTE(Value);
}
} // namespace shop

static inline void tax()
{
#pragma omp parallel num_threads(2)
    {
        NOTE(4);
#pragma omp single
#pragma omp task
        NOTE(5);
    }
}

int main()
{
    shop::price();
    shop::weigh<2>();
    shop::weigh<3>();
    for (int i = 0; i < rounds; i++)
        tax();
    return 0;
}
