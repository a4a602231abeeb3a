#include "analyzer/store/sql_token.h"

#include <ctype.h>
#include <string.h>

#include "common/memory.h"
#include "common/text/strings.h"

static size_t word_size(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_')
        size++;
    return size;
}

/* A doubled quote reads as two texts in a row, which comes to the same. */
static size_t quoted_size(const char *text)
{
    size_t size = 1;
    while (text[size] && text[size] != *text)
        size += text[size] == '\\' && text[size + 1] ? 2 : 1;
    return size + (text[size] != '\0');
}

static size_t space_size(const char *text)
{
    if (has_prefix(text, "--") || has_prefix(text, "# "))
        return strcspn(text, "\n");
    if (!has_prefix(text, "/*"))
        return strspn(text, " \t\r\n\f");
    const char *end = strstr(text + 2, "*/");
    return end ? (size_t)(end + 2 - text) : strlen(text);
}

/* A colon right after a value belongs to `a ? b:c`, or to a map. */
static struct sql_token token_at(const char *text, bool follows_value)
{
    if (!*text || space_size(text))
        return (struct sql_token){TOKEN_SPACE, text, space_size(text), 0};
    if (word_size(text))
        return (struct sql_token){TOKEN_WORD, text, word_size(text), 0};
    if (strchr("'\"`", *text))
        return (struct sql_token){TOKEN_QUOTED, text, quoted_size(text), 0};
    size_t name = isalpha((unsigned char)text[1]) || text[1] == '_' ? word_size(text + 1) : 0;
    if (*text == ':' && name && !follows_value)
        return (struct sql_token){TOKEN_PARAMETER, text, 1 + name, 0};
    if (*text == '{' && name && text[1 + name] == '}')
        return (struct sql_token){TOKEN_TERM, text, 2 + name, 0};
    return (struct sql_token){TOKEN_SIGN, text, has_prefix(text, "::") ? 2 : 1, 0};
}

struct sql_token sql_first_token(const char *text)
{
    return token_at(text, false);
}

void sql_next_token(struct sql_token *token)
{
    bool is_value =
        token->type == TOKEN_WORD || token->type == TOKEN_QUOTED || sql_token_is(*token, ")");
    int depth = token->depth + sql_token_is(*token, "(");
    *token = token_at(token->text + token->size, is_value);
    token->depth = depth - sql_token_is(*token, ")");
}

struct sql_token sql_token_after(struct sql_token token)
{
    do
        sql_next_token(&token);
    while (token.size && token.type == TOKEN_SPACE);
    return token;
}

bool sql_token_is(struct sql_token token, const char *text)
{
    return token.size == strlen(text) && strncasecmp(token.text, text, token.size) == 0;
}

char *sql_token_name(struct sql_token token)
{
    const char *name = token.text + (token.type != TOKEN_WORD);
    return must_format("%.*s", (int)word_size(name), name);
}
