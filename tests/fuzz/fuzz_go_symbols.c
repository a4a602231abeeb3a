/* Frames from Go's function table. The input stands for every section of a program. */
#include "common/binary/elf_file.h"
#include "tests/fuzz/fuzz.h"

#define INPUT_ADDRESS 0x1000

static struct cursor input;

#define elf_file_contents(file, name) ((void)(file), (void)(name), input)
#define elf_file_bytes_at(file, address) ((void)(file), cursor_from(input, (address)-INPUT_ADDRESS))
#define elf_file_section_address(file, name) INPUT_ADDRESS
#include "analyzer/symbols/go_symbols.c" /* NOLINT(bugprone-suspicious-include) */
#include "common/binary/go_binary.c"     /* NOLINT(bugprone-suspicious-include) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = cursor_over(data, size);
    struct interner strings = {0};
    struct go_symbols *symbols = go_symbols_create(NULL, &strings);
    for (uint64_t offset = 0; symbols && offset < 64; offset += 7) {
        source_frames frames = {0};
        bool is_covered = go_symbolize(symbols, NULL, symbols->table.text + offset, &frames);
        fuzz_check(is_covered == (frames.count > 0) && frames.count <= MAX_INLINE_DEPTH + 1);
        for (size_t i = 0; i < frames.count; i++)
            fuzz_check(*frames.items[i].function &&
                       !(frames.items[i].flags & FRAME_INLINED) == (i + 1 == frames.count));
        free(frames.items);
    }
    free(symbols);
    interner_deinit(&strings);
    return 0;
}
