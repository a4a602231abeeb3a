/* Hands buffers, in order, to a function that runs on a second thread. Where no thread can be
 * started, it runs on the caller's. */
#ifndef STACKREEL_ANALYZER_INPUT_RELAY_H
#define STACKREEL_ANALYZER_INPUT_RELAY_H

#include <stdbool.h>
#include <stddef.h>

struct relay;

struct relay *relay_start(size_t buffer_size, bool (*consume)(void *argument, void *buffer),
                          void *argument);

/* The buffer to fill next: zeroed at first, and later as `consume` left it. */
void *relay_buffer(struct relay *relay);

/* Sends that buffer. False once `consume` has returned false. */
bool relay_send(struct relay *relay);

/* Waits until all that was sent is consumed, and frees the relay. */
void relay_finish(struct relay *relay);

#endif
