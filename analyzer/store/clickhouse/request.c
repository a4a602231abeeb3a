#include "analyzer/store/clickhouse/request.h"

#include "analyzer/store/clickhouse/failure.h"

enum {
    CONNECT_TIMEOUT_S = 10,
    RECEIVE_BUFFER = 256 << 10,
    SEND_BUFFER = 1 << 20,
};

static void add_parameter(struct request *request, FILE *url, const char *name, const char *value)
{
    char *escaped = libcurl.easy_escape(request->transfer, value, 0);
    must(escaped);
    fprintf(url, "&%s=%s", name, escaped);
    libcurl.free(escaped);
}

static curl_mimepart *add_part(struct request *request, const char *name, const void *data,
                               size_t size)
{
    if (!request->form)
        must(request->form = libcurl.mime_init(request->transfer));
    curl_mimepart *part = libcurl.mime_addpart(request->form);
    must(part && libcurl.mime_name(part, name) == CURLE_OK &&
         libcurl.mime_data(part, data ?: "", size) == CURLE_OK);
    return part;
}

static void add_table(struct request *request, FILE *url, const struct external_table *table)
{
    curl_mimepart *part = add_part(request, table->name, table->rows.items, table->rows.count);
    must(libcurl.mime_filename(part, table->name) == CURLE_OK);
    char *structure = must_format("%s_structure", table->name);
    add_parameter(request, url, structure, table->columns);
    fprintf(url, "&%s_format=RowBinary", table->name);
    free(structure);
}

/* With data in the body, the statement goes in the URL. The password never does. */
static void set_content(struct request *request, const struct client *client,
                        const struct statement *statement)
{
    const struct server_address *address = &client->address;
    struct text_stream text;
    FILE *url = text_stream_open(&text);
    fprintf(url, "%s://%s:%u/?default_format=TabSeparated", address->has_tls ? "https" : "http",
            address->host, address->port);
    if (client->settings)
        fprintf(url, "&%s", client->settings);
    if (statement->settings)
        fprintf(url, "&%s", statement->settings);
    if (!statement->without_database)
        add_parameter(request, url, "database", address->database);
    if (statement->data)
        add_parameter(request, url, "query", statement->text);
    for (size_t i = 0; !statement->data && i < client->tables.count; i++)
        if (strstr(statement->text, client->tables.items[i]->name))
            add_table(request, url, client->tables.items[i]);
    request_set(request, CURLOPT_URL, text_stream_close(&text));
    free(text.text);

    size_t size = statement->data ? statement->size : strlen(statement->text);
    if (request->form) {
        add_part(request, "query", statement->text, size);
        request_set(request, CURLOPT_MIMEPOST, request->form);
    } else {
        must(libcurl.slist_append(request->headers, "Content-Type: application/octet-stream"));
        request_set(request, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
        request_set(request, CURLOPT_POSTFIELDS, statement->data ?: statement->text);
    }
}

/* libcurl checks certificates and follows no redirect unless told otherwise. */
static void set_access(struct request *request, const struct client *client)
{
    const char *authorities = getenv(CA_FILE_VARIABLE);
    request_set(request, CURLOPT_USERNAME, client->address.user);
    request_set(request, CURLOPT_PASSWORD, client->password);
    request_set(request, CURLOPT_PROXY, ""); /* http_proxy would get to see the password */
    request_set(request, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    if (authorities && *authorities) {
        request_set(request, CURLOPT_CAINFO, authorities);
        request_set(request, CURLOPT_CAPATH, NULL);
    }
}

void request_init(struct request *request, const struct client *client,
                  const struct statement *statement)
{
    *request = (struct request){libcurl.easy_init(), libcurl.slist_append(NULL, "Expect:"), NULL};
    must(request->transfer && request->headers);
    set_content(request, client, statement);
    set_access(request, client);
    request_set(request, CURLOPT_HTTPHEADER, request->headers);
    request_set(request, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    request_set(request, CURLOPT_USERAGENT, "stackreel/" STACKREEL_VERSION);
    request_set(request, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    request_set(request, CURLOPT_TCP_KEEPALIVE, 1L);
    request_set(request, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER);
    request_set(request, CURLOPT_UPLOAD_BUFFERSIZE, (long)SEND_BUFFER);
}

void request_deinit(struct request *request)
{
    libcurl.easy_cleanup(request->transfer);
    libcurl.mime_free(request->form);
    libcurl.slist_free_all(request->headers);
}
