/* The text formats. All have a header, records with stacks, and perhaps a memory map:
 *
 *     heap profile: N: BYTES [N: BYTES] @ STYLE/RATE        Go, gperftools
 *     N: BYTES [N: BYTES] @ PC...                           in use, then [allocated]
 *
 *     heap_v2/RATE                                          jemalloc
 *     @ PC...
 *       t*: N: BYTES [N: BYTES]
 *
 *     --- mutex:                                            Go, and C++ contention
 *     cycles/second=N
 *     CYCLES N @ PC...
 *
 *     goroutine profile: total N                            Go's count profiles
 *     N @ PC...
 */
#include <errno.h>
#include <string.h>

#include "analyzer/input/import/go_comments.h"
#include "analyzer/input/import/parse.h"
#include "analyzer/input/import/scan.h"

enum heap_measure {
    IN_USE,
    ALLOCATED, /* only where the source counts it */
};

struct parser {
    struct text text;
    struct snapshot *snapshot;
    struct reel_error *error;
    bool (*read_line)(struct parser *parser, char *line);
    struct pending_stack stack;
    int64_t unlisted;      /* the header's count, less the records' so far */
    bool keeps_sizes;      /* each heap record is of one object size */
    bool awaiting_amounts; /* jemalloc: a stack was read, and its t* line was not */
};

#define parser_fail(parser, ...) text_fail(&(parser)->text, (parser)->error, __VA_ARGS__)

static bool expected(struct parser *parser, const char *what, const char *line)
{
    return parser_fail(parser, "expected %s, found \"%.60s\"", what, line);
}

static void set_amounts(struct parser *parser, const struct snapshot_amount *amounts)
{
    struct snapshot *snapshot = parser->snapshot;
    memcpy(snapshot_amounts(snapshot, snapshot->samples.count - 1), amounts,
           snapshot->measure_count * sizeof *amounts);
    parser->unlisted -= amounts->count < parser->unlisted ? amounts->count : parser->unlisted;
}

/* Starts a sample with the PCs at `at`. */
static bool start_record(struct parser *parser, char *at, const struct snapshot_amount *amounts)
{
    pending_stack_finish(parser->snapshot, &parser->stack);
    snapshot_add_sample(parser->snapshot);
    set_amounts(parser, amounts);
    while (!scan_end(&at)) {
        char *word = scan_blanks(at);
        uint64_t pc;
        if (!scan_hex(&at, &pc) || (*at && at == scan_blanks(at)) ||
            strncasecmp(word, "0x", 2) != 0)
            return expected(parser, "an address such as 0x4011d6", word);
        if (parser->stack.pcs.count == REEL_MAX_DEPTH)
            return parser_fail(parser, "the stack has more than %d frames", REEL_MAX_DEPTH);
        array_push(&parser->stack.pcs, pc);
    }
    /* Newer Go pads the stacks of its threadcreate profile with zeros. */
    while (parser->stack.pcs.count && !parser->stack.pcs.items[parser->stack.pcs.count - 1])
        parser->stack.pcs.count--;
    return true;
}

static bool scan_pair(char **at, struct snapshot_amount *pair)
{
    return scan_number(at, &pair->count) && scan_words(at, ":") && scan_number(at, &pair->value);
}

static bool scan_heap_amounts(char **at, struct snapshot_amount amounts[2])
{
    return scan_pair(at, &amounts[IN_USE]) && scan_words(at, "[") &&
           scan_pair(at, &amounts[ALLOCATED]) && scan_words(at, "]");
}

static bool read_heap_line(struct parser *parser, char *line)
{
    struct snapshot_amount amounts[2];
    char *at = line;
    if (!scan_heap_amounts(&at, amounts) || !scan_words(&at, "@"))
        return expected(parser, "a record \"COUNT: BYTES [COUNT: BYTES] @ ADDRESS...\"", line);
    if (!start_record(parser, at, amounts))
        return false;
    struct snapshot_amount all = amounts[amounts[ALLOCATED].count ? ALLOCATED : IN_USE];
    if (parser->keeps_sizes && all.count)
        snapshot_last_sample(parser->snapshot)->size = all.value / all.count;
    return true;
}

