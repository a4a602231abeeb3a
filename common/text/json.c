#include "common/text/json.h"

#include <inttypes.h>
#include <math.h>

#include "common/text/escape.h"

static void begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->stream);
    json->needs_comma = true;
    if (key)
        fprintf(json->stream, "\"%s\":", key);
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->stream);
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->stream);
    json->needs_comma = true;
}

void json_text(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    escape_json(json->stream, text);
}

void json_number(struct json *json, const char *key, double number)
{
    begin_value(json, key);
    if (fabs(number) < 0x1p63 && number == trunc(number))
        fprintf(json->stream, "%" PRId64, (int64_t)number);
    else
        fprintf(json->stream, "%.9g", isfinite(number) ? number : 0);
}
