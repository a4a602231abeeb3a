#include "analyzer/input/contexts.h"

#include <string.h>

#include "common/memory.h"
#include "common/search.h"

uint32_t contexts_process_id(struct contexts *contexts, const struct reel_process *process)
{
    if (contexts->ids_by_serial)
        return process_id_by_serial(process);
    uint64_t hash = reel_hash_word(process->serial);
    uintptr_t id = reel_table_find(&contexts->process_ids, hash);
    if (!id)
        table_add(&contexts->process_ids, hash, id = store_process(contexts->store, process));
    return (uint32_t)id;
}

char *kind_name_in_log(const struct reel_summary *summary, const struct kind *kind)
{
    for (size_t i = 0; !kind_yields(kind) && i < summary->kind_count; i++) {
        struct kind other = kind_from_log(summary->kinds[i]);
        if (!kind_yields(&other) && strcmp(other.name, kind->name) == 0 &&
            strcmp(other.unit, kind->unit) != 0)
            return must_format("%s:%s", kind->name, kind->unit);
    }
    return must_copy_text(kind->name);
}

static uint32_t add_kind(struct contexts *contexts, const struct reel_kind *kind)
{
    struct kind type = kind_from_log(kind);
    char *name = kind_name_in_log(contexts->summary, &type);
    type.name = name;
    if (strcmp(name, kind->name) != 0)
        store_loss(contexts->store, &(struct reel_loss){"kinds_renamed", .count = 1}, NULL);
    uint32_t id = store_kind(contexts->store, &type);
    free(name);
    return id;
}

void contexts_init(struct contexts *contexts, struct store_writer *store,
                   const struct reel_summary *summary)
{
    *contexts = (struct contexts){.store = store, .summary = summary};
    for (size_t i = 0; i < summary->kind_count; i++)
        array_push(&contexts->kind_ids, add_kind(contexts, summary->kinds[i]));
    for (size_t i = 0; i < summary->process_count; i++)
        contexts_process_id(contexts, summary->processes[i]);
    for (size_t phase = 1; phase <= summary->mark_count; phase++) {
        struct window window = contexts_phase_window(contexts, phase);
        if (phase == summary->mark_count)
            window.to_ns = MAX(window.from_ns, summary->duration_ns);
        store_phase(store, summary->marks[phase - 1].name, window);
    }
}

void contexts_deinit(struct contexts *contexts)
{
    free(contexts->known.items);
    free(contexts->kind_ids.items);
    reel_table_deinit(&contexts->index);
    reel_table_deinit(&contexts->process_ids);
}

size_t contexts_phase_at(const struct contexts *contexts, int64_t time_ns)
{
    const struct reel_summary *summary = contexts->summary;
    return partition_point(i, summary->mark_count, summary->marks[i].time_ns <= time_ns);
}

struct window contexts_phase_window(const struct contexts *contexts, size_t phase)
{
    const struct reel_summary *summary = contexts->summary;
    return (struct window){phase > 0 ? summary->marks[phase - 1].time_ns : NO_TIME,
                           phase < summary->mark_count ? summary->marks[phase].time_ns : FOREVER};
}

static uint32_t add_context(struct contexts *contexts, const struct reel_event *event, size_t phase,
                            bool is_idle)
{
    const struct reel_thread *thread = event->thread;
    struct activity activity = {event->kind->state, event->kind->reason, is_idle};
    struct context context = {
        .key.kind = contexts->kind_ids.items[event->kind->object.id],
        .key.label_set = store_labels(contexts->store, thread->labels, thread->label_count),
        .key.activity = activity.state ? store_activity(contexts->store, &activity) : 0,
        .process = contexts_process_id(contexts, thread->process),
        .thread = thread,
        .phase = phase ? contexts->summary->marks[phase - 1].name : NULL,
        .flags = event->flags,
    };
    uint32_t id = store_context(contexts->store, &context);
    if (contexts->known.count == 0)
        contexts->first_id = id;
    int64_t end_ns = thread->process->end_ns;
    array_push(&contexts->known,
               (struct known_context){thread, event->kind, phase, event->flags, is_idle,
                                      context.key, end_ns < 0 ? FOREVER : end_ns});
    return id;
}

uint32_t contexts_id(struct contexts *contexts, const struct reel_event *event, size_t phase,
                     bool is_idle)
{
    uint64_t hash = reel_hash_word((uintptr_t)event->kind ^ (uint64_t)phase << 40 ^ event->flags);
    hash = reel_hash_word(hash ^ (uintptr_t)event->thread);
    struct reel_probe probe = reel_table_probe(&contexts->index, hash);
    uintptr_t id;
    while ((id = reel_table_next(&contexts->index, &probe))) {
        const struct known_context *known = contexts_get(contexts, (uint32_t)id);
        if (known->thread == event->thread && known->kind == event->kind && known->phase == phase &&
            known->flags == event->flags && known->is_idle == is_idle)
            return (uint32_t)id;
    }
    table_add(&contexts->index, hash, id = add_context(contexts, event, phase, is_idle));
    return (uint32_t)id;
}
