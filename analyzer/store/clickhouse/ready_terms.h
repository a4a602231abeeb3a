/* A filter as the terms, flags and external tables that schema/clickhouse/digest.sql uses. */
#ifndef STACKREEL_ANALYZER_STORE_CLICKHOUSE_READY_TERMS_H
#define STACKREEL_ANALYZER_STORE_CLICKHOUSE_READY_TERMS_H

#include "analyzer/store/clickhouse/conditions.h"
#include "analyzer/store/clickhouse/recipe.h"

/* What a ready query is asked about. */
struct ready_subject {
    const struct profile *profile;
    const struct filter *filter;
    const struct kind *kind; /* NULL if the profile lacks it */
    struct window *lives; /* from malloc; each recording's level_window, if the kind is a level */
};

/* The level_window of such a kind. */
struct window find_life(const struct ready_subject *subject, const struct recording *recording);

/* Also finds `lives`, and sends all recordings' times. */
void set_ready_terms(struct ready_subject *subject, struct recipe *recipe);

/* Makes the statements that follow read only `count` recordings of the summary, from `first` on. */
void send_chosen_times(const struct ready_subject *subject, size_t first, size_t count);

#endif
