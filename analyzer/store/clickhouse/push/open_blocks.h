/* The blocks of a shipped log that have not been freed: of the heap, or of mappings. A block's row
 * is put for good when its end is known, and until then again with each commit. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_PUSH_OPEN_BLOCKS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_PUSH_OPEN_BLOCKS_H

#include "analyzer/follow/level.h"
#include "analyzer/store/clickhouse/push/open_processes.h"

struct open_blocks {
    struct reel_table by_id;
    struct interner contexts;
    struct level *level; /* tells when the peak was */
    window_list all_time;
    struct committed_kind level_kind, peak_kind; /* their names are NULL until the log has them */

    /* The peak as it was last summed, and the batch that has those totals. */
    struct peak summed;
    struct amount peak_sum;
    uint64_t peak_batch;
};

/* `peak` is a built-in kind. */
void open_blocks_init(struct open_blocks *blocks, const struct kind *peak,
                      struct accounts *accounts);
void open_blocks_deinit(struct open_blocks *blocks);

/* Due before each block of the log, once its processes have been noted. */
void open_blocks_prepare(struct open_blocks *blocks);

/* `row` is of the upload's current writer. */
void open_blocks_allocate(struct open_blocks *blocks, uint64_t id, struct open_process *owner,
                          const struct event_row *row, struct upload *upload);

/* False if it has no such block. */
bool open_blocks_free(struct open_blocks *blocks, uint64_t id, int64_t time_ns,
                      struct upload *upload);

/* After a gap, the log carries the blocks that are live, and the rest were freed in the gap. */
void open_blocks_doubt(struct open_blocks *blocks, int64_t gap_from_ns);
bool open_blocks_confirm(struct open_blocks *blocks, uint64_t id, int64_t gap_to_ns);
void open_blocks_free_unconfirmed(struct open_blocks *blocks, int64_t gap_from_ns,
                                  struct upload *upload);

/* Puts for good what was left by the processes that had ended by then. */
void open_blocks_settle(struct open_blocks *blocks, int64_t ended_by_ns, struct upload *upload);

/* Puts the others as they are now. */
void open_blocks_put(const struct open_blocks *blocks, struct upload *upload);

/* Gives the upload's commit the peak, and returns its time. All blocks must be in the commit, and
 * the upload's batch empty. */
int64_t open_blocks_commit_peak(struct open_blocks *blocks, struct upload *upload);

/* The processes must have been read first. */
void code_open_blocks(struct codec *codec, struct open_blocks *blocks,
                      const struct open_processes *processes);

#endif
