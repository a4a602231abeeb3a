#include "recorder/sources/slots/merger.h"

#include <stdlib.h>

#include "common/clock.h"

/* A binary heap of the streams that have a message, earliest first. */
struct queue {
    struct merger *merger;
    int64_t now_ns;
    uint32_t count;
    uint32_t indexes[SLOT_COUNT];
};

void merger_deinit(struct merger *merger)
{
    for (uint32_t i = 0; i < SLOT_COUNT; i++)
        free(merger->streams[i].run.frames.items);
}

static int64_t time_at(const struct queue *queue, uint32_t place)
{
    return place < queue->count ? queue->merger->streams[queue->indexes[place]].next_ns : INT64_MAX;
}

static uint32_t earlier_child(const struct queue *queue, uint32_t place)
{
    uint32_t left = 2 * place + 1;
    return time_at(queue, left + 1) < time_at(queue, left) ? left + 1 : left;
}

static void sift_down(struct queue *queue, uint32_t place)
{
    for (uint32_t child;
         time_at(queue, child = earlier_child(queue, place)) < time_at(queue, place);
         place = child) {
        uint32_t index = queue->indexes[place];
        queue->indexes[place] = queue->indexes[child];
        queue->indexes[child] = index;
    }
}

/* Reads a message's type and time. False if no process can have made it then. */
static bool read_head(const struct queue *queue, struct merger_stream *stream, struct cursor *bytes,
                      enum message_type *type)
{
    *type = cursor_byte(bytes);
    uint64_t time_ns = cursor_varint(bytes);
    if (*type != MESSAGE_CONTEXT)
        time_ns += (uint64_t)stream->last_ns;
    stream->next_ns = (int64_t)(time_ns - (uint64_t)queue->merger->origin_ns);
    return !bytes->failed && stream->next_ns >= 0 && stream->next_ns <= queue->now_ns;
}

/* Decodes one stream's messages up to `limit_ns`. Returns whether it has more, at its next_ns. */
static bool run_stream(struct queue *queue, uint32_t index, int64_t limit_ns, size_t *budget)
{
    struct merger *merger = queue->merger;
    struct merger_stream *stream = &merger->streams[index];
    struct intake_stream *source = &merger->intake->streams[index];
    struct cursor bytes = intake_pending(source);
    while (bytes.at != bytes.end) {
        enum message_type type;
        bool is_sound = read_head(queue, stream, &bytes, &type);
        if (is_sound && (stream->next_ns > limit_ns || !*budget))
            return true;
        if (!is_sound ||
            !decoder_take(merger->decoder, &stream->run, type, stream->next_ns, &bytes)) {
            intake_discard(merger->intake, index);
            decoder_reset_run(&stream->run);
            stream->run.serial = 0;
            stream->last_ns = 0;
            return false;
        }
        stream->last_ns = merger->origin_ns + stream->next_ns;
        source->decoded = (size_t)(bytes.at - source->bytes.items);
        --*budget;
    }
    return false;
}

int64_t merger_run(struct merger *merger, int64_t limit_ns, size_t *budget)
{
    struct queue queue = {.merger = merger, .now_ns = monotonic_ns() - merger->origin_ns};
    for (uint32_t i = 0; i < SLOT_COUNT; i++)
        if (run_stream(&queue, i, INT64_MIN, budget))
            queue.indexes[queue.count++] = i;
    for (uint32_t place = queue.count / 2; place-- > 0;)
        sift_down(&queue, place);

    while (*budget && time_at(&queue, 0) <= limit_ns) {
        int64_t rival_ns = time_at(&queue, earlier_child(&queue, 0));
        if (!run_stream(&queue, queue.indexes[0], rival_ns < limit_ns ? rival_ns : limit_ns,
                        budget))
            queue.indexes[0] = queue.indexes[--queue.count];
        sift_down(&queue, 0);
    }
    /* If all that is left lies past our horizon, only fetching more can move it. */
    merger->intake->is_needed = time_at(&queue, 0) > merger->horizon_ns;
    return time_at(&queue, 0);
}

void merger_forget_sender(struct merger *merger, const struct sender *sender)
{
    for (uint32_t i = 0; i < SLOT_COUNT; i++)
        if (merger->streams[i].run.sender == sender)
            decoder_reset_run(&merger->streams[i].run);
}
