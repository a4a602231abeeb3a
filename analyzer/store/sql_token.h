/* Splits SQL into tokens, as far as is needed to replace some and leave quoted text alone.
 *
 *     for (struct sql_token token = sql_first_token(text); token.size; sql_next_token(&token)) */
#ifndef STACKREEL_ANALYZER_STORE_SQL_TOKEN_H
#define STACKREEL_ANALYZER_STORE_SQL_TOKEN_H

#include <stdbool.h>
#include <stddef.h>

struct sql_token {
    enum {
        TOKEN_SPACE, /* or a comment */
        TOKEN_WORD,
        TOKEN_PARAMETER, /* :name */
        TOKEN_TERM,      /* {name} */
        TOKEN_QUOTED,
        TOKEN_SIGN, /* any other character, or :: */
    } type;
    const char *text;
    size_t size; /* 0 at the end */
    int depth;   /* how many parentheses are around it */
};

struct sql_token sql_first_token(const char *text);
void sql_next_token(struct sql_token *token);

/* The next one that is no space. */
struct sql_token sql_token_after(struct sql_token token);

/* Whatever the case. */
bool sql_token_is(struct sql_token token, const char *text);

/* Without its colon, braces or quotes; from malloc. */
char *sql_token_name(struct sql_token token);

#endif
