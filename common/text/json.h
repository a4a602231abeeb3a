/* Writes JSON, and keeps track of the commas. A key is NULL in an array and at the top. */
#ifndef STACKREEL_COMMON_TEXT_JSON_H
#define STACKREEL_COMMON_TEXT_JSON_H

#include <stdbool.h>
#include <stdio.h>

struct json {
    FILE *stream;
    bool needs_comma;
};

void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
void json_text(struct json *json, const char *key, const char *text);
void json_number(struct json *json, const char *key, double number); /* 0 if it is not finite */

#endif
