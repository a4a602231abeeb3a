/* Feeds a recorded log to the store. */
#ifndef STACKREEL_ANALYZER_INPUT_LOG_H
#define STACKREEL_ANALYZER_INPUT_LOG_H

#include "analyzer/store/writer.h"
#include "format/read/reader.h"

struct recording recording_of_log(const struct reel_summary *summary, const char *path,
                                  const char *format);

/* `without_frames` keeps only how each stack ended, and so opens no binary. `explanation`, unless
 * it is NULL, gets what the five steps did to the heaviest stacks. */
bool read_log(struct reel_reader *reader, const char *path, const char *format, bool without_frames,
              FILE *explanation, struct store_writer *store, struct resolver *resolver,
              struct reel_error *error);

#endif
