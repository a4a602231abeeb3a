/* An event's value says which scenario made it. */
#ifndef NOTE_H
#define NOTE_H

#include <stackreel.h>

#define NOINLINE __attribute__((noinline))
#define NOTE(value) stackreel_event(stackreel_kind("step", "count"), value, 0)

#endif
