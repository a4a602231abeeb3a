#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_UPLOAD_ROWS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_UPLOAD_ROWS_H

#include "analyzer/store/clickhouse/write/upload.h"

/* Puts a writer's row in the upload's commit, or in its batch. */
void translate_row(struct upload *upload, enum row_type type, const struct sql_value *values);

void upload_put_process(struct upload *upload, int64_t id, const struct reel_process *process);

#endif
