/* The processes in a recording, from their first message until they are seen to have ended. Times
 * count from the start of the recording. */
#ifndef STACKREEL_RECORDER_COLLECTOR_HOSTS_H
#define STACKREEL_RECORDER_COLLECTOR_HOSTS_H

#include "recorder/collector/module_map.h"
#include "recorder/common/messages.h"
#include "recorder/sources/slots/waits.h"

struct host {
    struct reel_process *process;
    uint64_t pid_key; /* its pid and pid namespace */
    bool is_visible;  /* its pid means the same to the collector */
    int pidfd;        /* -1 for none */
    bool has_exited;
    int64_t last_message_ns;
    int64_t alive_ns; /* the last time at which it is known to have lived */
    int64_t gone_ns;  /* a time by which it had ended; INT64_MAX until then */
    int64_t cpu_at_start_ns, cpu_ns, sampled_cpu_ns;
    struct module_map modules;
    struct waits waits;
    struct reel_kind *kinds[MAX_KINDS + 1];
};

struct hosts {
    struct journal *journal;
    uint64_t pid_namespace;
    int watch; /* an epoll set of pidfds */
    struct reel_table by_serial, by_pid;
    size_t gone_count;
    uint64_t joined_count;
    int64_t unsampled_cpu_ns; /* of those that have ended */
    /* Told of each host before it is freed. */
    void (*on_end)(void *context, const struct host *host);
    void *context;
};

bool hosts_init(struct hosts *hosts);
void hosts_deinit(struct hosts *hosts);

static inline struct host *hosts_find(const struct hosts *hosts, uint32_t serial)
{
    return (struct host *)reel_table_find(&hosts->by_serial, reel_hash_word(serial));
}

/* Ends the image that had this pid before. `now_ns` is the present, not the message's time. False
 * when memory runs out. */
bool hosts_add(struct hosts *hosts, const struct reel_process *process, uint64_t pid_namespace,
               int64_t cpu_ns, int64_t now_ns);
void hosts_note_exit(struct hosts *hosts, struct host *host, int64_t cpu_ns);

/* Looks for hosts that have gone. Call it before collecting, so that their last words are in. */
void hosts_watch(struct hosts *hosts, int64_t now_ns);

/* Ends the hosts that were gone by `time_ns`, up to which all messages have been decoded. */
void hosts_bury(struct hosts *hosts, int64_t time_ns);

/* Publishes long waits and reads CPU clocks. */
void hosts_review(struct hosts *hosts, int64_t time_ns);

/* Accounts for those that outlive the recording. */
void hosts_finish(struct hosts *hosts, int64_t time_ns);

/* Before a sweep of the catalog. */
void hosts_hold(struct hosts *hosts);

#endif
