#include "common/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/clock.h"

/* Numbers are kept in 10^-18ths. No double holds every nanosecond, and processors differ in their
 * long doubles. */
__extension__ typedef unsigned __int128 fixed_point;
#define ONE ((fixed_point)1000000000000000000)
#define TOO_LARGE (ONE << 62)

struct unit {
    const char *names; /* each between spaces */
    uint64_t scale;
};

static const struct unit size_units[] = {
    {"  b byte bytes ", 1},
    {" k kb kib ", UINT64_C(1) << 10},
    {" m mb mib ", UINT64_C(1) << 20},
    {" g gb gib ", UINT64_C(1) << 30},
    {" t tb tib ", UINT64_C(1) << 40},
    {NULL, 0},
};

static const struct unit time_units[] = {
    {" ns nsec nsecs nanos nanosecond nanoseconds ", 1},
    {" us usec usecs \xc2\xb5s \xce\xbcs micros microsecond microseconds ", 1000},
    {" ms msec msecs millis millisecond milliseconds ", 1000000},
    {"  s sec secs second seconds ", SECOND},
    {" m min mins minute minutes ", 60 * SECOND},
    {" h hr hrs hour hours ", 3600 * SECOND},
    {" day days ", 86400 * SECOND},
    {NULL, 0},
};

/* 0 if the `length` bytes at `name` are no unit's name. */
static uint64_t scale_of(const struct unit *units, const char *name, size_t length)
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
static bool read_decimal(const char **text, fixed_point *number)
{
    fixed_point place = ONE;
    bool any = false, fraction = false;
    for (*number = 0;; ++*text) {
        if (isdigit((unsigned char)**text)) {
            place /= fraction ? 10 : 1;
            if (*number < TOO_LARGE)
                *number = *number * (fraction ? 1 : 10) + place * (unsigned)(**text - '0');
            any = true;
        } else if (**text == '.' && !fraction) {
            fraction = true;
        } else {
            return any;
        }
    }
}

/* Reads a number and its unit. `bare` tells whether the unit was left out. */
static bool read_quantity(const char **text, const struct unit *units, fixed_point *quantity,
                          bool *bare)
{
    *text = after_spaces(*text);
    if (!read_decimal(text, quantity))
        return false;
    *text = after_spaces(*text);
    size_t length = strcspn(*text, "0123456789. \t");
    uint64_t scale = scale_of(units, *text, length);
    *text = after_spaces(*text + length);
    *bare = length == 0;
    *quantity = scale && *quantity < TOO_LARGE / scale ? *quantity * scale : TOO_LARGE;
    return scale > 0;
}

bool reel_parse_size(const char *text, uint64_t *bytes)
{
    fixed_point size;
    bool bare;
    if (!read_quantity(&text, size_units, &size, &bare) || *text || size >= TOO_LARGE)
        return false;
    *bytes = (uint64_t)((size + ONE / 2) / ONE);
    return true;
}

bool reel_parse_time(const char *text, int64_t *nanoseconds)
{
    fixed_point total = 0;
    bool first = true;
    do {
        fixed_point part;
        bool bare;
        if (!read_quantity(&text, time_units, &part, &bare) || (bare && (*text || !first)))
            return false;
        if ((total += part) >= TOO_LARGE)
            return false;
        first = false;
    } while (*text);
    *nanoseconds = (int64_t)((total + ONE / 2) / ONE);
    return true;
}

bool reel_time_is_bare(const char *text)
{
    fixed_point time;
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
