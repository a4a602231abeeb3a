/* Makes a recording that several inputs have count once. The first copy counts, unless it was made
 * before the recording had ended and a later one goes further. */
#ifndef STACKREEL_ANALYZER_INPUT_COPIES_H
#define STACKREEL_ANALYZER_INPUT_COPIES_H

#include "analyzer/model.h"

struct copies;

/* `inputs` must outlive the result. */
struct copies *copies_create(const struct strings *inputs);
void copies_destroy(struct copies *copies);

/* The path of an earlier input that is this very log, and no database; or NULL. */
const char *copies_find_twin(const struct copies *copies, size_t input,
                             const struct recording *log);

/* Due for each recording, in the order of the inputs. Returns whether this copy counts. An import
 * needs the host and the tags that it is to have. */
bool copies_admit(struct copies *copies, size_t input, bool is_in_database,
                  const struct recording *recording);

/* Gives `warn` a sentence, from malloc, for each input of which something was left out. */
void copies_warn(const struct copies *copies, void (*warn)(void *context, char *text),
                 void *context);

#endif
