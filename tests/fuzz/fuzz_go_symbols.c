/* The analyzer's reader of Go's function table. The input stands for every section of a program. */
#include "analyzer/symbols/elf_file.h"
#include "tests/fuzz/fuzz.h"

#define INPUT_ADDRESS 0x1000

static struct cursor input;

static struct cursor input_at(uint64_t address)
{
    struct cursor bytes = input;
    cursor_take(&bytes, address - INPUT_ADDRESS);
    return bytes;
}

#define elf_file_contents(file, name) ((void)(file), input)
#define elf_file_bytes_at(file, address) input_at(address)
#define gelf_getshdr(section, header) ((header)->sh_addr = INPUT_ADDRESS)
#include "analyzer/symbols/go_table.c" /* NOLINT(bugprone-suspicious-include) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = cursor_over(data, size);
    struct interner strings = {0};
    struct go_table *table = go_table_create(NULL, &strings);
    for (uint64_t offset = 0; table && offset < 64; offset += 7) {
        source_frames frames = {0};
        bool is_covered = go_table_symbolize(table, NULL, table->text + offset, &frames);
        fuzz_check(is_covered == (frames.count > 0) && frames.count <= MAX_INLINE_DEPTH + 1);
        for (size_t i = 0; i < frames.count; i++)
            fuzz_check(*frames.items[i].function &&
                       !(frames.items[i].flags & FRAME_INLINED) == (i + 1 == frames.count));
        free(frames.items);
    }
    free(table);
    interner_deinit(&strings);
    return 0;
}
