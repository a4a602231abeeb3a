/* What the timeline shows beside the events: each recording's phases, and each process. */
#include "analyzer/profile/filter.h"
#include "analyzer/profile/recordings.h"
#include "analyzer/report/page.h"
#include "analyzer/store/store.h"
#include "common/clock.h"

enum {
    MOST_READINGS = 2000 /* of one process */
};

static void write_phases(const struct recording *recording, struct json *json)
{
    json_open(json, "phases", '[');
    for (size_t i = 0; i < recording->phases.count; i++) {
        const struct recorded_phase *phase = &recording->phases.items[i];
        json_open(json, NULL, '{');
        json_text(json, "name", phase->name);
        json_number(json, "startNs", (double)phase->start_ns);
        json_number(json, "endNs", (double)phase->end_ns);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_recording(const struct recording *recording, struct json *json)
{
    int64_t start_unix_ms = recording->start_unix_ns / 1000000;
    json_open(json, NULL, '{');
    json_text(json, "host", recording->host ? recording->host : "");
    json_text(json, "command", recording->command ? recording->command : "");
    json_number(json, "hasTimes", recording->is_log);
    json_number(json, "startUnixMs", (double)start_unix_ms);
    json_number(json, "durationNs", (double)recording->duration_ns);
    json_number(json, "completeFromNs", (double)recording->complete_from_ns);
    write_phases(recording, json);
    json_close(json, '}');
}

struct process_writer {
    const struct profile *profile;
    const struct filter *filter;
    struct json *json;
};

static void write_process(void *argument, const struct process_memory *process)
{
    const struct process_writer *writer = argument;
    struct json *json = writer->json;
    if (writer->filter->pids.count && !filter_names_pid(writer->filter, (uint32_t)process->pid))
        return;
    json_open(json, NULL, '{');
    json_number(json, "recording",
                (double)profile_recording_index(writer->profile, process->recording_id));
    json_number(json, "pid", (double)process->pid);
    json_text(json, "title", process->title);
    write_time(json, "endNs", process->end_ns);
    json_open(json, "resident", '[');
    for (size_t i = 0; i < process->resident.count; i++) {
        json_number(json, NULL, (double)process->resident.items[i].time_ns);
        json_number(json, NULL, (double)process->resident.items[i].bytes);
    }
    json_close(json, ']');
    json_close(json, '}');
}

void timeline_write(const struct profile *profile, const struct filter *filter, struct json *json)
{
    json_open(json, "recordings", '[');
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        write_recording(&profile->summary.recordings.items[i], json);
    json_close(json, ']');
    int64_t slice_ns = 1 + filter_extent(filter, &profile->summary).duration_ns / MOST_READINGS;
    /* Readings are about a second apart, so a shorter slice loses none that matters. */
    if (slice_ns > SECOND) {
        slice_ns += SECOND - 1 - (slice_ns - 1) % SECOND;
        json_number(json, "residentStepNs", (double)slice_ns);
    }
    json_open(json, "processes", '[');
    profile->store->type->list_processes(profile, slice_ns, write_process,
                                         &(struct process_writer){profile, filter, json});
    json_close(json, ']');
}
