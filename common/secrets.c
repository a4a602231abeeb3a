#include "common/secrets.h"

#include <stdbool.h>
#include <string.h>

enum {
    MASK_SIZE = 3,
    SHORTEST_KNOWN = 4, /* a shorter one is in most command lines by chance */
};

const char *known_password;

/* Returns the end of the mask. */
static char *mask(char *start, const char *end)
{
    size_t size = end - start < MASK_SIZE ? (size_t)(end - start) : MASK_SIZE;
    memset(start, '*', size);
    memmove(start + size, end, strlen(end) + 1);
    return start + size;
}

/* Where the user and the password may end. A password that is typed into our own address may have
 * any character; if what comes before a space lacks a database, it goes on after that. */
static size_t login_limit(const char *rest, bool is_ours)
{
    size_t size = strcspn(rest, is_ours ? " " : " /");
    bool goes_on = is_ours && strcspn(rest, ":") < size && strcspn(rest, "/@") >= size;
    if (goes_on)
        size += strcspn(rest + size, "@");
    return size + strcspn(rest + size, is_ours ? " " : " /");
}

/* `rest` follows the scheme. */
static void hide_in_address(char *rest, bool is_ours)
{
    char *parameter = strcasestr(rest, "password=");
    char *end = rest + strcspn(rest, " ");
    if (parameter && parameter < end)
        mask(parameter + strlen("password="), end);
    char *user_end = memrchr(rest, '@', login_limit(rest, is_ours));
    char *colon = user_end ? memchr(rest, ':', (size_t)(user_end - rest)) : NULL;
    if (colon)
        mask(colon + 1, user_end);
}

static bool follows(const char *text, const char *at, const char *word)
{
    size_t size = strlen(word);
    return (size_t)(at - text) >= size && strncasecmp(at - size, word, size) == 0;
}

/* Other clients write the same server's address with http, tcp, clickhouse+native and more. */
void hide_passwords(char *text)
{
    static const char assignment[] = PASSWORD_VARIABLE "=";
    char *value = strstr(text, assignment);
    if (value)
        mask(value + strlen(assignment), value + strlen(value));
    for (char *at = text; (at = strstr(at, "://")); at += strlen("://"))
        hide_in_address(at + strlen("://"),
                        follows(text, at, "clickhouse") || follows(text, at, "clickhouses"));
}

void hide_passwords_in_command(char *text)
{
    size_t size = known_password ? strlen(known_password) : 0;
    for (char *at = text; size >= SHORTEST_KNOWN && (at = strstr(at, known_password));)
        at = mask(at, at + size);
    hide_passwords(text);
}
