#include "analyzer/store/reading.h"

#include <string.h>

#include "common/memory.h"

unsigned index_of_name(const char *name, const char *const *names, unsigned count)
{
    unsigned index = 0;
    while (index < count && strcmp(name, names[index]) != 0)
        index++;
    return index;
}

bool format_is_log(const char *format)
{
    return strcmp(format, LOG_FORMAT) == 0 || strcmp(format, PERF_FORMAT) == 0;
}

/* A path in brackets does not tell: an import may have "[vsyscall]" or "[anon:jit]". */
enum origin origin_of_module(const char *path, const char *debug_info)
{
    if (strcmp(debug_info, debug_info_name(DEBUG_INFO_RUNTIME)) == 0)
        return strcmp(path, PYTHON_MODULE) == 0 ? ORIGIN_PYTHON : ORIGIN_JIT;
    bool is_kernel = strcmp(debug_info, debug_info_name(DEBUG_INFO_KALLSYMS)) == 0;
    return is_kernel ? ORIGIN_KERNEL : ORIGIN_NATIVE;
}

void recording_add_loss(struct recording *recording, struct loss loss)
{
    recording->has_damaged_parts |= strcmp(loss.reason, "damaged_log_blocks") == 0;
    array_push(&recording->losses, loss);
}

/* The stored sums have the whole of each wait, even the part from before a wrap. */
static bool needs_clipping(const struct profile *profile, const struct kind *kind)
{
    bool has_wrapped = false;
    for (size_t i = 0; i < profile->summary.recordings.count; i++)
        has_wrapped |= profile->summary.recordings.items[i].complete_from_ns > 0;
    return has_wrapped && kind->shape == KIND_DURATION && profile->stacks.count;
}

bool selection_takes_all_events(const struct profile *profile, const struct selection *selection)
{
    struct filter but_for_activity = filter_for_kind(&selection->filter, NULL);
    return filter_is_empty(&but_for_activity) && !needs_clipping(profile, selection->kind);
}

void selection_add(const struct profile *profile, struct selection *selection, struct tally_key key,
                   const struct amount *amount)
{
    if (!selection->by_labels)
        key = (struct tally_key){.stack = key.stack};
    if (selection->filter.managed_only && profile->managed_ids)
        key.stack = profile->managed_ids[key.stack];
    tally_add(&selection->tally, key, amount);
}

bool moment_of_level(const struct kind *kind, const struct recording *recording,
                     window_list windows, struct moment *moment)
{
    *moment = (struct moment){NO_TIME, FOREVER};
    if (!windows.count)
        return true;
    struct window last = windows.items[windows.count - 1];
    if (kind->shape != KIND_PEAK)
        *moment = (struct moment){last.to_ns - 1, last.from_ns};
    else if (kind->sampling == REEL_SAMPLING_HEAP && windows_hold(windows, recording->peak_ns))
        moment->time_ns = recording->peak_ns;
    else
        return false;
    return true;
}
