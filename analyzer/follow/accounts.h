/* Checks CPU time and memory against the kernel's readings as both come. It gives what
 * input/coverage.h does for a whole log, but keeps only a few numbers for each running process.
 * A zeroed one is empty. */
#ifndef STACKREEL_ANALYZER_FOLLOW_ACCOUNTS_H
#define STACKREEL_ANALYZER_FOLLOW_ACCOUNTS_H

#include "analyzer/model.h"
#include "common/table.h"

struct account_sums {
    int64_t sampled_ns, clock_ns; /* between each process's first reading and its last */
    int64_t growth;               /* of resident memory */
    int64_t explained[2];         /* by the heap, and by it and mappings together */
};

struct accounts {
    struct reel_table processes;
    struct account_sums closed;
    size_t close_at;
    bool knows_memory;
};

/* A reading comes before the events of its block. */
void accounts_add_usage(struct accounts *accounts, const struct reel_usage *usage);
void accounts_add_sample(struct accounts *accounts, const struct reel_event *sample);
void accounts_change_level(struct accounts *accounts, bool is_mapped, struct reel_process *process,
                           int64_t time_ns, int64_t bytes);

/* Now and then, keeps only the sums of the processes that had ended by then. */
void accounts_tidy_up(struct accounts *accounts, int64_t ended_by_ns);

struct account_sums accounts_sum(const struct accounts *accounts);

/* What has been recorded, and accounted for here. */
struct account_basis {
    bool has_cpu, has_heap, has_mappings;
    int64_t cpu_ns;      /* in all samples */
    int64_t cpu_used_ns; /* the log's, if no part of it was missed; else 0 */
};

enum {
    MOST_ACCOUNT_COVERAGES = 3
};

/* Returns how many it has filled in. */
size_t accounts_list_coverages(const struct accounts *accounts, struct account_basis basis,
                               struct coverage coverages[MOST_ACCOUNT_COVERAGES]);

/* Releases the processes, and leaves it empty. */
void accounts_clear(struct accounts *accounts);

#endif
