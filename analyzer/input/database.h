/* A database as an input. Its recordings go through a writer and a resolver as logs do, so their
 * stacks merge with all others. */
#ifndef STACKREEL_ANALYZER_INPUT_DATABASE_H
#define STACKREEL_ANALYZER_INPUT_DATABASE_H

#include "analyzer/store/writer.h"

struct database_input;

/* `path` must outlive the input. */
struct database_input *database_input_open(const char *path, struct reel_error *error);
void database_input_close(struct database_input *input);

const struct summary *database_input_summary(const struct database_input *input);

/* Begins one of the summary's recordings, and writes it whole. The writer's names apply to it. The
 * database's stacks are adopted once for each resolver. */
bool database_input_add(struct database_input *input, const struct recording *recording,
                        struct store_writer *writer, struct resolver *resolver,
                        struct reel_error *error);

/* The part of `names` that would change nothing that the recording has. Free `tags.items`. */
struct recording_names names_lacking_in(const struct recording *recording,
                                        const struct recording_names *names);

#endif
