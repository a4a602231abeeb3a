/* An upload as a store that is only written. It sends what a store_writer gives it in batches, and
 * commits each recording at its end. One writer may follow another. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_UPLOAD_STORE_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_UPLOAD_STORE_H

#include "analyzer/store/clickhouse/write/upload.h"

/* Has the tables made if need be. A failure is left in its store. */
struct upload *upload_create(const struct push_target *target, const struct recording_names *names,
                             const struct resolver *resolver);
void upload_destroy(struct upload *upload);

#endif
