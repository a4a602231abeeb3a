/* Turns hosts' messages into entries of the journal. It trusts no byte of them. */
#ifndef STACKREEL_RECORDER_SOURCES_SLOTS_DECODER_H
#define STACKREEL_RECORDER_SOURCES_SLOTS_DECODER_H

#include "common/cursor.h"
#include "recorder/collector/hosts.h"
#include "recorder/sources/slots/execs.h"

/* What a slot's next message is coded against. */
struct decoder_run {
    struct host *host; /* NULL if the writer is unknown: its messages are stepped over */
    uint32_t serial, tid;
    struct reel_thread *thread;
    struct reel_stack *stack; /* of `frames`, if known */
    uint64_t modules_version;
    REEL_ARRAY(uint64_t) frames; /* root first */
};

struct decoder {
    struct journal *journal;
    struct reel_catalog *catalog;
    struct hosts *hosts;
    struct execs execs;
    struct reel_kind *cpu, *alloc, *waits[2]; /* NULL if switched off */
    int64_t origin_ns;
    uint32_t first_serial;
    uint64_t sample_count;
    int64_t sampled_cpu_ns;
    bool out_of_memory;
};

/* Reads the fields of one message, made at `time_ns` of the recording. False if they are not sound.
 */
bool decoder_take(struct decoder *decoder, struct decoder_run *run, enum message_type type,
                  int64_t time_ns, struct cursor *fields);

/* The same, for the types that messages.h lists from MESSAGE_PROCESS on. */
bool decoder_take_notice(struct decoder *decoder, struct decoder_run *run, enum message_type type,
                         int64_t time_ns, struct cursor *fields);

#endif
