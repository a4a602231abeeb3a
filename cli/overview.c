#include "cli/overview.h"

#include <sys/param.h>

#include "common/text/escape.h"
#include "common/text/quantity.h"
#include "common/units.h"

static void print_sampling(FILE *stream, const struct kind_total *total)
{
    const struct kind *kind = &total->kind;
    if (kind->sampling == REEL_SAMPLING_CPU && kind->period > 0) {
        fprintf(stream, "%.0f Hz asked", 1e9 / (double)kind->period);
        if (total->value > 0)
            fprintf(stream, ", %.0f Hz achieved", total->samples * 1e9 / total->value);
    } else if (kind->sampling == REEL_SAMPLING_HEAP) {
        fprintf(stream, "in %s blocks", count_text(total->count));
        if (kind->period > 1 && kind->shape == KIND_FLOW)
            fprintf(stream, ", sampled every %s", size_text(kind->period));
    } else if (kind->sampling == REEL_SAMPLING_WAIT) {
        fprintf(stream, "in %s waits", count_text(total->count));
        if (kind->period > 1)
            fprintf(stream, ", sampled below %s", time_text(kind->period));
    } else {
        if (reel_time_unit_ns(kind->unit) > 1)
            fputs("counted in ", stream);
        escape_terminal(stream, kind->unit);
    }
}

void print_kinds(FILE *stream, const struct summary *summary, const kind_totals *kinds)
{
    int width = 5;
    for (size_t i = 0; i < summary->kinds.count; i++)
        width = MAX(width, (int)escape_terminal(NULL, summary->kinds.items[i].kind.name));
    for (size_t i = 0; i < kinds->count; i++) {
        const struct kind_total *total = &kinds->items[i];
        fputs("  ", stream);
        int padding = width - (int)escape_terminal(stream, total->kind.name);
        fprintf(stream, "%*s %11s samples %11s  ", padding, "", count_text(total->samples),
                quantity_of(total->value, total->kind.unit).text);
        print_sampling(stream, total);
        putc('\n', stream);
    }
}
