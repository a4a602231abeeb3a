#ifndef STACKREEL_RECORDER_COMMON_PROC_FILE_H
#define STACKREEL_RECORDER_COMMON_PROC_FILE_H

#include "format/model.h"

/* A short file as a string, cut to fit, with spaces where it has null bytes but for those at its
 * end. False, and `text` is empty, if the file is missing or empty. */
bool read_proc_file(const char *path, char *text, size_t capacity);

/* The number after `label` in such a file's text; 0 if there is none, or `text` is NULL. */
uint64_t proc_field(const char *text, const char *label, int base);

/* A process's arguments, joined by spaces and cut to fit; pid 0 is the caller. */
void read_command_line(int pid, char line[REEL_MAX_PATH + 1]);

#endif
