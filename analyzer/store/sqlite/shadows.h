/* Makes the public relations hold only what passes a filter, for one connection, by temporary views
 * and tables of the same names. */
#ifndef STACKREEL_ANALYZER_STORE_SQLITE_SHADOWS_H
#define STACKREEL_ANALYZER_STORE_SQLITE_SHADOWS_H

#include "analyzer/store/sqlite/database.h"

/* Views are free, but sums cost a pass for each kind. So only those that are read are made. */
struct shadow_needs {
    bool reads_totals;
    bool reads_functions; /* totals by function, which depend on the frames */
    bool charges_own_code;
    const char *only_kind; /* NULL for all */
    bool is_ready, reads_costs;
    const struct kind *level;   /* that a ready query is about, if the filter limits time */
    bool lacks_function_totals; /* as a digest does, so they are summed from those by stack */
    struct interner *tables;    /* gets the name of each that is read; may be NULL */
};

/* Notes that a statement reads this private table. */
void shadow_needs_add(struct shadow_needs *needs, const char *table);

/* The filter has been checked. Due before `pragma query_only`, and only once. */
void shadow_relations(const struct profile *profile, const struct filter *filter,
                      const struct shadow_needs *needs);

/* shadow_views.c. The format is SQLite's, in which %Q quotes a user's text. */
void run_formatted(struct sql *sql, const char *format, ...);

/* Makes `stored_NAME`, with the rows that NAME has now, and leaves NAME free to be shadowed. */
void set_aside(struct sql *sql, const char *name);
void set_aside_as(struct sql *sql, const char *prefix, const char *name); /* makes PREFIX_NAME */

/* Makes a stored view again as a temporary one, which sees the shadows. */
void copy_view(struct sql *sql, const char *name);

/* shadow_time.c, in this order. The first three are for a level: they find the time in which blocks
 * count, or are given each recording's level_window, and make `event` hold those that were live in
 * it, without any later free. */
void choose_lives(const struct profile *profile, const struct filter *filter,
                  const struct kind *level);
void create_life_table(struct sql *sql, const struct summary *summary, const struct window *lives);
void shadow_lives(struct sql *sql, const struct kind *level, const char *condition);
void shadow_time(struct sql *sql, const struct shadow_needs *needs);

/* shadow_totals.c: the tables of totals, with the sums that `top` gives for this filter. */
void shadow_totals(const struct profile *profile, const struct profile *stacks,
                   const struct filter *filter, const char *only_kind, bool has_other_frames);

/* shadow_frames.c: gives each stored stack its managed frames alone, in SQL and in `stacks`. */
void shadow_frames(struct profile *stacks);

/* Makes the relations of schema/own_code.sql, for stacks that profile_charge_own_code has changed.
 * `depths` has what their depths were. */
void shadow_library_frames(const struct profile *stacks, const uint32_t *depths);

#endif
