/* The collector's end of the shared memory: it makes, opens and seals it. */
#ifndef STACKREEL_RECORDER_SOURCES_SLOTS_AREA_H
#define STACKREEL_RECORDER_SOURCES_SLOTS_AREA_H

#include "recorder/common/contact.h"
#include "recorder/common/shared.h"

/* Memory that other programs can find through `contact`, which this fills in. Every page is
 * reserved now, and no name is left behind. */
struct shared_area *area_create(struct contact *contact, struct reel_error *error);

/* Memory for this process and its forks. It takes the place of `earlier`, if that is not NULL. */
struct shared_area *area_create_private(struct shared_area *earlier, struct reel_error *error);

/* Opens the area to processes. If the calling thread ends before area_close, they see that. */
void area_open(struct shared_area *area, const struct shared_settings *settings,
               uint32_t first_serial);

/* Undoes what a process has written over the settings or the collector's word. False if it had. */
bool area_verify(struct shared_area *area, const struct shared_settings *settings);

/* Sleeps until the doorbell rings, a signal comes or the time is up. */
void area_sleep(struct shared_area *area, int64_t timeout_ns);

/* Ends the recording for all processes. Messages that are being written get a moment to finish. */
void area_close(struct shared_area *area);

/* Gives the slots' memory back, although processes keep their mapping. */
void area_release(struct shared_area *area);

#endif
