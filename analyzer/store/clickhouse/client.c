/* The settings of a client. Its requests are in response.c. */
#include "analyzer/store/clickhouse/client.h"

#include <errno.h>

#include "analyzer/store/clickhouse/failure.h"
#include "analyzer/store/clickhouse/libcurl.h"
#include "common/memory.h"
#include "common/secrets.h"
#include "common/text/text.h"

enum {
    DEFAULT_TIMEOUT_S = 300,
    LONGEST_TIMEOUT_S = 86400,
    LONGEST_PASSWORD_FILE = 4096,
};

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* A file's first line, as it is: a password may begin or end with a space. A command may have many
 * clients, and a pipe can be read only once. The first is made before any thread. */
static bool read_password(struct client *client, struct reel_error *error)
{
    static char line[LONGEST_PASSWORD_FILE + 1];
    static bool is_read;
    const char *password = setting(PASSWORD_VARIABLE), *path = setting(PASSWORD_FILE_VARIABLE);
    if (password && path)
        return reel_fail(error, EINVAL,
                         "both " PASSWORD_VARIABLE " and " PASSWORD_FILE_VARIABLE " are set");
    client->password = password ?: line;
    if (!path || is_read)
        return true;
    struct file_data file;
    struct reel_error cause;
    /* The message leaves the value out, since it may be the password, set there by mistake. */
    if (!file_load(path, LONGEST_PASSWORD_FILE, &file, &cause))
        return reel_fail(error, cause.code,
                         "cannot read the file that " PASSWORD_FILE_VARIABLE " names: %s",
                         strerror(cause.code));
    memcpy(line, file.bytes, file.size);
    line[strcspn(line, "\r\n")] = '\0';
    free(file.bytes);
    return is_read = true;
}

static bool read_timeout(struct client *client, struct reel_error *error)
{
    const char *text = setting(TIMEOUT_VARIABLE);
    char *end = "";
    long seconds = text ? strtol(text, &end, 10) : DEFAULT_TIMEOUT_S;
    if (*end || seconds < 1 || seconds > LONGEST_TIMEOUT_S)
        return reel_fail(error, EINVAL, TIMEOUT_VARIABLE " must be 1 to %d seconds, not '%s'",
                         LONGEST_TIMEOUT_S, text);
    client->timeout_s = (int)seconds;
    return true;
}

void client_init(struct client *client, const struct store_type *type, const char *address)
{
    *client = (struct client){.store = {.type = type, .name = address}};
    struct reel_error *error = &client->store.error;
    client->store.failed = !server_address_parse(address, &client->address, error) ||
                           !read_password(client, error) || !read_timeout(client, error) ||
                           !libcurl_load(error);
    if (!client->store.failed)
        must(client->connections = libcurl.multi_init());
}

void client_deinit(struct client *client)
{
    if (client->connections)
        libcurl.multi_cleanup(client->connections);
    for (size_t i = 0; i < client->tables.count; i++) {
        free(client->tables.items[i]->rows.items);
        free(client->tables.items[i]);
    }
    free(client->tables.items);
}

void client_recover(struct client *client)
{
    client->store.failed = !client->connections;
    client->may_retry = false;
    client->exception_code = 0;
}

row_buffer *client_table(struct client *client, const char *name, const char *columns)
{
    size_t at = 0;
    while (at < client->tables.count && strcmp(client->tables.items[at]->name, name) != 0)
        at++;
    if (at == client->tables.count)
        array_push(&client->tables, must_alloc(1, sizeof(struct external_table)));
    struct external_table *table = client->tables.items[at];
    *table = (struct external_table){name, columns, table->rows};
    table->rows.count = 0;
    return &table->rows;
}
