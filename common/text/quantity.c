#include "common/text/quantity.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/text/strings.h"
#include "common/units.h"

static struct quantity scaled(double value, double step, const char *const *names)
{
    struct quantity quantity;
    size_t scale = 0;
    for (; fabs(value) >= 999.5 && names[scale + 1]; scale++)
        value /= step;
    int decimals = scale == 0 || fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
    snprintf(quantity.text, sizeof quantity.text, "%.*f %s", decimals, value, names[scale]);
    return quantity;
}

static struct quantity grouped(double value)
{
    struct quantity quantity = {{0}};
    char digits[28], *end = quantity.text;
    snprintf(digits, sizeof digits, "%.0f", fabs(value));
    if (value <= -0.5)
        *end++ = '-';
    for (size_t i = 0, size = strlen(digits); i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return quantity;
}

static double unit_ns(const char *unit)
{
    return unit ? (double)reel_time_unit_ns(unit) : 0;
}

bool quantity_shows_unit(const char *unit)
{
    return unit && (unit_ns(unit) > 0 || strcmp(unit, "bytes") == 0);
}

struct quantity quantity_of(double value, const char *unit)
{
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL};
    if (unit_ns(unit) > 0)
        return scaled(value * unit_ns(unit), 1000, times);
    return quantity_shows_unit(unit) ? scaled(value, 1024, sizes) : grouped(value);
}

struct quantity rate_of(double value, const char *unit)
{
    struct quantity whole = quantity_of(value, unit), precise;
    double smallest_units = unit_ns(unit) > 0 ? value * unit_ns(unit) : value;
    if (fabs(smallest_units) >= 100 || smallest_units == round(smallest_units))
        return whole;
    snprintf(precise.text, sizeof precise.text, "%.3g%.8s", smallest_units,
             strchrnul(whole.text, ' '));
    return precise;
}

struct quantity loss_quantity(const char *reason, double count)
{
    return quantity_of(count, has_suffix(reason, "_ns") ? "nanoseconds" : NULL);
}
