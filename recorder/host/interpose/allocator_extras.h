#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_ALLOCATOR_EXTRAS_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_ALLOCATOR_EXTRAS_H

/* jemalloc and tcmalloc have entry points that never pass through malloc: their own operator new
 * and delete, and their own API. This hooks those that the process's allocator defines. With glibc
 * there are none, since the C++ runtime's operator new calls malloc. */
void sr_hook_allocator_extras(void);

#endif
