/* When a total is too far from the kernel's account, and how to say so. */
#include <math.h>
#include <string.h>

#include "analyzer/profile/profile.h"
#include "common/memory.h"
#include "common/text/quantity.h"

#define CPU_TOLERANCE 0.05
#define CPU_SLACK_NS 50e6   /* threads are charged late */
#define HEAP_TOLERANCE 0.25 /* an allocator's headers and size classes take that much */
#define HEAP_SLACK (8 << 20)

static bool is_of_cpu(const struct coverage *coverage)
{
    return strcmp(coverage->kind, builtins[BUILTIN_CPU].kind.name) == 0;
}

const struct coverage *coverage_find(const struct recording *recording, enum builtin kind)
{
    for (size_t i = 0; i < recording->coverages.count; i++)
        if (strcmp(recording->coverages.items[i].kind, builtins[kind].kind.name) == 0)
            return &recording->coverages.items[i];
    return NULL;
}

bool coverage_is_off(const struct profile *profile, const struct coverage *coverage)
{
    const struct kind *kind =
        profile_builtin(profile, is_of_cpu(coverage) ? BUILTIN_CPU : BUILTIN_INUSE);
    double period = kind ? (double)kind->period : 0, expected = (double)coverage->expected;
    double gap = expected - (double)coverage->recorded;
    if (is_of_cpu(coverage))
        return fabs(gap) > fmax(CPU_TOLERANCE * expected, CPU_SLACK_NS + 2 * period);
    return gap > fmax(HEAP_SLACK, HEAP_TOLERANCE * expected + 3 * sqrt(period * expected));
}

char *coverage_text(const struct coverage *coverage)
{
    if (is_of_cpu(coverage))
        return must_format("the samples have %s of the %s that the kernel counted",
                           time_text(coverage->recorded), time_text(coverage->expected));
    if (!coverage->expected)
        return must_copy_text("no process's resident memory grew by much");
    return must_format("the heap explains %s of %s growth in resident memory",
                       size_text(coverage->recorded), size_text(coverage->expected));
}
