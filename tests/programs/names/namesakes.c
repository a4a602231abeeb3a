/* With namesakes_far.c: two static functions of one name, and one that both files include. */
#include "namesakes.h"

static INLINING void helper(void)
{
    NOTE(100);
    shared();
}

int main(int argc, char **argv)
{
    (void)argv;
    helper();
    if (argc == 1)
        far();
    return 0;
}
