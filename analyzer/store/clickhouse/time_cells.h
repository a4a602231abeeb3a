/* Lets a statement find the slice of a time among any number of edges. The server has no binary
 * search, so time is divided into cells of one width, and a join fetches the few edges in a cell.
 */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_TIME_CELLS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_TIME_CELLS_H

#include "analyzer/store/clickhouse/clickhouse.h"

struct time_cells {
    int64_t first_ns, last_ns, width_ns; /* the outermost cells also take what lies beyond */
};

/* `edges` are sorted, and most lie in the window. The cells hold until the next call. */
struct time_cells time_cells_send(struct clickhouse *database, const time_list *edges,
                                  const struct recording *recording, struct window window);

/* A subquery with these columns of another, and as `name` how many edges its column `time` has
 * reached. */
const char *time_cells_add_slice(struct clickhouse *database, struct time_cells cells,
                                 const char *subquery, const char *columns, const char *time,
                                 const char *name);

/* Divides all time so that a statement about one piece has a bounded number of a recording's
 * events to keep in the server's memory, as far as they are spread evenly. From malloc. */
window_list pieces_of_time(const struct recording *recording, struct window window);

#endif
