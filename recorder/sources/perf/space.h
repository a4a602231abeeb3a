/* The executable memory of a sampled process, and the files behind it. */
#ifndef STACKREEL_RECORDER_SOURCES_PERF_SPACE_H
#define STACKREEL_RECORDER_SOURCES_PERF_SPACE_H

#include "recorder/collector/journal.h"
#include "recorder/sources/perf/mapped_file.h"
#include "recorder/sources/perf/proc.h"

struct region {
    uint64_t start, end;
    struct mapped_file *file;   /* NULL for generated code, and for a file that cannot be read */
    struct reel_module *module; /* NULL for generated code */
    bool is_former;             /* of the program before the last exec */
};

/* A zeroed one is empty. */
struct space {
    REEL_ARRAY(struct region) regions; /* by address */
    struct mapped_file *program;       /* only to compare with */
    bool expects_program;              /* exec maps the program before any other file */
};

/* Open files, shared by all spaces. A zeroed one with a journal is empty. */
struct shelf {
    struct journal *journal;
    REEL_ARRAY(struct mapped_file *) files;
    struct mapped_file *vdso;
};

void shelf_deinit(struct shelf *shelf);

/* These are false when memory runs out. `tid` is a thread of the process. */
bool space_map(struct space *space, struct shelf *shelf, pid_t tid,
               const struct proc_mapping *mapping);
bool space_copy(struct space *space, const struct space *original);
void space_exec(struct space *space);
void space_deinit(struct space *space);

const struct region *space_find(const struct space *space, uint64_t address);

#endif