static bool read_heap_header(struct parser *parser, char *at)
{
    struct snapshot *snapshot = parser->snapshot;
    struct snapshot_amount totals[2];
    snapshot->format = "gperftools-heap";
    if (!scan_heap_amounts(&at, totals) || !scan_words(&at, "@"))
        return parser_fail(parser, "expected \"heap profile: COUNT: BYTES [COUNT: BYTES] @ ...\"");
    char *style = scan_blanks(at);
    bool go = scan_words(&at, "heap/");
    bool sampled = go || scan_words(&at, "heap_v2/") || scan_words(&at, "heapz_v2/");
    bool complete = !sampled && scan_words(&at, "heapprofile");
    bool known = sampled ? scan_number(&at, &snapshot->period)
                         : complete || scan_words(&at, "growthz") || scan_words(&at, "growth");
    if (!known || !scan_end(&at))
        return expected(parser, "heap/RATE, heap_v2/RATE, heapprofile or growth", style);
    if (go) {
        snapshot->format = "go-heap";
        snapshot->source = SOURCE_GO;
        snapshot->period /= 2;
    }
    snapshot->scaling = sampled ? SCALING_HEAP : SCALING_NONE;
    snapshot_add_measure(snapshot, builtins[BUILTIN_INUSE].kind);
    /* tcmalloc's samples fill the brackets with a copy of what is in use. */
    if (go || complete || totals[ALLOCATED].count > totals[IN_USE].count)
        snapshot_add_measure(snapshot, builtins[BUILTIN_ALLOC].kind);
    parser->keeps_sizes = go;
    parser->unlisted = totals[IN_USE].count;
    parser->read_line = read_heap_line;
    return true;
}

static bool read_jemalloc_line(struct parser *parser, char *line)
{
    struct snapshot_amount amounts[2];
    int64_t thread;
    char *at = line;
    if (!parser->awaiting_amounts && scan_words(&at, "@")) {
        parser->awaiting_amounts = true;
        return start_record(parser, at, (struct snapshot_amount[2]){0});
    }
    if (scan_words(&at, "t*:")) {
        if (!scan_heap_amounts(&at, amounts) || !scan_end(&at) ||
            (!parser->awaiting_amounts && parser->snapshot->samples.count))
            return expected(parser, "one \"t*: COUNT: BYTES [COUNT: BYTES]\" for a stack", line);
        if (parser->awaiting_amounts)
            set_amounts(parser, amounts);
        parser->awaiting_amounts = false;
        return true;
    }
    if (parser->awaiting_amounts)
        return expected(parser, "the stack's \"t*: COUNT: BYTES [COUNT: BYTES]\"", line);
    /* A thread's share, and the age of an object, repeat what t* has said. */
    if ((scan_words(&at, "t") && scan_number(&at, &thread)) || scan_words(&at, "f:"))
        return true;
    return expected(parser, "a stack \"@ ADDRESS...\"", line);
}

static bool read_jemalloc_header(struct parser *parser, char *at)
{
    struct snapshot *snapshot = parser->snapshot;
    snapshot->format = "jemalloc-heap";
    snapshot->scaling = SCALING_HEAP;
    snapshot_add_measure(snapshot, builtins[BUILTIN_INUSE].kind);
    snapshot_add_measure(snapshot, builtins[BUILTIN_ALLOC].kind);
    parser->read_line = read_jemalloc_line;
    return (scan_number(&at, &snapshot->period) && scan_end(&at)) ||
           parser_fail(parser, "expected \"heap_v2/RATE\"");
}

static bool read_contention_setting(struct parser *parser, char *line)
{
    struct snapshot *snapshot = parser->snapshot;
    char *name = line, *at = strchr(line, '=') + 1;
    int64_t number;
    if (!scan_number(&at, &number) || !scan_end(&at))
        return expected(parser, "\"NAME = NUMBER\"", line);
    if (scan_words(&name, "cycles/second ="))
        snapshot->cycles_per_second = (double)number;
    else if (scan_words(&name, "sampling period ="))
        snapshot->period = number;
    else if (scan_words(&name, "ms since reset ="))
        snapshot->duration_ns = number < INT64_MAX / 1000000 ? number * 1000000 : 0;
    else if (scan_words(&name, "discarded samples ="))
        snapshot->missing = (uint64_t)number;
    else
        return expected(parser, "a setting such as \"cycles/second = NUMBER\"", line);
    return true;
}

static bool read_contention_line(struct parser *parser, char *line)
{
    if (!parser->snapshot->samples.count && strchr(line, '='))
        return read_contention_setting(parser, line);
    struct snapshot_amount amount;
    char *at = line;
    if (!scan_number(&at, &amount.value) || !scan_number(&at, &amount.count) ||
        !scan_words(&at, "@"))
        return expected(parser, "a record \"CYCLES COUNT @ ADDRESS...\"", line);
    if (parser->snapshot->cycles_per_second == 0)
        return parser_fail(parser, "no \"cycles/second\" line came before the first record");
    return start_record(parser, at, &amount);
}

