/* Analyzes inputs into a ClickHouse database. Errors are as in analyzer.h. */
#ifndef STACKREEL_ANALYZER_PUSH_H
#define STACKREEL_ANALYZER_PUSH_H

#include <stdio.h>

#include "analyzer/model.h"
#include "common/error.h"

struct analysis;

struct push_outcome {
    const char *source;
    enum {
        PUSH_SENT,
        PUSH_RENAMED, /* it was there, and got the host or the tags */
        PUSH_PRESENT,
        PUSH_WAITING, /* for a log to follow */
    } type;
    uint64_t events; /* that were sent */
};

struct push_target {
    const char *address;
    const char *cluster;    /* or NULL; a database that exists knows its own */
    struct strings servers; /* the cluster's, as HOST:PORT; if none, the first server names them */
    int64_t patience_ns;    /* for a server that is away; negative for the default */
    bool replaces;          /* a recording that is there is sent again */
    bool follows;           /* the one input is a log that is sent until it ends */
    int64_t interval_ns;    /* between its commits */

    warn_function *warn;
    void (*tell)(const struct push_outcome *outcome); /* of each recording */
    FILE *advice;                                     /* on modules without debug information */
};

/* Each recording is there whole or not at all, so after a failure it can be repeated. */
bool push(const struct analysis *analysis, const struct push_target *target,
          struct reel_error *error);

#endif
