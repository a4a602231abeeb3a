/* Records itself through an installed library. It is valid both as C and as C++. */
#include <stackreel.h>

int main(void)
{
    int kind = stackreel_kind("answer", "count");
    if (stackreel_start("self.reel", "-e none") != 0)
        return 1;
    stackreel_event(kind, 42, 0);
    return stackreel_stop() != 0;
}
