/*     # labels: {"key":"value", "other":"value"}
 *     #   0xADDRESS   FUNCTION+0xOFFSET   FILE:LINE
 *
 * Go leaves out the runtime's frames at the leaf, and runtime.goexit at the root. */
#include "analyzer/input/import/go_comments.h"

#include <string.h>

#include "analyzer/input/import/scan.h"
#include "common/text/strings.h"

/* `at` is behind the backslash. Escapes of unprintable code points stay as they are spelled. */
static char unescape(char **at)
{
    static const char letters[] = "abfnrtv\\\"", meanings[] = "\a\b\f\n\r\t\v\\\"";
    char *escape = *at;
    const char *letter = *escape ? strchr(letters, *escape) : NULL;
    if (letter) {
        *at += 1;
        return meanings[letter - letters];
    }
    uint32_t byte;
    if (*escape != 'x' || !parse_hex(escape + 1, 2, &byte) || !byte)
        return '\\';
    *at += 3;
    return (char)byte;
}

/* Decodes a string of Go's %q in place. */
static const char *read_quoted(char **at)
{
    if (!scan_words(at, "\""))
        return NULL;
    char *start = *at, *out = start;
    for (char character; (character = **at);) {
        ++*at;
        if (character == '"') {
            *out = '\0';
            return start;
        }
        if (character == '\\')
            character = unescape(at);
        *out++ = character;
    }
    return NULL;
}

static void read_labels(struct snapshot *snapshot, char *at)
{
    do {
        const char *key = read_quoted(&at);
        const char *value = key && scan_words(&at, ":") ? read_quoted(&at) : NULL;
        if (!value)
            return;
        if (*value)
            snapshot_add_label(snapshot, intern_string(&snapshot->texts, key),
                               intern_string(&snapshot->texts, value));
    } while (scan_words(&at, ","));
}

/* False if the comment may not be a whole frame. */
static bool read_frame(struct snapshot *snapshot, struct pending_stack *stack, char *at)
{
    struct go_comment comment = {.line = {.function = "", .file = ""}};
    if (!scan_hex(&at, &comment.address))
        return false;
    char *function = scan_blanks(at), *plus = strstr(function, "+0x");
    if (plus) {
        uint64_t offset = 0;
        int64_t line = 0;
        char *file = plus + 1, *colon = strrchr(file, ':');
        if (!colon || !colon[1] || !scan_hex(&file, &offset))
            return false;
        *plus = *colon++ = '\0';
        scan_number(&colon, &line);
        comment.entry = plus > function ? comment.address - offset : 0;
        comment.line =
            (struct snapshot_line){.function = intern_string(&snapshot->texts, function),
                                   .file = intern_string(&snapshot->texts, scan_blanks(file)),
                                   .line = line <= UINT32_MAX ? (uint32_t)line : 0};
    } else if (*function) {
        return false;
    }
    array_push(&stack->comments, comment);
    return plus || !comment.address; /* an address alone may be all that a cut has left */
}

void go_comment_read(struct snapshot *snapshot, struct pending_stack *stack, char *comment)
{
    if (!snapshot->samples.count)
        return;
    char *start = scan_blanks(comment);
    stack->last_line_is_whole = *start && *start != '0';
    if (scan_words(&comment, "labels: {"))
        read_labels(snapshot, comment);
    else if (scan_words(&comment, "0x") && stack->comments.count < REEL_MAX_DEPTH)
        stack->last_line_is_whole = read_frame(snapshot, stack, comment);
}

/* Neighbours with one entry are in one machine function, which has the name of the outermost. */
static void mark_inlined(struct go_comment *comments, size_t count)
{
    const struct go_comment *outermost = NULL;
    for (size_t i = count; i--;) {
        if (!outermost || !comments[i].entry || comments[i].entry != outermost->entry)
            outermost = &comments[i];
        comments[i].line.inlined = comments[i].line.function != outermost->line.function;
    }
}

static bool names_pc(const struct go_comment *comment, uint64_t pc)
{
    return pc - comment->address <= 1;
}

static bool comments_reach_root(const struct pending_stack *stack)
{
    const uint64_t *pcs = stack->pcs.items;
    size_t depth = stack->pcs.count;
    if (!depth || !stack->comments.count)
        return !depth;
    const struct go_comment *last = &stack->comments.items[stack->comments.count - 1];
    return names_pc(last, pcs[depth - 1]) || (depth > 1 && names_pc(last, pcs[depth - 2]));
}

/* Someone may have removed the comments, so the earlier stacks show what to expect. */
bool pending_stack_is_cut(const struct pending_stack *stack, bool ends_in_mid_line)
{
    if (stack->has_earlier_bare)
        return false;
    if (ends_in_mid_line && !stack->last_line_is_whole)
        return true;
    return !comments_reach_root(stack) && (stack->has_earlier || stack->comments.count);
}

/* Comments and PCs are paired from the root, because it is the leaf end that Go leaves out. */
void pending_stack_finish(struct snapshot *snapshot, struct pending_stack *stack)
{
    const uint64_t *pcs = stack->pcs.items;
    struct go_comment *comments = stack->comments.items;
    size_t depth = stack->pcs.count, left = stack->comments.count;
    stack->has_earlier |= depth > 0;
    stack->has_earlier_bare |= !comments_reach_root(stack);
    stack->last_line_is_whole = false;
    mark_inlined(comments, left);
    for (size_t i = 0; i < depth; i++)
        snapshot_add_frame(snapshot, 0);

    for (size_t i = depth; i--;) {
        struct go_comment found = {.line = {.function = "", .file = ""}};
        if (left && i && i == depth - 1 && !names_pc(&comments[left - 1], pcs[i]) &&
            names_pc(&comments[left - 1], pcs[i - 1])) {
            found.line.function = intern_string(&snapshot->texts, "runtime.goexit");
            found.line.file = intern_string(&snapshot->texts, "");
        } else {
            while (left && !names_pc(&comments[left - 1], pcs[i]))
                left--; /* an inlined frame that has no PC of its own */
            if (left)
                found = comments[--left];
        }
        struct snapshot_location location = {
            .address = pcs[i], .entry = found.entry, .line_count = *found.line.function != '\0'};
        snapshot->frames.items[snapshot_last_sample(snapshot)->first_frame + i] =
            snapshot_add_location(snapshot, location, &found.line);
    }
    stack->pcs.count = stack->comments.count = 0;
}
