#include "analyzer/store/clickhouse/failure.h"

#include <ctype.h>
#include <errno.h>

#include "analyzer/store/clickhouse/libcurl.h"
#include "common/memory.h"
#include "common/secrets.h"

/* From the server's ErrorCodes.cpp. */
enum {
    UNKNOWN_DATABASE = 81,
    UNKNOWN_USER = 192,
    WRONG_PASSWORD = 193,
    REQUIRED_PASSWORD = 194,
    AUTHENTICATION_FAILED = 516,
};

static const int passing_exceptions[] = {
    3,   /* UNEXPECTED_END_OF_FILE */
    32,  /* ATTEMPT_TO_READ_AFTER_EOF: a shard went away */
    159, /* TIMEOUT_EXCEEDED */
    202, /* TOO_MANY_SIMULTANEOUS_QUERIES */
    203, /* NO_FREE_CONNECTION */
    209, /* SOCKET_TIMEOUT */
    210, /* NETWORK_ERROR */
    236, /* ABORTED: the server is shutting down */
    242, /* TABLE_IS_READ_ONLY: a replica has lost its keeper */
    252, /* TOO_MANY_PARTS */
    279, /* ALL_CONNECTION_TRIES_FAILED */
    319, /* UNKNOWN_STATUS_OF_INSERT */
    394, /* QUERY_WAS_CANCELLED */
    999, /* KEEPER_EXCEPTION */
};

enum {
    LONGEST_EXCEPTION = 700,
    HTTP_UNAUTHORIZED = 401,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_BAD_GATEWAY = 502,
    HTTP_GATEWAY_TIMEOUT = 504,
};

