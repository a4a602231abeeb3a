/* Another tool's profile in memory, whatever its format was. Amounts stay as the file gives them,
 * because a base is subtracted before they are scaled. A zeroed snapshot is empty. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_SNAPSHOT_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_SNAPSHOT_H

#include "analyzer/kinds.h"
#include "common/interner.h"
#include "common/memory.h"

enum {
    SNAPSHOT_MAX_MEASURES = 32,
    SNAPSHOT_MAX_MAPPINGS = 65536,
    SNAPSHOT_MAX_LABELS = 256,     /* of one sample */
    SNAPSHOT_MAX_FRAMES = 1 << 27, /* in all stacks, where a few bytes can stand for many */
};

enum snapshot_source {
    SOURCE_NATIVE, /* a PC for each machine frame */
    SOURCE_GO,     /* Go's text, with a PC for each logical frame, unless the binary is not Go */
    SOURCE_PPROF,  /* addresses are ready to look up, and amounts are scaled */
    SOURCE_JAVA,   /* frames are numbers, which a table in the file names */
};

enum snapshot_scaling {
    SCALING_NONE,
    SCALING_HEAP,   /* bytes were sampled with the mean interval `period` */
    SCALING_CYCLES, /* values are cycles, and one event in `period` was kept */
};

struct snapshot_amount {
    int64_t count;
    int64_t value;
};

struct snapshot_mapping {
    uint64_t start, end, file_offset;
    const char *path;
    const char *build_id; /* hexadecimal, or "" */
    uint64_t inode;       /* 0 if unknown, or if the file was deleted */
    bool was_deleted;
    bool is_data; /* not executable */
};

/* A frame that the file names. */
struct snapshot_line {
    const char *function;
    const char *file;
    uint32_t line;
    bool inlined;
};

struct snapshot_location {
    uint64_t address;
    uint64_t entry;    /* of the machine function around it, where Go's comments say; else 0 */
    uint64_t identity; /* a hash that is equal for the same place in another snapshot */
    uint32_t mapping;  /* an index plus one; 0 if none */
    uint32_t first_line, line_count; /* innermost first */
    bool exact;                      /* an interrupted PC; otherwise a return address */
    bool is_caller;                  /* pprof: some stack has it above its leaf */
    bool is_under_handler;           /* a signal came here, so it need not follow a call */
};

struct snapshot_sample {
    uint32_t first_frame, depth;
    uint32_t first_label, label_count;
    int64_t size; /* of each object, where the source keeps sizes apart; else 0 */
};

struct snapshot {
    const char *format; /* as in the `recordings` relation */
    enum snapshot_source source;
    uint16_t machine; /* if its mappings or its binary tell */
    bool from_gccgo; /* as its frames or its binary show; an address then repeats for each inline */
    enum snapshot_scaling scaling;
    int64_t period;
    double cycles_per_second;
    bool period_applied; /* with SCALING_CYCLES: the source has multiplied by the period */
    int64_t start_unix_ns, duration_ns; /* 0 if unknown */
    bool is_scaled_up, is_rounded;      /* to make integers of its fractions */
    uint64_t missing;                   /* counted by the header, but in no record */
    const char *cut;                    /* a phrase that says what shows a cut; else NULL */

    struct kind measures[SNAPSHOT_MAX_MEASURES]; /* each sample has an amount of each */
    size_t measure_count;
    REEL_ARRAY(struct snapshot_sample) samples;
    REEL_ARRAY(struct snapshot_amount) amounts; /* measure_count for each sample */
    REEL_ARRAY(uint32_t) frames;                /* indexes of locations, leaf first */
    REEL_ARRAY(struct reel_label) labels;
    REEL_ARRAY(struct snapshot_location) locations;
    REEL_ARRAY(struct snapshot_line) lines;
    REEL_ARRAY(struct snapshot_mapping) mappings;
    REEL_ARRAY(struct snapshot_mapping) data_mappings; /* of files, if it has a whole memory map */
    struct interner texts; /* owns every string above but `format` and `cut` */
    struct reel_table location_index;
};

void snapshot_deinit(struct snapshot *snapshot);

void snapshot_add_measure(struct snapshot *snapshot, struct kind kind);

/* Returns the index of the location with this content. The lines' strings are from `texts`. */
uint32_t snapshot_add_location(struct snapshot *snapshot, struct snapshot_location location,
                               const struct snapshot_line *lines);

/* Copies the strings, and takes the kernel's "(deleted)" off the path. */
void snapshot_add_mapping(struct snapshot *snapshot, struct snapshot_mapping mapping);

/* Starts a sample with zero amounts. Frames and labels go to the newest one. */
struct snapshot_amount *snapshot_add_sample(struct snapshot *snapshot);
void snapshot_add_frame(struct snapshot *snapshot, uint32_t location);
void snapshot_add_label(struct snapshot *snapshot, const char *key, const char *value);

static inline struct snapshot_sample *snapshot_last_sample(const struct snapshot *snapshot)
{
    return &snapshot->samples.items[snapshot->samples.count - 1];
}

static inline struct snapshot_amount *snapshot_amounts(const struct snapshot *snapshot,
                                                       size_t sample)
{
    return &snapshot->amounts.items[sample * snapshot->measure_count];
}

static inline struct snapshot_location *snapshot_frame(const struct snapshot *snapshot,
                                                       const struct snapshot_sample *sample,
                                                       size_t position)
{
    return &snapshot->locations.items[snapshot->frames.items[sample->first_frame + position]];
}

/* NULL, or a phrase that says which limit on its size the snapshot has passed. */
const char *snapshot_excess(const struct snapshot *snapshot);

/* Gives each location the mapping that holds its address. */
void snapshot_assign_mappings(struct snapshot *snapshot);

/* The estimate of the true amount. Both parts are truncated, as pprof truncates them. */
struct snapshot_amount snapshot_scale(const struct snapshot *snapshot, struct snapshot_amount raw);

/* False if some measure's scaled amounts add up to more than a 64-bit sum can safely hold. */
bool snapshot_totals_fit(const struct snapshot *snapshot);

/* Sums the duplicate records of each snapshot, then subtracts `base` from the cumulative amounts of
 * `snapshot`; the others stay as they are. A record that shrank counts as zero, and in `shrunk`.
 * Returns NULL, or a phrase that says why `base` cannot be an earlier snapshot. */
const char *snapshot_subtract(struct snapshot *snapshot, struct snapshot *base, uint64_t *shrunk);

#endif
