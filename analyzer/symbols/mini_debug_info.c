#include "analyzer/symbols/mini_debug_info.h"

#include <errno.h>
#include <lzma.h>

#include "analyzer/symbols/elf_writer.h"
#include "common/memory.h"

enum {
    STEP = 64 << 10,
    MAX_DECODER_MEMORY = 256 << 20, /* xz -9 needs 65 MiB */
    /* Symbols shrink about 5 times, and the padding before them almost to nothing. */
    MAX_RATIO = 64,
    MAX_PADDING = 16 << 20,
};

static bool decompress(struct cursor packed, byte_array *out)
{
    lzma_stream stream = {.next_in = packed.at, .avail_in = cursor_left(&packed)};
    lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);
    while (status == LZMA_OK && out->count <= MAX_PADDING + MAX_RATIO * cursor_left(&packed)) {
        array_reserve(out, out->count + STEP);
        stream.next_out = out->items + out->count;
        stream.avail_out = STEP;
        status = lzma_code(&stream, LZMA_FINISH);
        out->count += STEP - stream.avail_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct elf_file *mini_debug_info_open(const struct elf_file *binary, struct reel_error *error)
{
    char *name = must_format("section " MINI_DEBUG_INFO_SECTION " of %s", binary->path);
    struct elf_file *file = NULL;
    byte_array bytes = {0};
    if (decompress(elf_file_contents(binary, MINI_DEBUG_INFO_SECTION), &bytes)) {
        file = elf_file_open_memory(name, bytes.items, bytes.count, error);
    } else {
        reel_error_set(error, EINVAL, "%s is damaged", name);
        free(bytes.items);
    }
    free(name);
    return file;
}
