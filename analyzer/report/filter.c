/* What a page says of the filter that it was made with. */
#include "analyzer/profile/filter.h"

#include "analyzer/kinds.h"
#include "analyzer/profile/recordings.h"
#include "analyzer/report/page.h"
#include "common/text/quantity.h"

bool filter_admits_kind(const struct filter *filter, const struct kind *kind)
{
    return kind_has_states(kind) || filter_accepts_activity(filter, &(struct activity){0});
}

static void describe_spans(const struct profile *profile, const struct filter *filter, FILE *text)
{
    fprintf(text, ", spans %s", filter->span);
    if (filter->slower_than.is_given)
        fprintf(text, " slower than %s", time_text(MAX(0, profile_span_limit(profile, filter))));
    if (filter->slower_than.percentile > 0)
        fprintf(text, " (p%g)", filter->slower_than.percentile);
}

static void write_strings(const struct strings *strings, const char *key, struct json *json)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < strings->count; i++)
        json_text(json, NULL, strings->items[i]);
    json_close(json, ']');
}

/* So that the page can add its own choices, and give the command that has both. */
static void write_options(const struct profile *profile, const struct filter *filter,
                          struct json *json)
{
    json_open(json, "narrowed", '{');
    json_text(json, "path", profile->whole_path ?: profile->path);
    write_strings(&filter->recordings.hosts, "hosts", json);
    write_strings(&filter->recordings.tags, "tags", json);
    if (filter->phase)
        json_text(json, "phase", filter->phase);
    write_time(json, "fromNs", filter->from_ns ?: NO_TIME);
    write_time(json, "toNs", filter->to_ns ?: FOREVER);
    write_time(json, "lastNs", filter->last_ns ?: FOREVER);
    json_open(json, "pids", '[');
    for (size_t i = 0; i < filter->pids.count; i++)
        json_number(json, NULL, filter->pids.items[i]);
    json_close(json, ']');
    write_strings(&filter->threads, "threads", json);
    write_strings(&filter->labels, "labels", json);
    if (filter->span) {
        json_text(json, "span", filter->span);
        json_number(json, "slowerNs", (double)profile_span_limit(profile, filter));
    }
    json_text(json, "state", thread_state_names[filter->state]);
    json_text(json, "idle",
              filter->idle == IDLE_ONLY      ? "only"
              : filter->idle == IDLE_WITHOUT ? "without"
                                             : "");
    json_close(json, '}');
}

void filter_write(const struct profile *profile, const struct filter *filter, struct json *json)
{
    struct text_stream parts;
    FILE *text = text_stream_open(&parts);
    if (!recording_choice_is_empty(&filter->recordings)) {
        char *words = recording_choice_text(&filter->recordings);
        fprintf(text, ", %s", words);
        free(words);
    }
    if (filter->phase)
        fprintf(text, ", phase %s", filter->phase);
    if (filter->from_ns)
        fprintf(text, ", from %s", time_text(filter->from_ns));
    if (filter->to_ns)
        fprintf(text, ", up to %s", time_text(filter->to_ns));
    if (filter->last_ns)
        fprintf(text, ", the last %s", time_text(filter->last_ns));
    for (size_t i = 0; i < filter->pids.count; i++)
        fprintf(text, i ? " or %d" : ", process %d", filter->pids.items[i]);
    for (size_t i = 0; i < filter->threads.count; i++)
        fprintf(text, i ? " or %s" : ", thread %s", filter->threads.items[i]);
    for (size_t i = 0; i < filter->labels.count; i++)
        fprintf(text, ", %s", filter->labels.items[i]);
    if (filter->span)
        describe_spans(profile, filter, text);
    if (filter->state)
        fprintf(text, ", %s time", thread_state_names[filter->state]);
    if (filter->idle == IDLE_WITHOUT || filter->idle == IDLE_ONLY)
        fputs(filter->idle == IDLE_ONLY ? ", idle time" : ", time that was not idle", text);
    char *joined = text_stream_close(&parts);
    if (*joined)
        json_text(json, "filter", joined + strlen(", "));
    free(joined);
    write_options(profile, filter, json);
    struct filter shown = *filter;
    filter_set_idle_apart(&shown, &builtins[BUILTIN_WALL].kind);
    json_number(json, "showsIdle", shown.idle != IDLE_WITHOUT);
    if (profile->managed_ids)
        json_text(json, "frameChoice", filter->managed_only ? "managed" : "all");
}
