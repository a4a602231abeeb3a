/* Folded stacks, as flamegraph.pl reads them: "ROOT;CALLER;LEAF NUMBER". They have no header, and
 * do not say what their numbers measure. */
#include <math.h>
#include <string.h>

#include "analyzer/input/import/text_parser.h"
#include "analyzer/symbols/module.h"
#include "common/text/strings.h"

#define DIGITS "0123456789"
#define LARGEST_TOTAL 0x1p62

enum {
    PYTHON_MAPPING = 1,
    JIT_MAPPING,
};

/* A double lacks the digits of a large integer, and processors differ in their long doubles. */
struct number {
    int64_t whole;
    double fraction;
};

struct folded {
    struct parser *parser;
    REEL_ARRAY(struct number) numbers;
    bool has_separator;
    size_t lines_with_two_numbers;
};

/* Where the last word of the text before `end` begins, if that is a decimal number after a blank.
 */
static const char *last_number(const char *line, const char *end)
{
    const char *word = end;
    while (word > line && word[-1] != ' ' && word[-1] != '\t')
        word--;
    size_t size = (size_t)(end - word);
    if (word == line || !size || strspn(word, DIGITS ".eE+-") != size)
        return NULL;
    char *parsed;
    (void)strtod(word, &parsed);
    return parsed == end ? word : NULL;
}

bool is_folded_line(const char *line)
{
    bool is_comment = *line == '#' && (strchr(" \t#", line[1]) || !strchr(line, ';'));
    return !is_comment && last_number(line, line + strlen(line));
}

/* `export` and py-spy write a managed frame as "NAME (FILE:LINE)", or without a line. */
static uint32_t split_place(char *name, struct snapshot_line *line)
{
    char *place = strrchr(name, '(');
    if (!place || place - name < 2 || place[-1] != ' ' || !has_suffix(place, ")"))
        return 0;
    char *end = place + strlen(place) - 1, *colon = strrchr(place, ':');
    size_t digits = colon ? strspn(colon + 1, DIGITS) : 0;
    bool has_line =
        digits && digits < 10 && colon[1] != '0' && colon + 1 + digits == end && colon > place + 1;
    if (!has_line && !has_suffix(place, ".py)"))
        return 0;
    line->line = has_line ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
    place[-1] = *(has_line ? colon : end) = '\0';
    line->file = place + 1;
    return has_suffix(line->file, ".py") || *line->file == '<' ? PYTHON_MAPPING : JIT_MAPPING;
}

static void add_frame(struct snapshot *snapshot, char *name)
{
    struct snapshot_line line = {.file = ""};
    struct snapshot_location location = {.mapping = split_place(name, &line), .line_count = 1};
    line.function = intern_string(&snapshot->texts, *name ? name : "[unknown]");
    line.file = intern_string(&snapshot->texts, line.file);
    snapshot_add_frame(snapshot, snapshot_add_location(snapshot, location, &line));
}

static bool add_stack(struct parser *parser, char *stack, char *end)
{
    snapshot_add_sample(parser->snapshot);
    end -= end > stack && end[-1] == ';'; /* some tools end each frame with one */
    *end = '\0';
    if (!*stack || strcmp(stack, "[empty]") == 0)
        return true;
    for (char *separator = end; separator;) {
        if (snapshot_last_sample(parser->snapshot)->depth == REEL_MAX_DEPTH)
            return parser_fail(parser, "the stack has more than %d frames", REEL_MAX_DEPTH);
        if (parser->snapshot->frames.count == SNAPSHOT_MAX_FRAMES)
            return parser_fail(parser, "its stacks have more than 2^27 frames in all");
        separator = memrchr(stack, ';', (size_t)(separator - stack));
        add_frame(parser->snapshot, separator ? separator + 1 : stack);
        if (separator)
            *separator = '\0';
    }
    return true;
}

static bool read_number(const char *word, struct number *number)
{
    double rounded = strtod(word, NULL);
    if (rounded < 0 || rounded > LARGEST_TOTAL)
        return false;
    *number = (struct number){(int64_t)rounded, rounded - floor(rounded)};
    if (!strpbrk(word, "eE"))
        *number = (struct number){strtoll(word, NULL, 10), strtod(strchr(word, '.') ?: "", NULL)};
    return number->whole < (int64_t)LARGEST_TOTAL;
}

