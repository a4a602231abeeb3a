#include "common/memory.h"

#include <stdarg.h>
#include <string.h>

#include "common/text/escape.h"

const char *log_being_read;
static bool any_failure_ends;

void out_of_memory(void)
{
    any_failure_ends = false; /* exit handlers may allocate */
    flockfile(stderr);        /* kept, so that a second thread that fails prints nothing */
    fputs(log_being_read ? "stackreel: cannot read " : "stackreel", stderr);
    if (log_being_read)
        escape_terminal(stderr, log_being_read);
    fputs(": out of memory\n", stderr);
    exit(1);
}

void end_when_any_allocation_fails(void)
{
    any_failure_ends = true;
}

void allocation_failed(void)
{
    if (any_failure_ends)
        out_of_memory();
}

void *must_alloc(size_t count, size_t item_size)
{
    void *memory = calloc(count ? count : 1, item_size ? item_size : 1);
    must(memory);
    return memory;
}

void *must_copy(const void *data, size_t size)
{
    void *copy = malloc(size ? size : 1);
    must(copy);
    return size ? memcpy(copy, data, size) : copy;
}

char *must_copy_text(const char *text)
{
    return must_copy(text, strlen(text) + 1);
}

char *must_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    must(length >= 0);
    return text;
}

FILE *text_stream_open(struct text_stream *text)
{
    must(text->stream = open_memstream(&text->text, &text->size));
    return text->stream;
}

char *text_stream_close(struct text_stream *text)
{
    must(!ferror(text->stream) && fclose(text->stream) == 0 && text->text);
    return text->text;
}
