/* Gives each combination of a log's thread, kind, phase, flags and idleness its row in the store.
 */
#ifndef STACKREEL_ANALYZER_INPUT_CONTEXTS_H
#define STACKREEL_ANALYZER_INPUT_CONTEXTS_H

#include "analyzer/store/writer.h"
#include "format/read/reader.h"

struct known_context {
    const struct reel_thread *thread;
    const struct reel_kind *kind;
    size_t phase;
    uint32_t flags;
    bool is_idle;
    struct total_key key;
    int64_t process_end_ns; /* FOREVER if it outlived the recording */
};

struct contexts {
    struct store_writer *store;
    const struct reel_summary *summary;
    bool ids_by_serial; /* then the caller stores the processes */
    uint32_t first_id;
    REEL_ARRAY(struct known_context) known; /* by id, from `first_id` */
    struct reel_table index;
    struct reel_table process_ids; /* by serial */
    REEL_ARRAY(uint32_t) kind_ids; /* by the id in the log */
};

/* Processes that give one name different units each get a kind of their own. From malloc. */
char *kind_name_in_log(const struct reel_summary *summary, const struct kind *kind);

/* Also stores the log's kinds, processes and phases. */
void contexts_init(struct contexts *contexts, struct store_writer *store,
                   const struct reel_summary *summary);
void contexts_deinit(struct contexts *contexts);

/* Phase 0 is the time before the first mark, and phase N begins at mark N. */
size_t contexts_phase_at(const struct contexts *contexts, int64_t time_ns);
struct window contexts_phase_window(const struct contexts *contexts, size_t phase);

static inline uint32_t process_id_by_serial(const struct reel_process *process)
{
    return (uint32_t)process->serial + 1;
}

uint32_t contexts_process_id(struct contexts *contexts, const struct reel_process *process);
uint32_t contexts_id(struct contexts *contexts, const struct reel_event *event, size_t phase,
                     bool is_idle);

static inline const struct known_context *contexts_get(const struct contexts *contexts, uint32_t id)
{
    return &contexts->known.items[id - contexts->first_id];
}

#endif
