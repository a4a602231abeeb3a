/* Errors are values: a function that can fail returns false or NULL and fills one of these. */
#ifndef STACKREEL_COMMON_ERROR_H
#define STACKREEL_COMMON_ERROR_H

#include <stdbool.h>

struct reel_error {
    int code; /* an errno value */
    char message[1024];
};

void reel_error_set(struct reel_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Appends ": " and the text of errno to the message. */
void reel_error_set_errno(struct reel_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For `return reel_fail(...)`. Macros, so that static analysis sees the result. */
#define reel_fail(...) (reel_error_set(__VA_ARGS__), false)
#define reel_fail_errno(...) (reel_error_set_errno(__VA_ARGS__), false)

#endif
