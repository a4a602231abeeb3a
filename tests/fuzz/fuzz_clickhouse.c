/* The bytes as a ClickHouse address, as a server's answer, as a name in a statement, and as a
 * command line. */
#include "analyzer/store/clickhouse/failure.h"
#include "analyzer/store/clickhouse/quote.h"
#include "common/secrets.h"
#include "tests/fuzz/fuzz.h"

static void parse_address(const char *text)
{
    struct server_address address;
    struct reel_error error;
    if (!server_address_parse(text, &address, &error))
        return;
    fuzz_check(is_server_address(text) && address.port >= 1 && address.port <= 65535);
    fuzz_check(*address.user && !strpbrk(address.user, ":\r\n"));
    fuzz_check(*address.host && !strpbrk(address.host, "/@?# \r\n"));
    fuzz_check(*address.database && !strpbrk(address.database, "/&`'\\ "));
}

static void parse_rows(struct cursor bytes)
{
    struct binary_row row;
    for (const uint8_t *start = bytes.at; binary_row_parse(&bytes, "b ?s [s w [i ?f s", &row);
         start = bytes.at) {
        for (struct binary_column *column = row.columns; column < row.columns + 7; column++) {
            do
                fuzz_check(!column->value.failed && column->value.at >= start &&
                           column->value.end <= bytes.at);
            while (binary_column_next(column));
        }
    }
}

static void parse_exception(struct cursor bytes)
{
    char password[] = "\1secret";
    struct client client = {
        .store.name = "address", .address.database = "db", .password = password};
    if (!fail_with_exception(&client, bytes))
        fail_with_status(&client, 400, bytes);
    fuzz_check(client.store.failed && !strchr(client.store.error.message, '\n') &&
               !strstr(client.store.error.message, password));
}

static void quote(const char *text)
{
    char *literal = quote_literal(text);
    const char *at = literal + 1;
    for (unsigned byte; *text; text++, at += *at == '\\' ? 4 : 1) {
        fuzz_check(*at >= ' ' && *at <= '~' && *at != '\'');
        fuzz_check(*at == '\\' ? sscanf(at, "\\x%2x", &byte) == 1 && byte == (uint8_t)*text
                               : *at == *text);
    }
    fuzz_check(strcmp(at, "'") == 0);
    free(literal);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = must_format("%.*s", (int)size, size ? (const char *)data : "");
    parse_address(text);
    parse_rows(cursor_over(data, size));
    parse_exception(cursor_over(data, size));
    quote(text);
    known_password = "****";
    hide_passwords_in_command(text);
    fuzz_check(strlen(text) <= size);
    free(text);
    return 0;
}