static bool read_line(struct folded *folded, char *line)
{
    struct parser *parser = folded->parser;
    char *end = line + strlen(line);
    if (!is_folded_line(line) && *line == '#')
        return true;
    /* Once the blank before it is trimmed, a stack without frames is only its number. */
    const char *word = last_number(line, end) ?: strspn(line, DIGITS) == strlen(line) ? line : NULL;
    folded->has_separator |= strchr(line, ';') != NULL;
    if (!word && !folded->has_separator)
        return parser_fail(parser, UNKNOWN_FORMAT ": this line is no folded stack: \"%.60s\"",
                           line);
    if (!word)
        return parser_expected(parser, "a folded stack \"ROOT;LEAF NUMBER\"", line);
    struct number number;
    if (!read_number(word, &number))
        return parser_fail(parser, "the number %.40s is not from 0 to 2^62", word);
    array_push(&folded->numbers, number);
    for (end = line + (word - line); end > line && (end[-1] == ' ' || end[-1] == '\t');)
        end--;
    folded->lines_with_two_numbers += last_number(line, end) != NULL;
    return add_stack(parser, line, end) &&
           (!snapshot_excess(parser->snapshot) ||
            parser_fail(parser, "%s", snapshot_excess(parser->snapshot)));
}

static bool are_whole(const struct folded *folded, double factor)
{
    for (size_t i = 0; i < folded->numbers.count; i++) {
        struct number number = folded->numbers.items[i];
        double part = number.fraction * factor, scaled = (double)number.whole * factor + part;
        if (fabs(part - round(part)) > scaled * 0x1p-50) /* as a double is printed in full */
            return false;
    }
    return true;
}

/* Values are integers, so fractions are kept by a smaller unit. */
static void set_amounts(const struct folded *folded)
{
    static const char *const units[] = {"count", "thousandths", "millionths", "billionths"};
    struct snapshot *snapshot = folded->parser->snapshot;
    double total = 0, factor = 1;
    for (size_t i = 0; i < folded->numbers.count; i++)
        total += (double)folded->numbers.items[i].whole + folded->numbers.items[i].fraction;
    size_t unit = 0;
    for (; unit + 1 < REEL_COUNT_OF(units) && total * factor * 1000 < LARGEST_TOTAL &&
           !are_whole(folded, factor);
         unit++)
        factor *= 1000;
    snapshot->measures[0].unit = units[unit];
    snapshot->is_scaled_up = unit > 0;
    snapshot->is_rounded = !are_whole(folded, factor);
    for (size_t i = 0; i < folded->numbers.count; i++) {
        struct number number = folded->numbers.items[i];
        int64_t value = number.whole * (int64_t)factor + llround(number.fraction * factor);
        *snapshot_amounts(snapshot, i) = (struct snapshot_amount){value > 0, value};
    }
}

bool folded_read(struct parser *parser, char *line)
{
    struct snapshot *snapshot = parser->snapshot;
    snapshot->format = "folded";
    snapshot->source = SOURCE_PPROF;
    snapshot_add_measure(snapshot, (struct kind){"folded", "count", .shape = KIND_FLOW});
    snapshot_add_mapping(snapshot,
                         (struct snapshot_mapping){.path = PYTHON_MODULE, .build_id = ""});
    snapshot_add_mapping(snapshot, (struct snapshot_mapping){.path = JIT_MODULE, .build_id = ""});
    struct folded folded = {.parser = parser};
    bool ok = true;
    for (; ok && line; line = text_next_line(&parser->text))
        ok = read_line(&folded, line);
    if (ok && folded.lines_with_two_numbers == folded.numbers.count)
        ok = parser_fail(parser, "every line ends in two numbers, as in a differential flame "
                                 "graph; give the two profiles to `stackreel diff`");
    if (ok)
        set_amounts(&folded);
    free(folded.numbers.items);
    return ok;
}
