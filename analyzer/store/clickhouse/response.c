/* One request and its response. libcurl's multi interface lets the reader pull the bytes, so that
 * only a few are in memory at a time. */
#include <sys/param.h>

#include "analyzer/store/clickhouse/client.h"
#include "analyzer/store/clickhouse/failure.h"
#include "analyzer/store/clickhouse/request.h"
#include "common/clock.h"
#include "common/memory.h"

enum {
    GREETING_TIMEOUT_S = 20,
    POLL_MS = 200,
    LONGEST_ERROR = 1 << 20, /* how much is read in search of an exception */
    HTTP_OK = 200,
};

struct response {
    struct client *client;
    struct request request; /* zeroed if the client had failed */
    int timeout_s;
    REEL_ARRAY(uint8_t) bytes;
    size_t taken;
    bool has_ended;
    CURLcode result;
    char details[CURL_ERROR_SIZE];
};

static size_t receive(char *data, size_t size, size_t count, void *argument)
{
    struct response *response = argument;
    array_reserve(&response->bytes, response->bytes.count + size * count);
    memcpy(response->bytes.items + response->bytes.count, data, size * count);
    response->bytes.count += size * count;
    return size * count;
}

static struct response *start(struct client *client, const struct statement *statement,
                              int timeout_s)
{
    struct response *response = must_alloc(1, sizeof *response);
    *response = (struct response){client, .timeout_s = timeout_s};
    array_reserve(&response->bytes, 1);
    if (client->store.failed)
        return response;
    request_init(&response->request, client, statement);
    request_set(&response->request, CURLOPT_WRITEFUNCTION, receive);
    request_set(&response->request, CURLOPT_WRITEDATA, response);
    request_set(&response->request, CURLOPT_PRIVATE, response);
    request_set(&response->request, CURLOPT_ERRORBUFFER, response->details);
    must(libcurl.multi_add_handle(client->connections, response->request.transfer) == CURLM_OK);
    return response;
}

/* Other responses of the client may be open, and they advance too. */
static void advance(struct client *client)
{
    int count;
    must(libcurl.multi_perform(client->connections, &count) != CURLM_OUT_OF_MEMORY);
    for (CURLMsg *news; (news = libcurl.multi_info_read(client->connections, &count));) {
        struct response *ended;
        libcurl.easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &ended);
        ended->has_ended = true;
        ended->result = news->data.result;
    }
}

/* Until more has come, the transfer has ended, or nothing has moved for too long. A poll counts for
 * no more than its limit, so that a process that was stopped does not blame the server. */
static bool receive_more(struct response *response)
{
    struct client *client = response->client;
    size_t before = response->bytes.count;
    curl_off_t sent = 0, last_sent = 0;
    for (int64_t silent_ms = 0; !client->store.failed && !response->has_ended;) {
        advance(client);
        if (response->bytes.count > before || response->has_ended)
            break;
        libcurl.easy_getinfo(response->request.transfer, CURLINFO_SIZE_UPLOAD_T, &sent);
        silent_ms = sent == last_sent ? silent_ms : 0;
        last_sent = sent;
        if (silent_ms >= 1000 * (int64_t)response->timeout_s)
            fail_with_silence(client, response->timeout_s);
        int ready = 0;
        int64_t start_ns = monotonic_ns();
        libcurl.multi_poll(client->connections, NULL, 0, POLL_MS, &ready);
        silent_ms += ready ? 0 : MIN((monotonic_ns() - start_ns) / MILLISECOND, POLL_MS);
    }
    return response->bytes.count > before;
}

static long status_of(const struct response *response)
{
    long status = 0;
    libcurl.easy_getinfo(response->request.transfer, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

void response_reject(struct response *response)
{
    struct client *client = response->client;
    while (response->bytes.count - response->taken < LONGEST_ERROR && receive_more(response))
        continue;
    if (client->store.failed || fail_with_exception(client, response_bytes(response)))
        return;
    long status = status_of(response);
    if (response->result != CURLE_OK && (!status || status == HTTP_OK))
        fail_with_transfer(client, (int)response->result,
                           *response->details ? response->details
                                              : libcurl.easy_strerror(response->result));
    else
        fail_with_status(client, status, response_bytes(response));
}

bool response_wait(struct response *response)
{
    if (response->client->store.failed)
        return false;
    response->bytes.count -= response->taken;
    memmove(response->bytes.items, response->bytes.items + response->taken, response->bytes.count);
    response->taken = 0;
    bool has_more = receive_more(response);
    if (status_of(response) != HTTP_OK || response->result != CURLE_OK)
        response_reject(response);
    return has_more && !response->client->store.failed;
}

/* Any web server may answer 200, and must not be taken to have stored what it was sent. */
static void greet(struct client *client)
{
    static const char answer[] = "42\n";
    static const struct statement question = {"select 6 * 7 format TabSeparated",
                                              .without_database = true};
    bool is_limit_given = getenv(TIMEOUT_VARIABLE) != NULL;
    struct response *response =
        start(client, &question, is_limit_given ? client->timeout_s : GREETING_TIMEOUT_S);
    while (response->bytes.count <= strlen(answer) && response_wait(response))
        continue;
    if (response->bytes.count != strlen(answer) ||
        memcmp(response->bytes.items, answer, strlen(answer)) != 0)
        response_reject(response);
    client->has_answered |= !client->store.failed;
    response_close(response);
}

struct response *response_open(struct client *client, const struct statement *statement)
{
    if (!client->has_answered && !client->store.failed)
        greet(client);
    return start(client, statement, client->timeout_s);
}

struct cursor response_bytes(const struct response *response)
{
    return cursor_from(cursor_over(response->bytes.items, response->bytes.count), response->taken);
}

void response_take(struct response *response, size_t size)
{
    response->taken += size;
}

void response_close(struct response *response)
{
    if (response->request.transfer) {
        libcurl.multi_remove_handle(response->client->connections, response->request.transfer);
        request_deinit(&response->request);
    }
    free(response->bytes.items);
    free(response);
}

bool client_run(struct client *client, const struct statement *statement)
{
    struct response *response = response_open(client, statement);
    if (response_wait(response))
        response_reject(response);
    response_close(response);
    return store_check(&client->store, NULL);
}