static bool start_contention(struct parser *parser, const char *format, enum snapshot_source source,
                             enum builtin kind)
{
    struct snapshot *snapshot = parser->snapshot;
    snapshot->format = format;
    snapshot->source = source;
    snapshot->scaling = SCALING_CYCLES;
    snapshot->period = 1;
    snapshot_add_measure(snapshot, builtins[kind].kind);
    parser->read_line = read_contention_line;
    return true;
}

static bool read_count_line(struct parser *parser, char *line)
{
    int64_t count;
    char *at = line;
    if (!scan_number(&at, &count) || !scan_words(&at, "@"))
        return expected(parser, "a record \"COUNT @ ADDRESS...\"", line);
    return start_record(parser, at, &(struct snapshot_amount){count, count});
}

/* goroutine, threadcreate, or a profile that the program made with pprof.NewProfile. */
static bool read_count_header(struct parser *parser, char *line)
{
    size_t length = strcspn(line, " \t");
    char *at = line + length;
    if (length > REEL_MAX_NAME || !scan_words(&at, "profile: total") ||
        !scan_number(&at, &parser->unlisted) || !scan_end(&at))
        return false;
    line[length] = '\0';
    parser->snapshot->format = "go-count";
    parser->snapshot->source = SOURCE_GO;
    enum kind_shape shape = strcmp(line, "threadcreate") == 0 ? KIND_FLOW : KIND_LEVEL;
    snapshot_add_measure(parser->snapshot, (struct kind){line, "count", .shape = shape});
    parser->read_line = read_count_line;
    return true;
}

static bool read_header(struct parser *parser, char *line)
{
    char *at = line;
    int64_t number;
    if (scan_words(&at, "heap profile:"))
        return read_heap_header(parser, at);
    if (scan_words(&at, "heap_v2/"))
        return read_jemalloc_header(parser, at);
    if (scan_words(&at, "--- mutex:"))
        return start_contention(parser, "go-mutex", SOURCE_GO, BUILTIN_MUTEX);
    if (scan_words(&at, "--- contention:"))
        return start_contention(parser, "go-block", SOURCE_GO, BUILTIN_BLOCK);
    if (scan_words(&at, "--- contentionz"))
        return start_contention(parser, "contention", SOURCE_NATIVE, BUILTIN_MUTEX);
    if (read_count_header(parser, line))
        return true;
    if (scan_words(&at, "goroutine") && scan_number(&at, &number))
        return parser_fail(parser, "this is Go's debug=2 dump; fetch the profile with debug=1");
    return parser_fail(
        parser, "not a Stackreel log, nor a profile in a known format: it starts \"%.60s\"", line);
}

static bool read_records(struct parser *parser)
{
    bool has_map = false;
    for (char *line; !has_map && (line = text_next_line(&parser->text));) {
        if (*line == '#')
            go_comment_read(parser->snapshot, &parser->stack, line + 1);
        else if (scan_words(&line, "MAPPED_LIBRARIES:") || scan_words(&line, "--- Memory map: ---"))
            has_map = true;
        else if (!parser->read_line(parser, line))
            return false;
        if (parser->snapshot->samples.count &&
            snapshot_last_sample(parser->snapshot)->label_count > SNAPSHOT_MAX_LABELS)
            return parser_fail(parser, "more than %d labels", SNAPSHOT_MAX_LABELS);
        if (snapshot_excess(parser->snapshot))
            return parser_fail(parser, "%s", snapshot_excess(parser->snapshot));
    }
    if (parser->awaiting_amounts)
        return parser_fail(parser, "the last stack has no \"t*:\" line; is the file cut short?");
    pending_stack_finish(parser->snapshot, &parser->stack);
    parser->snapshot->missing += (uint64_t)parser->unlisted;
    return !has_map || parse_memory_map(&parser->text, parser->snapshot, parser->error);
}

bool parse_text_profile(const char *name, const uint8_t *data, size_t size,
                        struct snapshot *snapshot, struct reel_error *error)
{
    struct parser parser = {.snapshot = snapshot, .error = error};
    if (!text_init(name, data, size, &parser.text, error))
        return false;
    char *header;
    do
        header = text_next_line(&parser.text);
    while (header && *header == '#');
    bool ok = header ? read_header(&parser, header) && read_records(&parser)
                     : reel_fail(error, EINVAL, "%s: the file is empty", name);
    free(parser.stack.pcs.items);
    free(parser.stack.comments.items);
    text_deinit(&parser.text);
    return ok;
}
