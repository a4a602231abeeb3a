/* Turns what went wrong with a request into one message, and decides whether to try again. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_FAILURE_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_FAILURE_H

#include "analyzer/store/clickhouse/client.h"

#define CA_FILE_VARIABLE "STACKREEL_CLICKHOUSE_CA_FILE"
#define TIMEOUT_VARIABLE "STACKREEL_CLICKHOUSE_TIMEOUT"

/* `result` is a CURLcode, and `details` libcurl's words. */
void fail_with_transfer(struct client *client, int result, const char *details);
void fail_with_silence(struct client *client, int seconds);

/* Fails with the server's exception if the bytes hold one, and returns whether they do. */
bool fail_with_exception(struct client *client, struct cursor bytes);

/* For a response that has no exception and is not the expected answer. */
void fail_with_status(struct client *client, long status, struct cursor body);

#endif
