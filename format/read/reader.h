/* Reads a log, finished or not, one chunk in memory at a time. What the reader returns lives until
 * reel_reader_close. Damage is not an error: it costs chunks, and the summary counts them. Running
 * out of memory ends the process, so this is not for the profiled program or its collector. */
#ifndef STACKREEL_FORMAT_READ_READER_H
#define STACKREEL_FORMAT_READ_READER_H

#include "common/error.h"
#include "format/model.h"

struct reel_reader;

/* Known as soon as the log is open, before any event is read. */
struct reel_summary {
    struct reel_recording recording;
    uint64_t log_id;
    uint64_t capacity;     /* --size */
    uint64_t stored_bytes; /* in readable blocks, with their headers */
    uint64_t chunk_count;
    int64_t duration_ns;
    int64_t complete_from_ns; /* 0 unless the ring wrapped */
    bool finished;            /* false: still being written, cut, or its collector was killed */
    bool being_written;
    const struct reel_mark *marks; /* by time */
    size_t mark_count;
    const struct reel_loss *losses; /* none is zero; reel_reader_read may add to them */
    size_t loss_count;
    struct reel_process **processes; /* with their final end_ns */
    size_t process_count;
    struct reel_kind **kinds; /* all that were switched on or registered, with events or not */
    size_t kind_count;
    const struct reel_usage *usages; /* by process and time; none is after the end of either */
    size_t usage_count;
    const struct reel_title *titles; /* by process and time; one may be repeated */
    size_t title_count;
    int64_t cpu_used_ns; /* the kernel's account of the whole recording; 0 if the log has none */
};

/* Events come roughly by time; waits come when they end, and carried allocations late. Each
 * allocation comes once. Its free, if any, comes after it; ignore a free whose id is unknown or
 * already freed. Heap times within a log are distinct, so they alone order allocations and frees.
 * From version 2, generated code has a module too: the one that was there at the event's time.
 * A callback that returns false has filled `error`, and ends the reading. Any may be NULL. */
struct reel_visitor {
    bool (*event)(void *context, const struct reel_event *event, struct reel_error *error);
    bool (*free)(void *context, uint64_t id, int64_t time_ns, struct reel_error *error);
    void *context;
    /* The name lasts only for the call. */
    bool (*stretch)(void *context, const struct reel_stretch *stretch, struct reel_error *error);
};

/* For qsort: the order of a summary's marks. */
int reel_marks_by_time(const void *left, const void *right);

/* Whether a file that starts with these bytes is a log. 4096 bytes are enough. */
bool reel_is_log(const void *start, size_t size);

/* How to reach the collector that is writing a log; fails if none is. Reads the header only. */
enum {
    REEL_MAX_CONTACT = 127
};
bool reel_read_contact(const char *path, char *contact, size_t capacity, struct reel_error *error);

struct reel_reader *reel_reader_open(const char *path, struct reel_error *error);
void reel_reader_close(struct reel_reader *reader);
const struct reel_summary *reel_reader_summary(const struct reel_reader *reader);

/* Call once for each open. */
bool reel_reader_read(struct reel_reader *reader, const struct reel_visitor *visitor,
                      struct reel_error *error);

/* From 0 to 1; for use inside a callback. */
double reel_reader_progress(const struct reel_reader *reader);

#endif
