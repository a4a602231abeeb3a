#include "recorder/unwind/path.h"

#include <fcntl.h>
#include <unistd.h>

static char first_directory[REEL_MAX_PATH + 1];

void sr_path_init(void)
{
    if (sr_syscall(SYS_getcwd, (long)first_directory, sizeof first_directory, 0, 0, 0, 0) < 0)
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
        long size = sr_syscall(SYS_readlinkat, AT_FDCWD, (long)path->input, (long)path->text,
                               REEL_MAX_PATH, 0, 0);
        if (size > 0) {
            path->text[size] = '\0';
            return path->text[0] == '/';
        }
    }
    return false;
}

/* A line of the maps file, as far as it has been read: "START-END ... /PATH". */
struct maps_line {
    uint64_t bounds[2];
    unsigned field;
    size_t path_size;
};

/* True at the end of the line that names the file mapped at `address`. */
static bool take_character(struct maps_line *line, char character, uint64_t address, char *text)
{
    if (character == '\n') {
        bool found = line->path_size && line->bounds[0] <= address && address < line->bounds[1];
        text[line->path_size] = '\0';
        *line = (struct maps_line){0};
        return found;
    }
    if (line->field < 2) {
        if (character == '-' || character == ' ')
            line->field++;
        else
            line->bounds[line->field] =
                line->bounds[line->field] << 4 |
                (uint64_t)(character <= '9' ? character - '0' : character - 'a' + 10);
    } else if ((line->path_size || character == '/') && line->path_size < REEL_MAX_PATH) {
        text[line->path_size++] = character;
    }
    return false;
}

static bool ask_maps(uint64_t address, struct sr_path *path)
{
    long file = sr_syscall(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/maps",
                           O_RDONLY | O_CLOEXEC, 0, 0, 0);
    if (file < 0)
        return false;
    struct maps_line line = {0};
    bool found = false;
    long size;
    while (!found &&
           (size = sr_syscall(SYS_read, file, (long)path->input, sizeof path->input, 0, 0, 0)) > 0)
        for (long i = 0; i < size && !found; i++)
            found = take_character(&line, path->input[i], address, path->text);
    sr_syscall(SYS_close, file, 0, 0, 0, 0, 0);
    return found;
}

static void remove_deleted_mark(char *text)
{
    static const char mark[] = " (deleted)";
    size_t size = strlen(text), mark_size = sizeof mark - 1;
    if (size > mark_size && strcmp(text + size - mark_size, mark) == 0)
        text[size - mark_size] = '\0';
}

static void append(struct sr_path *path, const char *text)
{
    size_t used = strlen(path->text), size = strnlen(text, REEL_MAX_PATH - used);
    memcpy(path->text + used, text, size);
    path->text[used + size] = '\0';
}

static bool exists(const char *path)
{
    return sr_syscall(SYS_faccessat, AT_FDCWD, (long)path, F_OK, 0, 0, 0) == 0;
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
        sr_syscall(SYS_getcwd, (long)path->text, sizeof path->text, 0, 0, 0, 0) > 0) {
        append(path, "/");
        append(path, name);
    }
}

void sr_path_find(const struct sr_image *image, const char *name, struct sr_path *path)
{
    if (ask_map_files(image, path) || ask_maps(image->range.start, path))
        remove_deleted_mark(path->text);
    else
        resolve_name(name, path);
}
