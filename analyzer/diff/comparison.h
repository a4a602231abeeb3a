/* Compares two profiles, or two parts of one, by function name. */
#ifndef STACKREEL_ANALYZER_DIFF_COMPARISON_H
#define STACKREEL_ANALYZER_DIFF_COMPARISON_H

#include <stdio.h>

#include "analyzer/diff/noise.h"
#include "analyzer/store/selection.h"
#include "common/text/json.h"

enum {
    OLD,
    NEW,
    SIDES
};

struct side {
    const struct profile *profile;
    struct filter filter;
    uint64_t requests;               /* as the user counted them, to divide by; else 0 */
    const struct profile_kind *kind; /* comparison_run fills in the rest */
    struct tally tally;
    struct exposure exposure;
    double total; /* divided by the exposure's divisor, as all values below are */
};

enum verdict {
    VERDICT_WITHIN_NOISE,
    VERDICT_SHRANK,
    VERDICT_GREW,
    VERDICT_REGRESSED, /* grew, and past the limit */
};

struct change {
    const char *function;
    struct estimate self[SIDES], total[SIDES]; /* as recorded, not divided */
    const struct tally_row *last_row;          /* so that recursion counts once */
    double before, after, self_change;
    double noise; /* a change no larger than this means nothing */
    enum verdict verdict;
};

struct comparison {
    struct side sides[SIDES];
    const char *kind_name; /* NULL for the first kind with samples */
    const char *per;       /* NULL, "second" or a kind */
    double fail_above;     /* a share of the old total; negative for no limit */
    double drift_limit;    /* a share */

    REEL_ARRAY(struct change) changes; /* the most telling first */
    double drift;                      /* the share by which CPU time changed across the board */
    size_t regressions;
};

/* Takes a zeroed comparison with its profiles, filters and settings filled in. */
bool comparison_run(struct comparison *comparison, struct reel_error *error);
void comparison_deinit(struct comparison *comparison);

/* "" within noise. */
const char *verdict_name(enum verdict verdict);

/* The findings in a few sentences, each from malloc. With a limit, the last is pass or fail. */
struct findings {
    char *lines[4];
    size_t count;
};

struct findings comparison_findings(const struct comparison *comparison);
void findings_deinit(struct findings *findings);

void comparison_print_table(const struct comparison *comparison, size_t limit, FILE *stream);
void comparison_print_json(const struct comparison *comparison, size_t limit, FILE *stream);

/* The member "functions" of that JSON. */
void comparison_write_changes(const struct comparison *comparison, size_t limit, struct json *json);

/* New minus old for each stack. With --per, the old side is scaled to the new side's divisor. */
void comparison_write_pprof(const struct comparison *comparison, FILE *stream);

#endif
