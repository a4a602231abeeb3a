/* The Java profiles of Google's agents. A frame is a number, which a table at the end names:
 *
 *     --- heapz 1 ---                --- contentionz 1 ---
 *     format = java                  format = java
 *     resolution = bytes             resolution = microseconds
 *                                    sampling period = N
 *     BYTES COUNT @ 0xFRAME...       TIME COUNT @ 0xFRAME...
 *
 *     0xFRAME METHOD (FILE:LINE)     or FUNCTION (LIBRARY), or a state of the machine, such as GC
 */
#include <string.h>

#include "analyzer/input/import/scan.h"
#include "analyzer/input/import/text_parser.h"
#include "common/text/strings.h"
#include "common/units.h"

enum {
    HEAP_INTERVAL = 512 << 10 /* the file does not say it */
};

/* Splits "FILE:LINE". The line is negative for a native method, and a library has none. */
static void read_place(char *place, struct snapshot_line *line)
{
    char *colon = strrchr(place, ':'), *at = colon ? colon + 1 : NULL;
    bool is_negative = colon && scan_words(&at, "-");
    int64_t number;
    if (!colon || !scan_number(&at, &number) || !scan_end(&at)) {
        line->file = last_component(place);
        return;
    }
    *colon = '\0';
    line->file = place;
    line->line = is_negative || number > UINT32_MAX ? 0 : (uint32_t)number;
}

static struct snapshot_line read_name(struct snapshot *snapshot, char *name)
{
    struct snapshot_line line = {.function = name, .file = ""};
    char *parenthesis = NULL;
    for (char *at = name; has_suffix(name, ")") && (at = strstr(at, " (")); at++)
        parenthesis = at;
    if (parenthesis) {
        name[strlen(name) - 1] = '\0';
        *parenthesis = '\0';
        read_place(parenthesis + strlen(" ("), &line);
    } else if (strstr(name, "generated stub/JIT")) {
        line.function = "STUB"; /* the rest is an address range, which would keep them apart */
    }
    line.function = intern_string(&snapshot->texts, line.function);
    line.file = intern_string(&snapshot->texts, line.file);
    return line;
}

/* Another snapshot of the process numbers its frames anew, so a frame is known by its name. */
static void name_frame(struct snapshot *snapshot, struct snapshot_location *location,
                       struct snapshot_line line)
{
    *location = (struct snapshot_location){
        .identity = reel_hash_text(line.function, reel_hash_text(line.file, line.line)),
        .first_line = (uint32_t)snapshot->lines.count,
        .line_count = 1};
    array_push(&snapshot->lines, line);
}

void parse_java_names(struct text *text, char *line, struct snapshot *snapshot)
{
    struct reel_table by_number = {0};
    size_t unnamed = snapshot->locations.count;
    for (size_t i = 0; i < snapshot->locations.count; i++)
        table_add(&by_number, reel_hash_word(snapshot->locations.items[i].address), i + 1);
    for (; line; line = text_next_line(text)) {
        uint64_t number;
        if (!scan_words(&line, "0x") || !scan_hex(&line, &number) || scan_end(&line))
            continue;
        uintptr_t found = reel_table_find(&by_number, reel_hash_word(number));
        if (!found || snapshot->locations.items[found - 1].line_count)
            continue;
        if (text->ends_in_mid_line && !has_suffix(line, ")"))
            snapshot->cut = "it ends within the name of a frame";
        name_frame(snapshot, &snapshot->locations.items[found - 1],
                   read_name(snapshot, scan_blanks(line)));
        unnamed--;
    }
    if (unnamed)
        snapshot->cut = "its table of names lacks some frames, which keep their numbers";
    reel_table_deinit(&by_number);
}

static bool is_heap(const struct parser *parser)
{
    return parser->snapshot->scaling == SCALING_HEAP;
}

static bool read_setting(struct parser *parser, char *line)
{
    char *at = line;
    if (scan_words(&at, "format ="))
        return (scan_words(&at, "java") && scan_end(&at)) ||
               parser_expected(parser, "\"format = java\"", line);
    if (scan_words(&at, "resolution =")) {
        char *unit = scan_blanks(at);
        parser->resolution =
            is_heap(parser) ? strcasecmp(unit, "bytes") == 0 : reel_time_unit_ns(unit);
        return parser->resolution ||
               parser_expected(parser, is_heap(parser) ? "bytes" : "a unit of time", unit);
    }
    return is_heap(parser) ? parser_expected(parser, "\"format\" or \"resolution\"", line)
                           : parser_read_setting(parser, line);
}

static bool read_line(struct parser *parser, char *line)
{
    struct snapshot *snapshot = parser->snapshot;
    char *at = line;
    if (scan_words(&at, "0x")) {
        pending_stack_finish(snapshot, &parser->stack);
        parse_java_names(&parser->text, line, snapshot);
        return true;
    }
    if (!snapshot->samples.count && strchr(line, '='))
        return read_setting(parser, line);
    struct snapshot_amount amount;
    if (!scan_number(&at, &amount.value) || !scan_number(&at, &amount.count) ||
        !scan_words(&at, "@"))
        return parser_expected(parser, "a record \"VALUE COUNT @ FRAME...\"", line);
    if (!parser->resolution)
        return parser_fail(parser, "no \"resolution\" line came before the first record");
    if (__builtin_mul_overflow(amount.value, parser->resolution, &amount.value))
        return parser_fail(parser, "the value is too large");
    if (!parser_start_record(parser, at, &amount))
        return false;
    if (is_heap(parser) && amount.count)
        snapshot_last_sample(snapshot)->size = amount.value / amount.count;
    return true;
}

static void start(struct parser *parser, const char *format)
{
    parser->snapshot->format = format;
    parser->snapshot->source = SOURCE_JAVA;
    parser->ends_with_map = false;
    parser->read_line = read_line;
}

bool java_start_heap(struct parser *parser)
{
    start(parser, "java-heap");
    parser->snapshot->scaling = SCALING_HEAP;
    parser->snapshot->period = HEAP_INTERVAL;
    snapshot_add_measure(parser->snapshot, builtins[BUILTIN_INUSE].kind);
    return true;
}

bool java_start_contention(struct parser *parser, char *setting)
{
    start(parser, "java-contention");
    parser->snapshot->cycles_per_second = 1e9; /* records are brought to nanoseconds */
    return read_setting(parser, setting);
}
