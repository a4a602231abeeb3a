/* The log's file, for writing and for reading. Private to format/. */
#ifndef STACKREEL_FORMAT_FILE_H
#define STACKREEL_FORMAT_FILE_H

#include <stddef.h>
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

struct reel_source {
    int descriptor;
    char *name;
    uint64_t size;
    uint8_t *window; /* the part of the file that is in memory */
    uint64_t window_offset;
    size_t window_size, window_capacity;
};

/* Call reel_source_close even after a failure. */
bool reel_source_open(struct reel_source *source, const char *path, struct reel_error *error);
void reel_source_close(struct reel_source *source);

/* Brings `size` up to date. */
bool reel_source_measure(struct reel_source *source, struct reel_error *error);

/* The bytes at `offset`, valid until the next call, or NULL. Past the file's end they are zero. */
const uint8_t *reel_source_view(struct reel_source *source, uint64_t offset, size_t size,
                                struct reel_error *error);

/* Reads the file as it is now into memory, so that its writer cannot change later views. */
bool reel_source_snapshot(struct reel_source *source, struct reel_error *error);

#endif
