#include "analyzer/input/copies.h"

#include "analyzer/input/database.h"
#include "analyzer/input/log.h"
#include "common/memory.h"
#include "common/text/quantity.h"
#include "common/text/text.h"

struct copy {
    uint64_t identity; /* 0 in a database of an earlier release */
    uint64_t likeness; /* a hash of what else tells it from others */
    bool is_log, is_in_database;
    size_t input;
    int64_t complete_from_ns, duration_ns;
};

typedef REEL_ARRAY(struct copy) copy_list;

/* What was left out of one input. */
struct omission {
    size_t count;
    size_t other;  /* the input that has the first of them */
    bool had_more; /* earlier events than the copy that counts */
};

struct copies {
    const struct strings *inputs;
    copy_list admitted;
    copy_list all; /* in the later inputs; listed when the first unfinished one comes */
    bool has_listed;
    struct omission *omissions; /* by input */
};

struct copies *copies_create(const struct strings *inputs)
{
    struct copies copies = {inputs,
                            .omissions = must_alloc(inputs->count, sizeof *copies.omissions)};
    return must_copy(&copies, sizeof copies);
}

void copies_destroy(struct copies *copies)
{
    free(copies->admitted.items);
    free(copies->all.items);
    free(copies->omissions);
    free(copies);
}

static struct copy copy_of(const struct recording *recording, size_t input, bool is_in_database)
{
    return (struct copy){recording->identity,
                         recording_likeness(recording),
                         recording->is_log,
                         is_in_database,
                         input,
                         recording->complete_from_ns,
                         recording->duration_ns};
}

/* One database's recordings all differ. Imports that are named twice have always added up. */
static bool are_same(const struct copy *a, const struct copy *b)
{
    if (a->input == b->input || a->is_log != b->is_log)
        return false;
    if (!a->is_log)
        return (a->is_in_database || b->is_in_database) && a->identity == b->identity &&
               a->likeness == b->likeness;
    return a->identity && b->identity ? a->identity == b->identity : a->likeness == b->likeness;
}

/* An input that cannot be read is reported when its turn comes. */
static void list_input(struct copies *copies, size_t input)
{
    const char *path = copies->inputs->items[input];
    struct reel_error error;
    char start[4096];
    size_t size = file_peek(path, start, sizeof start);
    struct reel_reader *reader =
        size && reel_is_log(start, size) ? reel_reader_open(path, &error) : NULL;
    if (reader) {
        struct recording log = recording_of_log(reel_reader_summary(reader), path, LOG_FORMAT);
        array_push(&copies->all, copy_of(&log, input, false));
        reel_reader_close(reader);
        return;
    }
    struct database_input *database =
        store_type_for(path)->exists(path) ? database_input_open(path, &error) : NULL;
    const struct summary *summary = database ? database_input_summary(database) : NULL;
    for (size_t i = 0; summary && i < summary->recordings.count; i++)
        array_push(&copies->all, copy_of(&summary->recordings.items[i], input, true));
    database_input_close(database);
}

static const struct copy *find_longer(struct copies *copies, const struct copy *copy)
{
    for (size_t i = copy->input + 1; !copies->has_listed && i < copies->inputs->count; i++)
        list_input(copies, i);
    copies->has_listed = true;
    for (size_t i = 0; i < copies->all.count; i++) {
        const struct copy *other = &copies->all.items[i];
        if (other->input > copy->input && (copy->is_in_database || other->is_in_database) &&
            are_same(copy, other) && other->duration_ns > copy->duration_ns)
            return other;
    }
    return NULL;
}

const char *copies_find_twin(const struct copies *copies, size_t input, const struct recording *log)
{
    struct copy copy = copy_of(log, input, false);
    for (size_t i = 0; i < copies->admitted.count; i++)
        if (!copies->admitted.items[i].is_in_database &&
            are_same(&copy, &copies->admitted.items[i]))
            return copies->inputs->items[copies->admitted.items[i].input];
    return NULL;
}

bool copies_admit(struct copies *copies, size_t input, bool is_in_database,
                  const struct recording *recording)
{
    struct copy copy = copy_of(recording, input, is_in_database);
    const struct copy *other = NULL;
    for (size_t i = 0; !other && i < copies->admitted.count; i++)
        if (are_same(&copy, &copies->admitted.items[i]))
            other = &copies->admitted.items[i];
    if (!other && recording->state != RECORDING_FINISHED)
        other = find_longer(copies, &copy);
    if (!other) {
        array_push(&copies->admitted, copy);
        return true;
    }
    struct omission *left = &copies->omissions[input];
    if (left->count++ == 0)
        left->other = other->input;
    left->had_more |= copy.complete_from_ns < other->complete_from_ns;
    return false;
}

void copies_warn(const struct copies *copies, void (*warn)(void *context, char *text),
                 void *context)
{
    for (size_t i = 0; i < copies->inputs->count; i++) {
        const struct omission *left = &copies->omissions[i];
        const char *path = copies->inputs->items[i], *other = copies->inputs->items[left->other];
        if (left->count == 1)
            warn(context,
                 must_format("%s and %s have the same recording; it counts once, as %s has it",
                             path, other, other));
        else if (left->count)
            warn(context, must_format("%s recordings of %s are also in other inputs, such as %s; "
                                      "they count once, as those have them",
                                      count_text(left->count), path, other));
        if (left->had_more)
            warn(context, must_format("early events in %s are left out, since the log had wrapped "
                                      "over them in the copy that counts; `push --follow` keeps "
                                      "all of a log that wraps",
                                      path));
    }
}
