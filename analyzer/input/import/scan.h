/* Reading a line from left to right. Each function steps over blanks and then over what it looks
 * for; if that is not there, it returns false and leaves the position alone. */
#ifndef STACKREEL_ANALYZER_INPUT_IMPORT_SCAN_H
#define STACKREEL_ANALYZER_INPUT_IMPORT_SCAN_H

#include <stdbool.h>
#include <stdint.h>

char *scan_blanks(char *at);

/* Case does not matter, and a space in `words` stands for any run of blanks. */
bool scan_words(char **at, const char *words);

/* Decimal, from 0 to INT64_MAX. */
bool scan_number(char **at, int64_t *number);

/* With or without "0x". */
bool scan_hex(char **at, uint64_t *number);

bool scan_end(char **at);

#endif
