/* Samples itself while it keeps the C API busy. */
#include <stackreel.h>
#include <time.h>

static __attribute__((noinline)) void emit(int kind)
{
    for (int i = 0; i < 1000; i++) {
        stackreel_label("turn", i % 2 ? "odd" : "even");
        stackreel_event(kind, 1, 0);
    }
}

int main(void)
{
    int kind = stackreel_kind("step", "count");
    if (stackreel_start("run.reel", "-e cpu") != 0)
        return 1;
    while (clock() < CLOCKS_PER_SEC / 2)
        emit(kind);
    return stackreel_stop() != 0;
}
