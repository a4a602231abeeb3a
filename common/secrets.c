#include "common/secrets.h"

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

/* `rest` follows the scheme. The user and the password come before any of `delimiters`. */
static void hide_in_address(char *rest, const char *delimiters)
{
    char *parameter = strcasestr(rest, "password=");
    char *end = rest + strcspn(rest, " ");
    if (parameter && parameter < end)
        mask(parameter + strlen("password="), end);
    char *user_end = memrchr(rest, '@', strcspn(rest, delimiters));
    char *colon = user_end ? memchr(rest, ':', (size_t)(user_end - rest)) : NULL;
    if (colon)
        mask(colon + 1, user_end);
}

void hide_passwords(char *text)
{
    static const char assignment[] = PASSWORD_VARIABLE "=";
    /* A password that is typed into our own may have any character. HTTP's are easily taken for
     * them. */
    static const char *const schemes[][2] = {
        {"clickhouse://", " "}, {"clickhouses://", " "}, {"http://", " /"}, {"https://", " /"}};
    char *value = strstr(text, assignment);
    if (value)
        mask(value + strlen(assignment), value + strlen(value));
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        for (char *at = text; (at = strcasestr(at, schemes[i][0]));)
            hide_in_address(at += strlen(schemes[i][0]), schemes[i][1]);
}

void hide_passwords_in_command(char *text)
{
    size_t size = known_password ? strlen(known_password) : 0;
    for (char *at = text; size >= SHORTEST_KNOWN && (at = strstr(at, known_password));)
        at = mask(at, at + size);
    hide_passwords(text);
}
