/* Offsets in struct sr_detour, for the assembly of each processor's detour.c, which checks them. */
#ifndef STACKREEL_COMMON_ARCH_DETOUR_OFFSETS_H
#define STACKREEL_COMMON_ARCH_DETOUR_OFFSETS_H

#define ARGUMENTS 8
#define RESULT_ADDRESS 56
#define OWN_MASK 64
#define BLOCKED 72
#define SCRATCH 80
#define UNLOCK 88
#define LOCK 96
#define LOCK_FAILURE 104
#define WORDS 112
#define DESCRIPTORS 176
#define SAVED 192

#endif
