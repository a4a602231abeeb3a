/* A library to load. Builds differ in the name and frame size of their one working function, so a
 * stale module or a stale unwinding rule shows. */
#include "tests/programs/truth/truth.h"

#ifndef WORK
#define WORK work_a
#define FRAME_SIZE 200
#endif

static __thread char thread_data[4 * KIB];

NAMED int64_t WORK(int64_t ns)
{
    char frame[FRAME_SIZE] = "";
    occupy(frame);
    occupy(thread_data);
    free(keep(malloc(MIB)));
    return spin(ns);
}

int64_t plugin_run(int64_t ns)
{
    return WORK(ns);
}
