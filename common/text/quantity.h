/* Values as people read them. */
#ifndef STACKREEL_COMMON_TEXT_QUANTITY_H
#define STACKREEL_COMMON_TEXT_QUANTITY_H

#include <stdbool.h>

struct quantity {
    char text[40];
};

/* "1.25 s" for any unit of time, "64.0 MiB" for "bytes"; for any other or NULL, "12,345". */
struct quantity quantity_of(double value, const char *unit);

/* The same for a value that may well be a fraction of a nanosecond, a byte or a count. */
struct quantity rate_of(double value, const char *unit);

/* False if the text is a plain number, which needs the unit's name beside it. */
bool quantity_shows_unit(const char *unit);

#define time_text(value) (quantity_of((double)(value), "nanoseconds").text)
#define size_text(value) (quantity_of((double)(value), "bytes").text)
#define count_text(value) (quantity_of((double)(value), NULL).text)

/* The count of a loss, which is a time if its reason ends in "_ns". */
struct quantity loss_quantity(const char *reason, double count);
#define loss_text(reason, count) (loss_quantity(reason, (double)(count)).text)

#endif
