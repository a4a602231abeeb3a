#include "analyzer/input/import/text_parser.h"

#include <string.h>
#include <sys/param.h>

#include "analyzer/input/import/scan.h"

bool parser_expected(struct parser *parser, const char *what, const char *line)
{
    return parser_fail(parser, "expected %s, found \"%.60s\"%s", what, line,
                       text_cut_hint(&parser->text));
}

void parser_set_amounts(struct parser *parser, const struct snapshot_amount *amounts)
{
    struct snapshot *snapshot = parser->snapshot;
    for (size_t i = 0; i < snapshot->measure_count; i++) {
        snapshot_amounts(snapshot, snapshot->samples.count - 1)[i] = amounts[i];
        parser->unlisted[i] -= MIN(amounts[i].count, parser->unlisted[i]);
    }
}

static bool read_pc(struct parser *parser, char **at, uint64_t *pc)
{
    char *word = scan_blanks(*at);
    return (strncasecmp(word, "0x", 2) == 0 && scan_hex(at, pc) && strchr(" \t", **at)) ||
           parser_expected(parser, "an address such as 0x4011d6", word);
}

bool parser_start_record(struct parser *parser, char *at, const struct snapshot_amount *amounts)
{
    pending_stack_finish(parser->snapshot, &parser->stack);
    snapshot_add_sample(parser->snapshot);
    parser_set_amounts(parser, amounts);
    while (!scan_end(&at)) {
        uint64_t pc = 0;
        if (!read_pc(parser, &at, &pc))
            return false;
        if (parser->stack.pcs.count == REEL_MAX_DEPTH)
            return parser_fail(parser, "the stack has more than %d frames", REEL_MAX_DEPTH);
        array_push(&parser->stack.pcs, pc);
    }
    /* Newer Go pads the stacks of its threadcreate profile with zeros. Java may number a frame 0.
     */
    while (parser->snapshot->source != SOURCE_JAVA && parser->stack.pcs.count &&
           !parser->stack.pcs.items[parser->stack.pcs.count - 1])
        parser->stack.pcs.count--;
    return true;
}

bool parser_read_setting(struct parser *parser, char *line)
{
    struct snapshot *snapshot = parser->snapshot;
    char *name = line, *at = strchr(line, '=') + 1;
    int64_t number;
    if (!scan_number(&at, &number) || !scan_end(&at))
        return parser_expected(parser, "\"NAME = NUMBER\"", line);
    if (scan_words(&name, "cycles/second ="))
        snapshot->cycles_per_second = (double)number;
    else if (scan_words(&name, "sampling period ="))
        snapshot->period = number;
    else if (scan_words(&name, "ms since reset ="))
        snapshot->duration_ns = number < INT64_MAX / 1000000 ? number * 1000000 : 0;
    else if (scan_words(&name, "discarded samples ="))
        snapshot->missing = (uint64_t)number;
    else
        return parser_expected(parser, "a setting such as \"cycles/second = NUMBER\"", line);
    return true;
}
