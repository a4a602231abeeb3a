/* ClickHouse's HTTP interface. As in every store the first failure sticks: later calls do nothing,
 * so a caller checks once, with store_check. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_CLIENT_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_CLIENT_H

#include "analyzer/store/clickhouse/address.h"
#include "analyzer/store/clickhouse/row_binary.h"
#include "analyzer/store/store.h"

struct external_table {
    const char *name, *columns;
    row_buffer rows;
};

struct client {
    struct store store; /* holds the failure; its name is the address */
    struct server_address address;
    bool may_retry; /* the failure may pass: a refused or lost connection, a timeout, overload */
    int exception_code;   /* the server's number for the failure, or 0 */
    const char *settings; /* as a statement's, for all of them */

    const char *password; /* this and the rest are private */
    int timeout_s;
    bool has_answered;
    void *connections; /* libcurl's, kept between requests */
    REEL_ARRAY(struct external_table *) tables;
};

/* Reads the address and the environment, and contacts nobody. The address must outlive the client.
 * A failure is left in the store; deinit is due all the same. */
void client_init(struct client *client, const struct store_type *type, const char *address);
void client_deinit(struct client *client);

/* Forgets the failure, for another try. */
void client_recover(struct client *client);

/* Makes or empties an external table, and returns its rows to fill. It is sent with each SELECT
 * that has its name, and reaches every shard. So a list of any length stays out of the statement,
 * whose size is limited. Both texts are literals; `columns` is as "id UInt64, name String". */
row_buffer *client_table(struct client *client, const char *name, const char *columns);

struct statement {
    const char *text;      /* see quote.h */
    const char *settings;  /* for the URL, as "max_threads=1&readonly=1"; or NULL */
    bool without_database; /* for one that creates it; else it is the default database */
    const void *data;      /* rows for an INSERT ... FORMAT; not copied */
    size_t size;
};

/* Runs a statement that has no answer. Returns store_check. */
bool client_run(struct client *client, const struct statement *statement);

/* A response that is read as it arrives. For rows in RowBinary, see rows.h. */
struct response;

/* Never NULL. What the statement points to must last until response_close. */
struct response *response_open(struct client *client, const struct statement *statement);

/* The bytes that have arrived and are not yet taken; valid until the next response_wait. */
struct cursor response_bytes(const struct response *response);
void response_take(struct response *response, size_t size);

/* Waits for more bytes. False at the end and after a failure. */
bool response_wait(struct response *response);

/* For a reader that meets what its format does not allow. A server that fails after it has sent
 * status 200 appends its exception, so this fails with that if it is among the bytes not taken. */
void response_reject(struct response *response);

/* Abandons what has not arrived. */
void response_close(struct response *response);

#endif
