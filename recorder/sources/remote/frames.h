/* The steps of a walk of a copied stack, one for each kind of code. */
#ifndef STACKREEL_RECORDER_SOURCES_REMOTE_FRAMES_H
#define STACKREEL_RECORDER_SOURCES_REMOTE_FRAMES_H

#include "recorder/sources/remote/walk.h"

/* False, with the ending set, if there is no room for the frame. */
bool remote_append(struct remote_walk *walk, const struct region *region, uint64_t pc, bool exact);

/* Sets walk->row from .eh_frame or .debug_frame. `region` may be NULL. */
bool remote_find_row(struct remote_walk *walk, const struct region *region);

/* The same in a function of Go's, whose own table has the frame's size. */
bool remote_find_go_row(struct remote_walk *walk, const struct region *region,
                        const struct go_function *function);

/* The run-time bounds of the function around an address, by any table. `region` may be NULL. */
bool remote_find_function(const struct region *region, uint64_t address, uint64_t *start,
                          uint64_t *end);

/* Steps by walk->row. If that needs a link register that is not known, this looks for the caller.
 */
enum sr_step remote_step(struct remote_walk *walk, const struct region *region);

/* Sets the frame pointer if it can be found. With `has_row`, walk->row is the frame's. */
void remote_find_frame_pointer(struct remote_walk *walk, const struct region *region, bool has_row);

/* Appends the frame of any code but Go's, and steps out of it. `region` may be NULL. */
enum sr_step native_step(struct remote_walk *walk, const struct region *region);

/* Appends the frame of a Go function and steps out of it. Where the stack leaves the copy, it
 * appends all the remaining frames. */
enum sr_step go_step(struct remote_walk *walk, const struct region *region,
                     const struct go_function *function);

#endif
