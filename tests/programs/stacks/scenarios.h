/* Shared by the two files of the scenario program. An event's value says which scenario made it. */
#ifndef SCENARIOS_H
#define SCENARIOS_H

#include <stddef.h>

#define NOINLINE __attribute__((noinline))

extern int kind;
extern volatile int opaque_one, opaque_zero, sink;

void far_entry(int value, unsigned skip);
void far_unlock(int contended, int value);
void *far_allocate(size_t size);
void far_call_back(void (*callback)(int), int value);

#endif
