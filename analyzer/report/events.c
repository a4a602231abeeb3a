/* Packs the sums' groups, and outlines their tables. page/events.js describes both. */
#include "analyzer/profile/recordings.h"
#include "analyzer/report/frames.h"
#include "analyzer/report/page.h"
#include "analyzer/report/sums.h"
#include "analyzer/store/store.h"

enum {
    OWN_TRACK_HUE = 208
};

struct thread {
    int64_t pid, tid, process_end_ns;
    const char *name;
};

static void write_thread(const struct grouping *grouping, const struct thread *thread,
                         struct json *json)
{
    json_open(json, NULL, '{');
    json_number(json, "pid", (double)thread->pid);
    json_number(json, "tid", (double)thread->tid);
    if (thread->name) {
        json_text(json, "name", thread->name);
        json_text(json, "pool", grouping_pool(grouping, thread->name));
    }
    write_time(json, "processEndNs", thread->process_end_ns);
    json_close(json, '}');
}

static void write_threads(const struct grouping *grouping, struct column *column, struct json *json)
{
    struct interner threads = {0};
    json_open(json, "threads", '[');
    int64_t previous = 0;
    for (size_t i = 0; i < grouping->groups.entries.count; i++) {
        const struct group *group = grouping_group(grouping, i);
        struct thread thread = {group->pid, group->tid, group->process_end_ns, group->thread};
        bool is_new;
        int64_t code = 2 * (int64_t)intern(&threads, &thread, sizeof thread, &is_new);
        code += group->is_carried;
        column_add_signed(column, code - previous);
        previous = code;
        if (is_new)
            write_thread(grouping, &thread, json);
    }
    json_close(json, ']');
    interner_deinit(&threads);
}

static void write_label_sets(const struct grouping *grouping, struct column *column,
                             struct json *json)
{
    uint32_t *numbers = must_alloc(grouping->profile->label_sets.count, sizeof *numbers);
    int64_t count = 0, previous = 0;
    json_open(json, "labelSets", '[');
    for (size_t i = 0; i < grouping->groups.entries.count; i++) {
        uint32_t id = grouping_group(grouping, i)->label_set;
        if (!numbers[id]) {
            const struct label_set *set = &grouping->profile->label_sets.items[id];
            numbers[id] = (uint32_t)++count;
            json_open(json, NULL, '[');
            for (const struct reel_label *at = set->labels; at < set->labels + set->count; at++) {
                if (!grouping_keeps_label(grouping, at))
                    continue;
                char *text = must_format("%s=%s", at->key, at->value);
                json_text(json, NULL, text);
                free(text);
            }
            json_close(json, ']');
        }
        column_add_signed(column, numbers[id] - 1 - previous);
        previous = numbers[id] - 1;
    }
    json_close(json, ']');
    free(numbers);
}

static void write_nests(const struct grouping *grouping, struct column *columns, struct json *json)
{
    json_number(json, "nests", (double)grouping->nests.entries.count);
    for (size_t i = 1; i < grouping->nests.entries.count; i++) {
        const struct nest *nest = grouping_nest(grouping, i);
        column_add(&columns[COLUMN_NEST_OUTERS], nest->outer ? i - nest->outer : 0);
        column_add(&columns[COLUMN_NEST_NAMES], nest->name);
        column_add_signed(&columns[COLUMN_NEST_DURATIONS], nest->duration_ns);
    }
    int64_t previous = 0;
    for (size_t i = 0; i < grouping->groups.entries.count; i++) {
        column_add_signed(&columns[COLUMN_GROUP_NESTS],
                          grouping_group(grouping, i)->nest - previous);
        previous = grouping_group(grouping, i)->nest;
    }
}

static void write_histogram(const struct span_histogram *histogram, enum span_grain grain,
                            struct json *json)
{
    json_open(json, NULL, '{');
    json_text(json, "name", histogram->name);
    json_number(json, "count", (double)histogram->count);
    json_open(json, "limits", '[');
    for (size_t i = 0; i < histogram->limits.count; i++) {
        const struct span_limit *limit = &histogram->limits.items[i];
        json_open(json, NULL, '{');
        json_number(json, "ns", (double)limit->ns);
        json_number(json, "slower", (double)limit->slower);
        json_number(json, "percentile", limit->percentile);
        json_number(json, "isKept", limit->grain >= grain);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_grain(const struct grouping *grouping, int64_t slice_ns, struct json *json)
{
    static const char *const thread_grains[] = {"each", "name", "pool", "process"};
    json_open(json, "grain", '{');
    json_number(json, "sliceNs", (double)slice_ns);
    json_text(json, "threads", thread_grains[grouping->grain.threads]);
    json_number(json, "hasExactSpans", grouping->grain.spans == SPANS_EXACT);
    write_texts(&grouping->dropped_keys, "droppedKeys", json);
    json_close(json, '}');
}

static void outline_table(const struct profile *profile, const struct slices *slices,
                          struct json *json)
{
    static const char *const shapes[] = {"flow", "durations", "blocks"};
    const struct builtin_kind *builtin = builtin_of(slices->kind);
    json_number(json, "recording", (double)profile_recording_index(profile, slices->recording->id));
    json_text(json, "kind", slices->kind->name);
    json_text(json, "shape", shapes[slices->shape]);
    json_text(json, "sampling", sampling_names[slices->kind->sampling]);
    json_text(json, "title", (builtin ? builtin->track_title : NULL) ?: slices->kind->name);
    json_number(json, "hue", builtin ? builtin->track_hue : OWN_TRACK_HUE);
}

struct packed events_pack(const struct profile *profile, const struct slicing *slicing,
                          int64_t slice_ns)
{
    const struct grouping *grouping = &slicing->grouping;
    struct column columns[EVENT_COLUMN_COUNT] = {0};
    struct text_stream outline;
    struct json json = {.stream = text_stream_open(&outline)};
    json_open(&json, NULL, '{');
    write_grain(grouping, slice_ns, &json);
    json_number(&json, "groups", (double)grouping->groups.entries.count);
    write_threads(grouping, &columns[COLUMN_GROUP_THREADS], &json);
    write_label_sets(grouping, &columns[COLUMN_GROUP_LABELS], &json);
    write_nests(grouping, columns, &json);
    json_open(&json, "spans", '[');
    for (size_t i = 0; i < grouping->histograms->count; i++)
        write_histogram(&grouping->histograms->items[i], grouping->grain.spans, &json);
    json_close(&json, ']');
    json_open(&json, "tables", '[');
    for (size_t i = 0; i < slicing->tables.count; i++) {
        if (!slicing->tables.items[i].sums.count)
            continue;
        json_open(&json, NULL, '{');
        outline_table(profile, &slicing->tables.items[i], &json);
        table_write(&slicing->tables.items[i], columns, &json);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
    column_take_text(&columns[COLUMN_OUTLINE], text_stream_close(&outline));
    return columns_pack(columns, EVENT_COLUMN_COUNT);
}
