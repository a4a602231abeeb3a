#include "namesakes.h"

static INLINING void helper(void)
{
    NOTE(20);
    shared();
}

void far(void)
{
    helper();
    STACKREEL_NO_TAIL_CALL();
}
