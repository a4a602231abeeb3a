// Functions that only their namespaces tell apart, and names that are hard to demangle.
#include <map>
#include <string>
#include <vector>

#include "note.h"

namespace parser
{
static NOINLINE void run()
{
    NOTE(1);
}

// No demangler knows this form, as an old one does not know those of C++20.
NOINLINE void scan() __asm__("_ZN6parser4scanIY_EEvv");
void scan()
{
    NOTE(3);
}
} // namespace parser

namespace writer
{
static NOINLINE void run()
{
    NOTE(2);
}

template <int... Numbers> NOINLINE void put()
{
    NOTE(4);
}

template <int... Numbers> inline void put_all(std::integer_sequence<int, Numbers...>)
{
    put<Numbers...>();
    STACKREEL_NO_TAIL_CALL();
}
} // namespace writer

std::vector<char> bytes;
std::map<int, std::string> texts;

NOINLINE void fill()
{
    bytes.resize(70001);
    texts[1].assign(70002 - 1, 'x');
    STACKREEL_NO_TAIL_CALL();
}

int main()
{
    parser::run();
    writer::run();
    parser::scan();
    writer::put_all(std::make_integer_sequence<int, 300>());
    fill();
    return 0;
}
