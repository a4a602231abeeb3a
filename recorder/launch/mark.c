#include <errno.h>
#include <unistd.h>

#include "common/clock.h"
#include "format/read/reader.h"
#include "recorder/common/contact.h"
#include "recorder/recorder.h"

#define START_PATIENCE_NS SECOND
#define PATIENCE_SECONDS 5

/* A script may mark right after it has put `record` in the background. */
static bool await_recording(const char *path, char *contact, struct reel_error *error)
{
    int64_t deadline_ns = monotonic_ns() + START_PATIENCE_NS;
    while (!reel_read_contact(path, contact, REEL_MAX_CONTACT + 1, error)) {
        if (monotonic_ns() > deadline_ns)
            return false;
        usleep(10000);
    }
    return true;
}

bool recorder_mark(const char *path, const char *name, struct reel_error *error)
{
    char text[REEL_MAX_CONTACT + 1];
    struct contact contact;
    if (!await_recording(path, text, error))
        return false;
    if (!contact_parse(text, &contact))
        return reel_fail(error, EINVAL, "%s: its recorder takes no marks", path);
    if (contact_ask(&contact, CONTACT_MARK, name, PATIENCE_SECONDS, NULL))
        return true;
    if (errno == ECONNREFUSED)
        return reel_fail(error, errno,
                         "%s: its recorder has ended, or runs in another network namespace", path);
    return reel_fail_errno(error, "%s: its recorder does not answer", path);
}
