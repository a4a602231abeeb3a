/* Values as people read them. */
#ifndef STACKREEL_COMMON_TEXT_QUANTITY_H
#define STACKREEL_COMMON_TEXT_QUANTITY_H

struct quantity {
    char text[40];
};

/* "1.25 s" for the unit "nanoseconds", "64.0 MiB" for "bytes"; for any other or NULL, "12,345". */
struct quantity quantity_of(double value, const char *unit);

#define time_text(value) (quantity_of((double)(value), "nanoseconds").text)
#define size_text(value) (quantity_of((double)(value), "bytes").text)
#define count_text(value) (quantity_of((double)(value), NULL).text)

#endif
