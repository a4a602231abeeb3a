/* Compares two profiles, or two parts of one, by function name. */
#ifndef STACKREEL_ANALYZER_DIFF_COMPARISON_H
#define STACKREEL_ANALYZER_DIFF_COMPARISON_H

#include "analyzer/diff/noise.h"
#include "analyzer/select/selection.h"
#include "common/text/json.h"

struct side {
    const struct profile *profile;
    const struct kind *kind;
    struct selection selection;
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
    struct comparison_options options;
    struct side sides[SIDES];
    REEL_ARRAY(struct change) changes; /* the most telling first */
    double drift;                      /* the share by which CPU time changed across the board */
    size_t regressions;
};

/* "" within noise. */
const char *verdict_name(enum verdict verdict);

/* The findings in a few sentences, each from malloc. With a limit, the last is pass or fail. */
struct findings {
    char *lines[4];
    size_t count;
};

struct findings comparison_findings(const struct comparison *comparison);
void findings_deinit(struct findings *findings);

/* The member "functions" of the JSON. */
void comparison_write_changes(const struct comparison *comparison, size_t limit, struct json *json);

#endif
