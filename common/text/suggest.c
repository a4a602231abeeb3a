#include "common/text/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_WORD = 255
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours. Three rows of the table suffice. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    size_t rows[3][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= a_size; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(row[j], above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_size % 3][b_size];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t typed_size = strlen(suggestion->typed), size = strlen(candidate);
    if (typed_size > LONGEST_WORD || size > LONGEST_WORD)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_size, candidate, size);
    size_t shorter = MIN(typed_size, size);
    bool is_prefix = shorter >= 3 && strncasecmp(suggestion->typed, candidate, shorter) == 0;
    if (!is_prefix && distance > MIN(MAX(typed_size, size) / 3, 3))
        return;
    if (suggestion->text[0] && distance >= suggestion->distance)
        return;
    suggestion->distance = distance;
    snprintf(suggestion->text, sizeof suggestion->text, "; did you mean '%s'?", candidate);
}
