/* Hands buffers, in order, to a function that runs on a second thread. Where no thread can be
 * started, it runs on the caller's. */
#ifndef STACKREEL_ANALYZER_INPUT_WORKER_H
#define STACKREEL_ANALYZER_INPUT_WORKER_H

#include <stdbool.h>
#include <stddef.h>

struct worker;

struct worker *worker_start(size_t buffer_size, bool (*consume)(void *argument, void *buffer),
                            void *argument);

/* The buffer to fill next: zeroed at first, and later as `consume` left it. */
void *worker_buffer(struct worker *worker);

/* Sends that buffer. False once `consume` has returned false. */
bool worker_send(struct worker *worker);

/* Waits until all that was sent is consumed, and frees the worker. */
void worker_finish(struct worker *worker);

#endif