#define fail(client, can_pass, code, format, ...)                                                  \
    ((client)->store.failed                                                                        \
         ? (void)0                                                                                 \
         : ((client)->may_retry = (can_pass), store_fail(&(client)->store, code, "%s: " format,    \
                                                         (client)->store.name, ##__VA_ARGS__)))

static void fail_with_stranger(struct client *client, const char *sign)
{
    fail(client, false, EPROTO,
         "this is not ClickHouse's %s interface (%s); that is usually on port %s",
         client->address.has_tls ? "HTTPS" : "HTTP", sign,
         client->address.has_tls ? "8443" : "8123, and TLS needs clickhouses://");
}

static void fail_with_login(struct client *client)
{
    fail(client, false, EACCES, "the server refuses the user '%s' %s", client->address.user,
         *client->password ? "with this password"
                           : "without a password: set " PASSWORD_VARIABLE
                             " or " PASSWORD_FILE_VARIABLE);
}

void fail_with_transfer(struct client *client, int result, const char *details)
{
    must(result != CURLE_OUT_OF_MEMORY);
    switch (result) {
    case CURLE_COULDNT_RESOLVE_HOST:
        fail(client, client->has_answered, EHOSTUNREACH, "cannot find the host %s",
             client->address.host);
        break;
    case CURLE_COULDNT_CONNECT:
        fail(client, true, ECONNREFUSED, "cannot connect: %s", details);
        break;
    case CURLE_OPERATION_TIMEDOUT:
        fail(client, true, ETIMEDOUT, "cannot connect: %s", details);
        break;
    case CURLE_PEER_FAILED_VERIFICATION:
        fail(client, false, EKEYREJECTED,
             "the server's certificate is not accepted (%s); " CA_FILE_VARIABLE
             " can name the authority that signed it",
             details);
        break;
    case CURLE_SSL_CACERT_BADFILE:
        fail(client, false, EINVAL, "cannot read certificates from %s",
             getenv(CA_FILE_VARIABLE) ?: "the system's list");
        break;
    case CURLE_SSL_CONNECT_ERROR:
        fail(client, client->has_answered, EPROTO,
             "the TLS handshake failed (%s); a port without TLS needs clickhouse://", details);
        break;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        fail_with_stranger(client, "its answer is not HTTP");
        break;
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_SEND_FAIL_REWIND:
        fail(client, true, ECONNRESET, "the connection was lost (%s)%s", details,
             client->has_answered || client->address.has_tls
                 ? ""
                 : "; a port with TLS needs clickhouses://");
        break;
    default:
        fail(client, false, EIO, "%s", details);
    }
}

void fail_with_silence(struct client *client, int seconds)
{
    fail(client, true, ETIMEDOUT, "no answer for %d s; " TIMEOUT_VARIABLE " sets the limit",
         seconds);
}

static bool skip(struct cursor *bytes, const char *prefix)
{
    size_t size = strlen(prefix);
    bool is_there = cursor_left(bytes) >= size && memcmp(bytes->at, prefix, size) == 0;
    cursor_take(bytes, is_there ? size : 0);
    return is_there;
}

static void cut_at(char *text, const char *mark)
{
    char *at = strstr(text, mark);
    if (at)
        *at = '\0';
}

/* Old servers write "Code: 60, e.displayText() = DB::Exception: WORDS, e.what() = DB::Exception",
 * and new ones "Code: 60. DB::Exception: WORDS (version 24.8)". Returns the number, or 0. */
static int find_exception(struct cursor *bytes)
{
    static const char start[] = "Code: ";
    for (const uint8_t *at; (at = memmem(bytes->at, cursor_left(bytes), start, strlen(start)));) {
        bytes->at = at + strlen(start);
        int code = 0;
        while (cursor_left(bytes) && isdigit(*bytes->at) && code < 100000)
            code = 10 * code + cursor_byte(bytes) - '0';
        if (code && (skip(bytes, ", e.displayText() = ") || skip(bytes, ". "))) {
            skip(bytes, "DB::Exception: ");
            return code;
        }
    }
    return 0;
}

bool fail_with_exception(struct client *client, struct cursor bytes)
{
    int code = cursor_left(&bytes) ? find_exception(&bytes) : 0;
    if (!code || client->store.failed)
        return code != 0;
    client->exception_code = code;
    client->has_answered = true;
    char *words = must_format("%.*s", (int)cursor_left(&bytes), (const char *)bytes.at);
    /* A proxy's page may repeat the request. */
    for (char *at; *client->password && (at = strstr(words, client->password));)
        memset(at, *at == '*' ? '#' : '*', strlen(client->password));
    static const char *const trailers[] = {", e.what() = ", " (version ", ", Stack trace", "\r\n"};
    for (size_t i = 0; i < REEL_COUNT_OF(trailers); i++)
        cut_at(words, trailers[i]);
    for (char *at = words; (at = strchr(at, '\n'));)
        *at = at[1] ? ' ' : '\0';
    bool can_pass = false;
    for (size_t i = 0; i < REEL_COUNT_OF(passing_exceptions); i++)
        can_pass |= passing_exceptions[i] == code;

    if (code == UNKNOWN_USER || code == WRONG_PASSWORD || code == REQUIRED_PASSWORD ||
        code == AUTHENTICATION_FAILED)
        fail_with_login(client);
    else if (code == UNKNOWN_DATABASE && strstr(words, client->address.database))
        fail(client, false, ENOENT, "the server has no database '%s'", client->address.database);
    else
        fail(client, can_pass, EIO, "%.*s (ClickHouse error %d)", LONGEST_EXCEPTION, words, code);
    free(words);
    return true;
}

void fail_with_status(struct client *client, long status, struct cursor body)
{
    char sign[64];
    snprintf(sign, sizeof sign, "it answers with HTTP status %ld", status);
    if (status == HTTP_UNAUTHORIZED)
        fail_with_login(client);
    else if (status == HTTP_TOO_MANY_REQUESTS ||
             (status >= HTTP_BAD_GATEWAY && status <= HTTP_GATEWAY_TIMEOUT))
        fail(client, true, EAGAIN, "the server is not available: %s", sign);
    else if (status / 100 == 3)
        fail(client, false, EPROTO,
             "the server redirects to another address, which is not followed");
    else if (skip(&body, "Port ")) /* as the port of clickhouse-client explains itself */
        fail_with_stranger(client, "it is the port of the native protocol");
    else if (!client->has_answered)
        fail_with_stranger(client, sign);
    else if (status / 100 == 2)
        fail(client, false, EPROTO, "the server's answer is not in the expected form");
    else
        fail(client, false, EIO, "the request failed: %s", sign);
}
