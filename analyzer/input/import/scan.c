#include "analyzer/input/import/scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

char *scan_blanks(char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

bool scan_words(char **at, const char *words)
{
    char *next = scan_blanks(*at);
    for (; *words; words++) {
        if (*words == ' ')
            next = scan_blanks(next);
        else if (tolower((unsigned char)*next++) != tolower((unsigned char)*words))
            return false;
    }
    *at = next;
    return true;
}

static bool scan_digits(char **at, int base, uint64_t most, uint64_t *number)
{
    char *start = scan_blanks(*at), *end;
    if (!isxdigit((unsigned char)*start))
        return false;
    errno = 0;
    *number = strtoull(start, &end, base);
    if (errno || end == start || *number > most)
        return false;
    *at = end;
    return true;
}

bool scan_number(char **at, int64_t *number)
{
    uint64_t digits;
    if (!scan_digits(at, 10, INT64_MAX, &digits))
        return false;
    *number = (int64_t)digits;
    return true;
}

bool scan_hex(char **at, uint64_t *number)
{
    return scan_digits(at, 16, UINT64_MAX, number);
}

bool scan_end(char **at)
{
    return !*scan_blanks(*at);
}
