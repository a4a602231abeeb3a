#include "common/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *names; /* each between spaces */
    long double scale;
};

static const struct unit size_units[] = {
    {"  b byte bytes ", 1},  {" k kb kib ", 0x1p10L}, {" m mb mib ", 0x1p20L},
    {" g gb gib ", 0x1p30L}, {" t tb tib ", 0x1p40L}, {NULL, 0},
};

static const struct unit time_units[] = {
    {" ns nsec nsecs nanos nanosecond nanoseconds ", 1},
    {" us usec usecs \xc2\xb5s \xce\xbcs micros microsecond microseconds ", 1e3L},
    {" ms msec msecs millis millisecond milliseconds ", 1e6L},
    {"  s sec secs second seconds ", 1e9L},
    {" m min mins minute minutes ", 60e9L},
    {" h hr hrs hour hours ", 3600e9L},
    {" day days ", 86400e9L},
    {NULL, 0},
};

/* 0 if the `length` bytes at `name` are no unit's name. */
static long double scale_of(const struct unit *units, const char *name, size_t length)
{
    char word[16] = " ";
    if (length + 3 > sizeof word)
        return 0;
    memcpy(word + 1, name, length);
    word[length + 1] = ' ';
    while (units->names && !strcasestr(units->names, word))
        units++;
    return units->scale;
}

static const char *after_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

/* Not strtod: inside the profiled program, the locale is not ours. */
static bool read_decimal(const char **text, long double *number)
{
    long double digits = 0, divisor = 1;
    bool any = false, fraction = false;
    for (;; ++*text) {
        if (isdigit((unsigned char)**text)) {
            digits = digits * 10 + (**text - '0');
            divisor *= fraction ? 10 : 1;
            any = true;
        } else if (**text == '.' && !fraction) {
            fraction = true;
        } else {
            *number = digits / divisor;
            return any;
        }
    }
}

/* Reads a number and its unit. `bare` tells whether the unit was left out. */
static bool read_quantity(const char **text, const struct unit *units, long double *quantity,
                          bool *bare)
{
    *text = after_spaces(*text);
    if (!read_decimal(text, quantity))
        return false;
    *text = after_spaces(*text);
    size_t length = strcspn(*text, "0123456789. \t");
    long double scale = scale_of(units, *text, length);
    *text = after_spaces(*text + length);
    *bare = length == 0;
    *quantity *= scale;
    return scale > 0;
}

bool reel_parse_size(const char *text, uint64_t *bytes)
{
    long double size;
    bool bare;
    if (!read_quantity(&text, size_units, &size, &bare) || *text || !(size < 0x1p62L))
        return false;
    *bytes = (uint64_t)(size + 0.5L);
    return true;
}

bool reel_parse_time(const char *text, int64_t *nanoseconds)
{
    long double total = 0;
    bool first = true;
    do {
        long double part;
        bool bare;
        if (!read_quantity(&text, time_units, &part, &bare) || (bare && (*text || !first)))
            return false;
        total += part;
        first = false;
    } while (*text);
    if (!(total < 0x1p62L))
        return false;
    *nanoseconds = (int64_t)(total + 0.5L);
    return true;
}

bool reel_time_is_bare(const char *text)
{
    long double time;
    bool bare;
    return read_quantity(&text, time_units, &time, &bare) && bare && time > 0;
}

int64_t reel_time_unit_ns(const char *unit)
{
    /* Outside an option that takes a time, "m" is as likely to be metres or millions. */
    if (!*unit || strchr(unit, ' ') || strcasecmp(unit, "m") == 0)
        return 0;
    return (int64_t)scale_of(time_units, unit, strlen(unit));
}

bool reel_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count)
{
    uint64_t value = 0;
    if (!*text)
        return false;
    for (; *text; text++) {
        if (!isdigit((unsigned char)*text) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, (uint64_t)(*text - '0'), &value))
            return false;
    }
    if (value < least || value > most)
        return false;
    *count = value;
    return true;
}
