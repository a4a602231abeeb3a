#ifndef NAMESAKES_H
#define NAMESAKES_H

#include "note.h"

#ifndef INLINING
#define INLINING NOINLINE
#endif

static INLINING void shared(void)
{
    NOTE(1);
}

void far(void);

#endif
