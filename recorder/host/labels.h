#ifndef STACKREEL_RECORDER_HOST_LABELS_H
#define STACKREEL_RECORDER_HOST_LABELS_H

#include "recorder/host/thread.h"

/* As stackreel_label. False if the label is refused. */
bool sr_labels_set(struct sr_thread *thread, const char *key, const char *value);

#endif
