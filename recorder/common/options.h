/* The options that `stackreel record` and stackreel_start share. */
#ifndef STACKREEL_RECORDER_COMMON_OPTIONS_H
#define STACKREEL_RECORDER_COMMON_OPTIONS_H

#include <stdint.h>

#include "format/error.h"

enum record_event {
    RECORD_CPU = 1,
    RECORD_HEAP = 2,
    RECORD_MUTEX = 4,
    RECORD_BLOCK = 8,
};

struct record_options {
    uint32_t events;
    uint32_t hz;
    uint32_t max_depth;
    bool lossless;
    bool timer_only; /* --cpu-clock timer */
    uint64_t heap_interval;
    int64_t wait_threshold_ns;
    uint64_t capacity;
};

struct record_options record_default_options(void);

/* Whether `name`, such as "--hz", is one of these options, and whether a value follows it. */
bool record_option_is_known(const char *name, bool *takes_value);
bool record_option_set(struct record_options *options, const char *name, const char *value,
                       struct reel_error *error);

/* Reads words separated by spaces, as stackreel_start takes them. */
bool record_options_parse(struct record_options *options, const char *text,
                          struct reel_error *error);

#endif
