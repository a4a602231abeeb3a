// The C++ side of scenarios.c: namespaces, templates, lambdas, thunks and operator new.
#include <stackreel.h>

#define NOINLINE __attribute__((noinline))

int kind;
volatile int sink;
void *volatile kept;

namespace shop
{
namespace
{
inline void note(int value, unsigned skip)
{
    stackreel_event(kind, value, skip);
}

struct Till {
    void ring(int value)
    {
        note(value, 0);
    }
};
} // namespace

template <typename T> struct Shelf {
    NOINLINE void stock(T value)
    {
        Till().ring(value);
        sink += 1;
    }

    void operator()(T value)
    {
        sink += 2;
        stock(value);
    }
};

struct Named {
    virtual ~Named() = default;
    long name = 0;
};

struct Priced {
    virtual ~Priced() = default;
    virtual void price(int value) = 0;
    virtual Priced *copy(int value) = 0;
};

struct Weighed {
    virtual ~Weighed() = default;
    virtual void weigh(int value, unsigned skip) = 0;
    long grams = 0;
};

// Calls through the second and the virtual base go through thunks.
struct Item : Named, Priced, virtual Weighed {
    void price(int value) override;
    Item *copy(int value) override;
    void weigh(int value, unsigned skip) override;
};

void Item::price(int value)
{
    stackreel_event(kind, value, 0);
    name += 3;
}

// With a profile, GCC 16 inlines this through its thunk, and leaves that out of the DWARF.
#if !defined(__clang__) && __GNUC__ >= 16
NOINLINE
#endif
Item *Item::copy(int value)
{
    stackreel_event(kind, value, 0);
    name += 4;
    return this;
}

void Item::weigh(int value, unsigned skip)
{
    stackreel_event(kind, value, skip);
    name += 5;
}

void thunks()
{
    Item item;
    Priced *volatile priced = &item;
    Weighed *volatile weighed = &item;
    priced->price(2);
    priced->copy(3);
    weighed->weigh(4, 0);
    weighed->weigh(5, 1);
    sink += 6;
}

void lambdas(int value)
{
    auto called = [value]() NOINLINE {
        note(value, 1);
        sink += 7;
    };
    auto inlined = [&called] { called(); };
    inlined();
    sink += 8;
}

NOINLINE char *make_buffer(unsigned long size)
{
    sink += 9;
    return new char[size];
}
} // namespace shop

int main()
{
    kind = stackreel_kind("step", "count");
    shop::Shelf<int>()(1);
    shop::thunks();
    shop::lambdas(6);
    kept = shop::make_buffer(70001);
    return 0;
}
