/* A statement as an HTTP request. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_REQUEST_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_REQUEST_H

#include "analyzer/store/clickhouse/client.h"
#include "analyzer/store/clickhouse/libcurl.h"

struct request {
    CURL *transfer;
    struct curl_slist *headers;
    curl_mime *form; /* NULL without external tables */
};

void request_init(struct request *request, const struct client *client,
                  const struct statement *statement);
void request_deinit(struct request *request);

#define request_set(request, option, value) libcurl.easy_setopt((request)->transfer, option, value)

#endif
