#include "analyzer/store/clickhouse/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/secrets.h"
#include "common/text/strings.h"

#define PLAIN_SCHEME "clickhouse://"
#define TLS_SCHEME "clickhouses://"
#define DIGITS "0123456789"
#define WORD DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"

enum {
    PLAIN_PORT = 8123,
    TLS_PORT = 8443,
    LAST_PORT = 65535,
};

static bool has_scheme(const char *text, const char *scheme)
{
    return strncasecmp(text, scheme, strlen(scheme)) == 0;
}

bool is_server_address(const char *text)
{
    return has_scheme(text, PLAIN_SCHEME) || has_scheme(text, TLS_SCHEME);
}

static bool take(const char **text, size_t size, char *part, size_t capacity)
{
    if (size == 0 || size >= capacity)
        return false;
    memcpy(part, *text, size);
    part[size] = '\0';
    *text += size;
    return true;
}

/* A colon would end the name in HTTP's Basic scheme. */
static bool take_user(const char *text, const char *end, struct server_address *address)
{
    size_t size = 0;
    while (text < end && size + 1 < sizeof address->user) {
        uint32_t byte = (uint8_t)*text++;
        if (byte == '%' && (end - text < 2 || !parse_hex((text += 2) - 2, 2, &byte)))
            return false;
        if (byte < ' ' || byte == ':')
            return false;
        address->user[size++] = (char)byte;
    }
    address->user[size] = '\0';
    return size && text == end;
}

static bool take_host(const char **text, struct server_address *address)
{
    size_t size = strspn(*text, WORD ".");
    if (**text == '[') {
        size = 1 + strspn(*text + 1, HEX_DIGITS ":.");
        if ((*text)[size++] != ']')
            return false;
    }
    return take(text, size, address->host, sizeof address->host);
}

static bool take_port(const char **text, struct server_address *address)
{
    char digits[6];
    if (**text != ':')
        return true;
    ++*text;
    if (!take(text, strspn(*text, DIGITS), digits, sizeof digits))
        return false;
    address->port = (unsigned)strtoul(digits, NULL, 10);
    return address->port >= 1 && address->port <= LAST_PORT;
}

/* NULL if nothing is wrong. */
static const char *take_parts(const char *text, struct server_address *address)
{
    const char *user_end = strrchr(text, '@');
    if (user_end && !take_user(text, user_end, address))
        return "a bad user name";
    text = user_end ? user_end + 1 : text;
    if (!take_host(&text, address) || !strchr(":/", *text))
        return "no valid host";
    if (!take_port(&text, address) || !strchr("/", *text))
        return "a port that is not a number from 1 to 65535";
    if (!*text++ || !*text)
        return "no database";
    if (!take(&text, strspn(text, WORD), address->database, sizeof address->database) ||
        (*text && strcmp(text, "/") != 0))
        return "a database whose name is not 1 to 127 letters, digits, '_' and '-'";
    return NULL;
}

bool server_address_parse(const char *text, struct server_address *address,
                          struct reel_error *error)
{
    bool has_tls = has_scheme(text, TLS_SCHEME);
    *address = (struct server_address){has_tls, "default", .port = has_tls ? TLS_PORT : PLAIN_PORT};
    const char *fault = "another scheme";
    if (is_server_address(text)) {
        text += strlen(has_tls ? TLS_SCHEME : PLAIN_SCHEME);
        const char *user_end = strrchr(text, '@');
        if ((user_end && memchr(text, ':', (size_t)(user_end - text))) ||
            strcasestr(text, "password="))
            return reel_fail(error, EINVAL,
                             "a ClickHouse address must not hold a password, which other users "
                             "could see: set " PASSWORD_VARIABLE " or " PASSWORD_FILE_VARIABLE);
        fault = take_parts(text, address);
    }
    return !fault || reel_fail(error, EINVAL,
                               "the ClickHouse address has %s: expected " PLAIN_SCHEME
                               "[USER@]HOST:PORT/DATABASE, or " TLS_SCHEME " for TLS",
                               fault);
}
