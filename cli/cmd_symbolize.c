#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "analyzer/analyzer.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "common/interner.h"
#include "common/memory.h"
#include "common/text/escape.h"
#include "common/text/text.h"

struct session {
    struct symbolizer *symbolizer;
    struct reel_table fields; /* from an interned string to its escaped form */
    struct interner copies;   /* those forms that differ from their strings */
};

static const char *field(struct session *session, const char *text)
{
    uint64_t hash = reel_hash_word((uintptr_t)text);
    const char *known = (const char *)reel_table_find(&session->fields, hash);
    if (known)
        return known;
    struct text_stream stream;
    escape_tsv(text_stream_open(&stream), text);
    char *escaped = text_stream_close(&stream);
    if (strcmp(escaped, text) != 0)
        text = intern_string(&session->copies, escaped);
    free(escaped);
    table_add(&session->fields, hash, text);
    return text;
}

static void print_frames(struct session *session, uint64_t address)
{
    size_t count = symbolizer_look_up(session->symbolizer, address);
    for (size_t i = 0; i < count; i++) {
        struct symbolized_frame frame = symbolizer_frame(session->symbolizer, i);
        printf("0x%" PRIx64 "\t%zu\t%s\t%s\t%" PRIu32 "\n", address, i,
               field(session, frame.function), field(session, frame.file), frame.line);
    }
}

static bool answer_line(struct session *session, const struct text *text, char *line,
                        struct reel_error *error)
{
    char *rest;
    for (char *word = strtok_r(line, " \t", &rest); word && *word != '#';
         word = strtok_r(NULL, " \t", &rest)) {
        char *end;
        errno = 0;
        uint64_t address = strtoull(word, &end, 16);
        if (!isxdigit((unsigned char)*word) || *end || errno)
            return text_fail(text, error, "expected a hexadecimal address, not '%.40s'", word);
        print_frames(session, address);
    }
    return true;
}

static bool answer(struct session *session, const char *bytes, size_t size, size_t *line_count,
                   struct reel_error *error)
{
    struct text text;
    if (!text_init("standard input", bytes, size, &text, error))
        return false;
    text.line = *line_count;
    bool ok = true;
    for (char *line; ok && (line = text_next_line(&text));)
        ok = answer_line(session, &text, line, error);
    for (size_t i = 0; i < size; i++)
        *line_count += bytes[i] == '\n';
    text_deinit(&text);
    if (ok && fflush(stdout) != 0)
        return reel_fail_errno(error, "cannot write to standard output");
    return ok;
}

/* Whole lines are answered as they come, so that the command can be used interactively. UTF-16
 * input, which is known by its zero bytes, is answered only at its end. */
static bool answer_input(struct session *session, struct reel_error *error)
{
    enum {
        BLOCK = 1 << 16,
        MAX_PENDING = 64 << 20
    };
    REEL_ARRAY(char) pending = {0};
    size_t line_count = 0;
    bool ok = true, is_wide = false;
    for (ssize_t size = 1; ok && size != 0;) {
        array_reserve(&pending, pending.count + BLOCK);
        char *fresh = pending.items + pending.count;
        if ((size = read(STDIN_FILENO, fresh, BLOCK)) < 0) {
            ok = errno == EINTR || reel_fail_errno(error, "cannot read standard input");
            continue;
        }
        pending.count += (size_t)size;
        is_wide = is_wide || memchr(fresh, 0, (size_t)size);
        const char *last = is_wide ? NULL : memrchr(fresh, '\n', (size_t)size);
        size_t whole = size == 0 ? pending.count : last ? (size_t)(last + 1 - pending.items) : 0;
        if (whole) {
            ok = answer(session, pending.items, whole, &line_count, error);
            memmove(pending.items, pending.items + whole, pending.count -= whole);
        } else if (pending.count > MAX_PENDING) {
            ok = reel_fail(error, EINVAL, "standard input is not lines of addresses");
        }
    }
    free(pending.items);
    return ok;
}

static int run(int argc, char **argv)
{
    struct search_paths paths = {0};
    struct strings operands;
    const struct cli_option options[] = {
        {"debug-dir", 0, cli_list, &paths.debug_dirs},
        {"sysroot", 0, cli_text, &paths.sysroot},
        {0},
    };
    if (!cli_parse(argc, argv, options, &operands) ||
        !cli_expect_operands(&operands, 1, 1, "an executable or a library"))
        return CLI_USAGE;

    struct reel_error error;
    struct session session = {.symbolizer = symbolizer_open(operands.items[0], &paths, &error)};
    if (!session.symbolizer)
        return cli_fail(&error);
    bool ok = answer_input(&session, &error);
    for (size_t i = 0; ok && symbolizer_problem(session.symbolizer, i); i++)
        cli_warn("%s: %s", operands.items[0], symbolizer_problem(session.symbolizer, i));
    interner_deinit(&session.copies);
    reel_table_deinit(&session.fields);
    symbolizer_close(session.symbolizer);
    return ok ? CLI_OK : cli_fail(&error);
}

const struct cli_command symbolize_command = {
    .name = "symbolize",
    .summary = "look up addresses of a binary, with their inlined functions",
    .help =
        "Usage: stackreel symbolize BINARY [OPTION...] < ADDRESSES\n"
        "\n"
        "Reads hexadecimal ELF virtual addresses and looks each up as it is. Prints a line for\n"
        "each frame, innermost first, with tabs between address, position, function, file and\n"
        "line. An unknown line is 0.\n"
        "\n"
        "Options:\n"
        "  --debug-dir DIR      also look here for debug files; may be repeated\n"
        "  --sysroot DIR        also look in this directory's usr/lib/debug\n"
        "\n"
        "Examples:\n"
        "  echo 0x4f1a20 | stackreel symbolize /usr/bin/python3.11\n"
        "  stackreel symbolize ./server --debug-dir symbols < addresses.txt\n",
    .run = run,
};
