/* A log of old bytes, by which the search goes back to an earlier state. */
#ifndef STACKREEL_TESTS_MODEL_UNDO_H
#define STACKREEL_TESTS_MODEL_UNDO_H

#include <stddef.h>

/* Call before changing them. */
void undo_save(void *bytes, size_t size);

size_t undo_mark(void);
void undo_to(size_t mark);

/* Ends the search with an error if a scenario has outgrown a table. */
void require_room(size_t used, size_t room, const char *table);

#endif
