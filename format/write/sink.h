/* The log's file, for writing. Private to format/. */
#ifndef STACKREEL_FORMAT_WRITE_SINK_H
#define STACKREEL_FORMAT_WRITE_SINK_H

#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

struct reel_sink {
    int descriptor;
    dev_t device;
    ino_t inode;
    uint64_t size;
    char *name;      /* as the user gave it, for messages */
    char *path;      /* absolute */
    char *temporary; /* the file's path until it is published */
};

/* Call reel_sink_close even after a failure. Nothing at `path` changes before reel_sink_publish. */
bool reel_sink_open(struct reel_sink *sink, const char *path, struct reel_error *error);
bool reel_sink_publish(struct reel_sink *sink, struct reel_error *error);
bool reel_sink_write(struct reel_sink *sink, uint64_t offset, const void *data, size_t size,
                     struct reel_error *error);
/* Tells readers that no more will be written. */
void reel_sink_unlock(struct reel_sink *sink);
void reel_sink_close(struct reel_sink *sink);

/* Whether some process holds the writer's lock on this file. */
bool reel_is_being_written(int descriptor);

#endif
