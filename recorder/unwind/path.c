#include "recorder/unwind/path.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/deleted_mark.h"
#include "recorder/common/system_call.h"
#include "recorder/unwind/maps.h"

static char first_directory[REEL_MAX_PATH + 1];

void sr_path_init(void)
{
    if (sr_call(SYS_getcwd, (long)first_directory, sizeof first_directory) < 0)
        first_directory[0] = '\0';
}

static char *append_hex(char *at, uint64_t number)
{
    for (int shift = (63 - __builtin_clzll(number | 1)) / 4 * 4; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[number >> shift & 15];
    return at;
}

/* This way takes no descriptor from the program, but needs a mapping's exact range. */
static bool ask_map_files(const struct sr_image *image, struct sr_path *path)
{
    static const char folder[] = "/proc/self/map_files/";
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uint64_t start = image->bias + segment->p_vaddr;
        memcpy(path->input, folder, sizeof folder);
        char *at = append_hex(path->input + sizeof folder - 1, start & ~page_mask);
        *at++ = '-';
        *append_hex(at, (start + segment->p_filesz + page_mask) & ~page_mask) = '\0';
        long size =
            sr_call(SYS_readlinkat, AT_FDCWD, (long)path->input, (long)path->text, REEL_MAX_PATH);
        if (size > 0) {
            path->text[size] = '\0';
            return path->text[0] == '/';
        }
    }
    return false;
}

static bool ask_maps(uint64_t address, struct sr_path *path)
{
    struct sr_maps maps;
    if (!sr_maps_open(&maps, path->input, sizeof path->input))
        return false;
    bool found = false;
    for (struct sr_range range; !found && sr_maps_next(&maps, &range, path->text, REEL_MAX_PATH);)
        found = path->text[0] && sr_range_has(range, address);
    sr_maps_close(&maps);
    return found;
}

static void append(struct sr_path *path, const char *text)
{
    size_t used = strlen(path->text), size = strnlen(text, REEL_MAX_PATH - used);
    memcpy(path->text + used, text, size);
    path->text[used + size] = '\0';
}

static bool exists(const char *path)
{
    return sr_call(SYS_faccessat, AT_FDCWD, (long)path, F_OK) == 0;
}

static void resolve_name(const char *name, struct sr_path *path)
{
    path->text[0] = '\0';
    if (name[0] == '/') {
        append(path, name);
        return;
    }
    if (name[0] == '.' && name[1] == '/')
        name += 2;
    append(path, first_directory);
    append(path, "/");
    append(path, name);
    if (!exists(path->text) && exists(name) &&
        sr_call(SYS_getcwd, (long)path->text, sizeof path->text) > 0) {
        append(path, "/");
        append(path, name);
    }
}

void sr_path_find(const struct sr_image *image, const char *name, struct sr_path *path)
{
    if (ask_map_files(image, path) || ask_maps(image->range.start, path))
        path->text[size_without_deleted_mark(path->text, strlen(path->text))] = '\0';
    else
        resolve_name(name, path);
}
