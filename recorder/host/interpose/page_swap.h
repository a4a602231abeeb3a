/* Putting jumps into code that other threads may be running. No store to such code is safe by the
 * rules of every processor. So the module's file is mapped again, the jumps are written there, and
 * mremap puts those pages in the place of the old ones. A thread that needs one meanwhile waits as
 * for any page fault, and the mapping is still that of the file. */
#ifndef STACKREEL_RECORDER_HOST_INTERPOSE_PAGE_SWAP_H
#define STACKREEL_RECORDER_HOST_INTERPOSE_PAGE_SWAP_H

#include "recorder/host/interpose/patch.h"
#include "recorder/host/interpose/patch_sites.h"

enum sr_patching sr_swap_in_jumps(const struct sr_patch_sites *sites, const char *path);

#endif
