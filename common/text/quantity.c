#include "common/text/quantity.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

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

struct quantity quantity_of(double value, const char *unit)
{
    static const char *const times[] = {"ns", "us", "ms", "s", NULL};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL};
    if (unit && strcmp(unit, "nanoseconds") == 0)
        return scaled(value, 1000, times);
    if (unit && strcmp(unit, "bytes") == 0)
        return scaled(value, 1024, sizes);
    return grouped(value);
}
