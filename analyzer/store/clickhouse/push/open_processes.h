/* The processes of a shipped log whose rows may still change. A zeroed one is empty. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_PUSH_OPEN_PROCESSES_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_PUSH_OPEN_PROCESSES_H

#include "analyzer/store/clickhouse/write/upload.h"

/* A copy, since it must outlive the tail's definition and the pusher itself. */
struct open_process {
    struct reel_process process; /* it is kept while it has holders */
    char *title;                 /* NULL until it changes its command line */
    int64_t title_from_ns;
    bool is_unconfirmed; /* it has not been seen since a gap */
};

struct serial_range {
    uint64_t first, end;
};

struct open_processes {
    struct reel_table by_serial;
    REEL_ARRAY(struct serial_range) settled; /* in order */
};

/* Adds it, or brings its end up to date. */
struct open_process *open_processes_note(struct open_processes *processes,
                                         const struct reel_process *process);
struct open_process *open_processes_find(const struct open_processes *processes, uint64_t serial);
bool open_processes_has_settled(const struct open_processes *processes, uint64_t serial);

void open_processes_add_title(struct open_processes *processes, const struct reel_title *title,
                              struct upload *upload);

/* After a gap, those that are not seen again have ended in it. */
void open_processes_doubt(struct open_processes *processes);
void open_processes_end_unconfirmed(struct open_processes *processes, int64_t end_ns);

/* Puts the rows of those that had ended by then, for good. */
void open_processes_settle(struct open_processes *processes, int64_t ended_by_ns,
                           struct upload *upload);

/* Puts the rows of the others, as they are now. */
void open_processes_put(const struct open_processes *processes, struct upload *upload);

void code_open_processes(struct codec *codec, struct open_processes *processes);
void open_processes_deinit(struct open_processes *processes);

#endif
