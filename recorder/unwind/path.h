/* Finds the absolute path of a loaded file. */
#ifndef STACKREEL_RECORDER_UNWIND_PATH_H
#define STACKREEL_RECORDER_UNWIND_PATH_H

#include "format/model.h"
#include "recorder/unwind/image.h"

struct sr_path {
    char text[REEL_MAX_PATH + 1];
    char input[1024];
};

/* Notes the current directory, against which relative names are resolved when /proc is missing. */
void sr_path_init(void);

/* As the kernel knows the file; failing that, from the `name` by which it was loaded. */
void sr_path_find(const struct sr_image *image, const char *name, struct sr_path *path);

#endif
