/* clickhouse://[USER@]HOST[:PORT]/DATABASE, or clickhouses:// for TLS. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_ADDRESS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_ADDRESS_H

#include "common/error.h"

struct server_address {
    bool has_tls;
    char user[256]; /* "default" if none is given */
    char host[256]; /* an IPv6 address has its brackets */
    unsigned port;
    char database[128]; /* letters, digits, '_' and '-' */
};

/* Whether it begins as one does; it may still be malformed. */
bool is_server_address(const char *text);

/* No message repeats the text, which may hold a password. */
bool server_address_parse(const char *text, struct server_address *address,
                          struct reel_error *error);

#endif
