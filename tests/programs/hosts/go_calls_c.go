// Makes go_signals.go a cgo program. Its threads then come from pthread_create, and its handlers
// from the C library, while its masks are still set by raw calls.
package main

/*
#include <stdlib.h>
#include <unistd.h>

static void allocate_and_sleep(void)
{
    void *volatile block = malloc(1 << 20);
    free(block);
    usleep(20);
}
*/
import "C"

func init() {
	workInC = func() { C.allocate_and_sleep() }
}
