/* Sizes, times and counts as people type them. Each parser fails on anything else. */
#ifndef STACKREEL_COMMON_UNITS_H
#define STACKREEL_COMMON_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* "4096", "64M", "64MiB", "1.5 GB". Every prefix is a power of 1024. */
bool reel_parse_size(const char *text, uint64_t *bytes);

/* "200ms", "1.5s", "10us", "2m", "1h30m". A bare number is seconds. */
bool reel_parse_time(const char *text, int64_t *nanoseconds);

/* Whether a time lacks a unit that would matter: true for "5", false for "5s" and "0". */
bool reel_time_is_bare(const char *text);

/* The nanoseconds in a kind's unit, such as "ms" or "seconds"; 0 if it is no unit of time. */
int64_t reel_time_unit_ns(const char *unit);

/* A whole decimal number from `least` to `most`. */
bool reel_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count);

#endif
