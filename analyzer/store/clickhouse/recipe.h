/* Reads a file of schema/clickhouse/ that says how to sum for a ready query. digest.sql there
 * describes the form. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_RECIPE_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_RECIPE_H

#include "analyzer/store/digest.h"

struct recipe_step {
    enum {
        STEP_DEFINE,
        STEP_FILL,
        STEP_KIND,
        STEP_RECEIVE,
        STEP_SEND,
    } action;
    char *name, *columns, *body;
    char *condition; /* a flag, or a parameter with its colon; NULL for always */
    bool is_unless, is_in_parts;
};

struct recipe_term {
    const char *name, *text;
};

/* A zeroed one is empty. */
struct recipe {
    REEL_ARRAY(struct recipe_step) steps;
    REEL_ARRAY(struct recipe_term) terms;
    const struct digest *digest; /* has the parameters; may be NULL if there are none */
    unsigned nesting;            /* how often a definition may contain itself */
};

/* Adds the steps of an embedded file, if there is one of that path. */
void recipe_read(struct recipe *recipe, const char *path);
void recipe_deinit(struct recipe *recipe);

/* Makes {name} stand for the text, which is taken as it is, and not copied. A flag is set unless
 * its text is NULL. The first call for a name holds. */
void recipe_set(struct recipe *recipe, const char *name, const char *text);

bool recipe_step_is_due(const struct recipe *recipe, const struct recipe_step *step);
bool recipe_defines(const struct recipe *recipe, const char *name);

/* Without comments, and with the values of its terms and parameters. From malloc. */
char *recipe_expand(const struct recipe *recipe, const char *text);

#endif
