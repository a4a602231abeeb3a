/* Writes values as RowBinary or reads them back, so that one function describes a record for both.
 */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_CODEC_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_WRITE_CODEC_H

#include "analyzer/store/clickhouse/row_binary.h"
#include "common/interner.h"

struct codec {
    row_buffer *out; /* NULL to read */
    struct cursor in;
    struct interner *texts; /* keeps what is read */
};

/* A number, as wide as its column. */
#define code_number(codec, field) code_fixed(codec, field, sizeof *(field))

static inline void code_fixed(struct codec *codec, void *field, size_t size)
{
    uint64_t value = 0;
    if (codec->out) {
        memcpy(&value, field, size);
        row_put_fixed(codec->out, value, size);
    } else {
        value = cursor_fixed(&codec->in, size);
        memcpy(field, &value, size);
    }
}

static inline void code_flag(struct codec *codec, bool *flag)
{
    uint8_t byte = *flag;
    code_number(codec, &byte);
    *flag = byte;
}

/* NULL is written as "". */
static inline void code_text(struct codec *codec, const char **text)
{
    if (codec->out) {
        row_put_text(codec->out, *text ?: "");
        return;
    }
    struct cursor bytes = cursor_bytes(&codec->in);
    *text = intern_and_free(codec->texts,
                            must_format("%.*s", (int)cursor_left(&bytes), (const char *)bytes.at));
}

/* Of items that each take a byte or more. Returns the count that was written or read. */
static inline size_t code_count(struct codec *codec, size_t count)
{
    if (!codec->out)
        return cursor_bounded(&codec->in, cursor_left(&codec->in));
    row_put_count(codec->out, count);
    return count;
}

/* One member of each item of an array: a column of a Nested. Reading adds the items it lacks. */
#define code_column(codec, array, code, member)                                                    \
    for (size_t item = 0, items = code_count(codec, (array)->count); item < items; item++) {       \
        if (item == (array)->count)                                                                \
            array_push(array, (__typeof__(*(array)->items)){0});                                   \
        code(codec, &(array)->items[item].member);                                                 \
    }

#endif
