#include "analyzer/store/clickhouse/recipe.h"

#include "analyzer/embedded.h"
#include "analyzer/store/clickhouse/quote.h"
#include "analyzer/store/sql_token.h"
#include "common/memory.h"
#include "common/text/strings.h"

static const char *const headings[] = {"-- define ", "-- fill ", "-- kind ", "-- receive ",
                                       "-- send "};

/* The action whose heading the line is, or -1. */
static int action_of(const char *line)
{
    for (size_t i = 0; i < REEL_COUNT_OF(headings); i++)
        if (has_prefix(line, headings[i]))
            return (int)i;
    return -1;
}

/* The first heading after this line, or the end. */
static const char *next_heading(const char *line)
{
    do {
        line = strchrnul(line, '\n');
        line += *line != '\0';
    } while (*line && action_of(line) < 0);
    return line;
}

/* From malloc, and NULL if the line lacks the mark. */
static char *text_after(const char *line, const char *mark, const char *ends)
{
    const char *at = strstr(line, mark);
    return at ? must_format("%.*s", (int)strcspn(at + strlen(mark), ends), at + strlen(mark))
              : NULL;
}

static struct recipe_step read_step(const char *start)
{
    const char *body = strchrnul(start, '\n');
    char *line = must_format("%.*s", (int)(body - start), start);
    struct recipe_step step = {
        .action = (unsigned)action_of(line),
        .name = text_after(line, headings[action_of(line)], " "),
        .columns = text_after(line, "(", ")"),
        .body = must_format("%.*s", (int)(next_heading(start) - body), body),
        .condition = text_after(line, " if ", " ") ?: text_after(line, " unless ", " "),
        .is_unless = strstr(line, " unless ") != NULL,
        .is_in_parts = has_suffix(line, " in parts"),
    };
    free(line);
    return step;
}

void recipe_read(struct recipe *recipe, const char *path)
{
    const struct embedded_file *file = embedded_find(path);
    for (const char *at = file ? file->text : ""; *at; at = next_heading(at))
        if (action_of(at) >= 0)
            array_push(&recipe->steps, read_step(at));
}

void recipe_deinit(struct recipe *recipe)
{
    for (size_t i = 0; i < recipe->steps.count; i++) {
        struct recipe_step *step = &recipe->steps.items[i];
        free(step->name);
        free(step->columns);
        free(step->body);
        free(step->condition);
    }
    free(recipe->steps.items);
    free(recipe->terms.items);
}

void recipe_set(struct recipe *recipe, const char *name, const char *text)
{
    array_push(&recipe->terms, (struct recipe_term){name, text});
}

static const char *term_text(const struct recipe *recipe, const char *name)
{
    for (size_t i = 0; i < recipe->terms.count; i++)
        if (strcmp(recipe->terms.items[i].name, name) == 0)
            return recipe->terms.items[i].text;
    return NULL;
}

bool recipe_step_is_due(const struct recipe *recipe, const struct recipe_step *step)
{
    const char *name = step->condition;
    if (!name)
        return true;
    bool holds = *name == ':' ? digest_parameter(recipe->digest, name + 1).type != SQL_NULL
                              : term_text(recipe, name) != NULL;
    return holds != step->is_unless;
}

static const struct recipe_step *definition_of(const struct recipe *recipe, const char *name)
{
    for (size_t i = 0; i < recipe->steps.count; i++) {
        const struct recipe_step *step = &recipe->steps.items[i];
        if (step->action == STEP_DEFINE && strcmp(step->name, name) == 0 &&
            recipe_step_is_due(recipe, step))
            return step;
    }
    return NULL;
}

bool recipe_defines(const struct recipe *recipe, const char *name)
{
    return definition_of(recipe, name) != NULL;
}

/* A definition that is being expanded, and how often it may still contain itself. */
struct expansion {
    const char *name;
    unsigned nesting;
};

static void expand(const struct recipe *recipe, const char *text, struct expansion around,
                   FILE *out);

static void expand_term(const struct recipe *recipe, const char *name, struct expansion around,
                        FILE *out)
{
    bool is_within_itself = strcmp(name, around.name) == 0;
    unsigned nesting = is_within_itself ? around.nesting : recipe->nesting;
    char *innermost = must_format("%s_innermost", name);
    const struct recipe_step *definition = nesting ? NULL : definition_of(recipe, innermost);
    definition = definition ?: definition_of(recipe, name);
    if (definition)
        expand(recipe, definition->body, (struct expansion){name, nesting - 1}, out);
    else
        fputs(term_text(recipe, name) ?: name, out); /* else it is a column */
    free(innermost);
}

static void expand(const struct recipe *recipe, const char *text, struct expansion around,
                   FILE *out)
{
    struct sql_token token = sql_first_token(text);
    if (token.type == TOKEN_SPACE)
        token = sql_token_after(token);
    while (token.size) {
        bool is_name = token.type == TOKEN_TERM || token.type == TOKEN_PARAMETER;
        char *name = is_name ? sql_token_name(token) : NULL;
        if (token.type == TOKEN_TERM)
            expand_term(recipe, name, around, out);
        else if (token.type == TOKEN_PARAMETER)
            put_value(out, digest_parameter(recipe->digest, name));
        else
            fwrite(token.text, 1, token.size, out);
        free(name);
        const char *end = token.text + token.size;
        token = sql_token_after(token);
        if (token.size && token.text > end)
            fputc(' ', out);
    }
}

char *recipe_expand(const struct recipe *recipe, const char *text)
{
    struct text_stream expanded;
    expand(recipe, text, (struct expansion){"", 0}, text_stream_open(&expanded));
    return text_stream_close(&expanded);
}
