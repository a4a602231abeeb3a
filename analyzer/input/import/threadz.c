/* threadz, a dump of each thread's stack. Its first PC is exact:
 *
 *     --- threadz 1 ---
 *     --- Thread ID (name: NAME/TID) stack: ---
 *       PC: 0xPC: FUNCTION                   or several PCs on a line, without names
 *       0xPC: FUNCTION
 *       creator: 0xPC...                     where it was started; pprof takes these for callers
 *     --- Thread ID (name: NAME/TID) stack: ---
 *       [same as previous thread]
 *     ---- No stack trace for N threads ----
 *     --- Memory map: ---
 */
#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "analyzer/input/import/scan.h"
#include "analyzer/input/import/text_parser.h"

static void add_name(struct snapshot *snapshot, char *heading)
{
    char *name = strstr(heading, "(name:"), *end = strrchr(heading, ')');
    if (!name || !end || end < name)
        return;
    *end = '\0';
    name = scan_blanks(name + strlen("(name:"));
    char *slash = strrchr(name, '/');
    if (slash && !slash[1 + strspn(slash + 1, "0123456789")])
        *slash = '\0';
    if (*name)
        snapshot_add_label(snapshot, intern_string(&snapshot->texts, "thread"),
                           intern_string(&snapshot->texts, name));
}

static void read_heading(struct parser *parser, char *at)
{
    struct snapshot *snapshot = parser->snapshot;
    int64_t count;
    at += strspn(at, "-");
    if (scan_words(&at, "threadz"))
        return;
    if (scan_words(&at, "Thread")) {
        *snapshot_add_sample(snapshot) = (struct snapshot_amount){1, 1};
        add_name(snapshot, at);
        parser->stackless++;
    } else if (scan_words(&at, "no stack trace for") && scan_number(&at, &count)) {
        snapshot->missing += (uint64_t)(count - MIN(count, parser->stackless));
    } else if (scan_words(&at, "skipped printing") && scan_number(&at, &count)) {
        snapshot->missing += (uint64_t)count;
    }
}

static void add_frame(struct parser *parser, uint32_t location)
{
    if (!snapshot_last_sample(parser->snapshot)->depth)
        parser->stackless--;
    snapshot_add_frame(parser->snapshot, location);
}

/* Steps over what may stand before a line's frames. An address anywhere else is part of a note. */
static char *find_frames(char *at)
{
    at = scan_blanks(at);
    if (*at == '#' && isdigit((unsigned char)at[1]))
        at += 1 + strspn(at + 1, "0123456789");
    else if (!scan_words(&at, "PC:") && !scan_words(&at, "creator:"))
        scan_words(&at, "@");
    return at + strspn(at, " \t[");
}

/* Reads a run of addresses. What follows it is a name, which may hold other numbers. */
static bool read_pcs(struct parser *parser, char *at)
{
    struct snapshot *snapshot = parser->snapshot;
    const struct snapshot_sample *sample = snapshot_last_sample(snapshot);
    for (char *word; strncasecmp(word = scan_blanks(at), "0x", 2) == 0;) {
        struct snapshot_location location = {.exact = !sample->depth};
        if (!scan_hex(&at, &location.address) || isalnum((unsigned char)*at))
            return parser_expected(parser, "an address such as 0x4011d6", word);
        at += strspn(at, " \t,:[]");
        if (sample->depth == REEL_MAX_DEPTH)
            return parser_fail(parser, "the stack has more than %d frames", REEL_MAX_DEPTH);
        /* The signal's context and the unwinder may both give the interrupted PC. */
        if (sample->depth != 1 || snapshot_frame(snapshot, sample, 0)->address != location.address)
            add_frame(parser, snapshot_add_location(snapshot, location, NULL));
    }
    return true;
}

static bool repeat_previous(struct parser *parser)
{
    struct snapshot *snapshot = parser->snapshot;
    struct snapshot_sample *sample = snapshot_last_sample(snapshot);
    if (snapshot->samples.count < 2 || sample->depth)
        return parser_fail(parser, "there is no previous stack for this thread to repeat");
    if (snapshot->frames.count + sample[-1].depth > SNAPSHOT_MAX_FRAMES)
        return parser_fail(parser, "its stacks have more than 2^27 frames in all");
    for (size_t i = 0; i < sample[-1].depth; i++)
        add_frame(parser, snapshot->frames.items[sample[-1].first_frame + i]);
    return true;
}

/* Lines without an address are notes on the thread. */
static bool read_line(struct parser *parser, char *line)
{
    char *at = line;
    if (scan_words(&at, "---")) {
        read_heading(parser, at);
        return true;
    }
    if (!parser->snapshot->samples.count)
        return !scan_words(&at, "format = java") ||
               parser_fail(parser, "Java's thread dumps are not imported");
    if (strstr(line, "same as previous thread"))
        return repeat_previous(parser);
    return read_pcs(parser, find_frames(line));
}

bool threadz_start(struct parser *parser, char *header)
{
    parser->snapshot->format = "threadz";
    snapshot_add_measure(parser->snapshot, (struct kind){"thread", "count", .shape = KIND_LEVEL});
    parser->ends_with_map = true;
    parser->reads_comments = true; /* debuggers number frames as "#1" */
    parser->read_line = read_line;
    return read_line(parser, header);
}
