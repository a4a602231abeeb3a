/* Names come from recorded programs and may hold any bytes. These write them so that they stay
 * text wherever they go. None allocates, so they serve the message that memory has run out. */
#ifndef STACKREEL_COMMON_TEXT_ESCAPE_H
#define STACKREEL_COMMON_TEXT_ESCAPE_H

#include <stdio.h>

/* Control characters, direction overrides and invalid UTF-8 become \n, \t, \r or \xNN. Returns the
 * width in characters. With a NULL stream it only measures. */
size_t escape_terminal(FILE *stream, const char *text);

/* A quoted JSON string, also safe inside an HTML script element. Invalid UTF-8 becomes U+FFFD. */
void escape_json(FILE *stream, const char *text);

/* A field of tab-separated values: as for a terminal, and a backslash is doubled. */
void escape_tsv(FILE *stream, const char *text);

/* A field of RFC 4180. Text that a spreadsheet would run as a formula gets a leading apostrophe. */
void escape_csv(FILE *stream, const char *text);

/* One word of a command that the user may paste into a shell. */
void escape_shell(FILE *stream, const char *text);

/* Invalid UTF-8 becomes U+FFFD. Returns the size, and adds no NUL. With NULL it only measures. */
size_t escape_invalid_utf8(char *copy, const char *text);

#endif
