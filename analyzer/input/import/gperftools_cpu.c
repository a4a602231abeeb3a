/* gperftools' CPU profile, in words of the profiled machine:
 *
 *     0 3 0 PERIOD_US 0      the header
 *     COUNT DEPTH PC...      a record; its first PC is exact
 *     0 1 0                  the trailer, and then a memory map as text
 *
 * Java's has 1 for the third word, and a table of names for the map.
 */
#include <errno.h>

#include "analyzer/input/import/parse.h"
#include "common/cursor.h"

struct words {
    struct cursor bytes;
    size_t size;
    bool big_endian;
    bool is_java;
};

static uint64_t next_word(struct words *words)
{
    uint64_t word = cursor_fixed(&words->bytes, words->size);
    return words->big_endian ? __builtin_bswap64(word) >> (64 - 8 * words->size) : word;
}

/* Tries each word size and byte order, and stops before the period. */
static bool find_layout(const uint8_t *data, size_t size, struct words *words)
{
    for (size_t layout = 0; layout < 4; layout++) {
        *words = (struct words){cursor_over(data, size), layout & 1 ? 4 : 8, layout & 2, false};
        uint64_t zero = next_word(words), header_words = next_word(words);
        uint64_t version = next_word(words);
        words->is_java = version == 1;
        if (zero == 0 && header_words == 3 && version <= 1 && !words->bytes.failed)
            return true;
    }
    return false;
}

bool is_gperftools_cpu(const uint8_t *data, size_t size)
{
    struct words words;
    return find_layout(data, size, &words);
}

static bool read_text(const char *name, struct cursor bytes, struct snapshot *snapshot,
                      struct reel_error *error)
{
    bool is_java = snapshot->source == SOURCE_JAVA;
    char *part_name = must_format("%s (%s)", name, is_java ? "table of names" : "memory map");
    struct text text;
    bool ok = text_init(part_name, bytes.at, cursor_left(&bytes), &text, error);
    if (ok) {
        if (is_java)
            parse_java_names(&text, text_next_line(&text), snapshot);
        else
            ok = parse_memory_map(&text, snapshot, error);
        text_deinit(&text);
    }
    free(part_name);
    return ok;
}

static void add_record(struct snapshot *snapshot, struct words *words, uint64_t depth,
                       struct snapshot_amount amount)
{
    *snapshot_add_sample(snapshot) = amount;
    for (uint64_t i = 0; i < depth; i++) {
        struct snapshot_location location = {.address = next_word(words),
                                             .exact = i == 0 && !words->is_java};
        snapshot_add_frame(snapshot, snapshot_add_location(snapshot, location, NULL));
    }
}

bool parse_gperftools_cpu(const char *name, const uint8_t *data, size_t size,
                          struct snapshot *snapshot, struct reel_error *error)
{
    struct words words;
    if (!find_layout(data, size, &words))
        return reel_fail(error, EINVAL, "%s: not a gperftools CPU profile", name);
    snapshot->format = words.is_java ? "java-cpu" : "gperftools-cpu";
    snapshot->source = words.is_java ? SOURCE_JAVA : SOURCE_NATIVE;
    snapshot_add_measure(snapshot, builtins[BUILTIN_CPU].kind);
    if (__builtin_mul_overflow(next_word(&words), 1000, &snapshot->period) ||
        (!snapshot->period && !words.bytes.failed))
        return reel_fail(error, EINVAL, "%s: the header has no usable sampling period", name);
    next_word(&words);

    for (;;) {
        size_t offset = size - cursor_left(&words.bytes);
        uint64_t count = next_word(&words), depth = next_word(&words);
        if (depth > REEL_MAX_DEPTH)
            return reel_fail(error, EINVAL, "%s: the record at byte %zu has more than %d frames",
                             name, offset, REEL_MAX_DEPTH);
        struct words stack = words;
        stack.bytes = cursor_take(&words.bytes, depth * words.size);
        if (words.bytes.failed)
            return reel_fail(
                error, EINVAL, "%s: the profile is cut short at byte %zu%s", name, offset,
                words.is_java ? ""
                              : "; gperftools finishes it only at ProfilerStop or a normal exit");
        struct words trailer = stack;
        if (count == 0 && depth == 1 && next_word(&trailer) == 0)
            return read_text(name, words.bytes, snapshot, error);
        struct snapshot_amount amount = {.count = (int64_t)count};
        if (__builtin_mul_overflow(count, snapshot->period, &amount.value))
            return reel_fail(error, ERANGE, "%s: the record at byte %zu has an impossible count",
                             name, offset);
        add_record(snapshot, &stack, depth, amount);
        if (snapshot_excess(snapshot))
            return reel_fail(error, EFBIG, "%s: %s", name, snapshot_excess(snapshot));
    }
}
