#include "recorder/sources/perf/space.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SHELF_SIZE = 256, /* beyond this, files that nothing maps are closed */
    PATH_SIZE = REEL_MAX_PATH + 1,
};

void shelf_deinit(struct shelf *shelf)
{
    for (size_t i = 0; i < shelf->files.count; i++)
        mapped_file_close(shelf->files.items[i]);
    free(shelf->files.items);
    mapped_file_close(shelf->vdso);
}

static void close_unused(struct shelf *shelf)
{
    size_t kept = 0;
    for (size_t i = 0; i < shelf->files.count; i++) {
        if (shelf->files.items[i]->users)
            shelf->files.items[kept++] = shelf->files.items[i];
        else
            mapped_file_close(shelf->files.items[i]);
    }
    shelf->files.count = kept;
}

static uint64_t mtime_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           mtime_ns(a) == mtime_ns(b);
}

static bool leads_to(const char *path, const struct mapped_file *file)
{
    struct stat status;
    return stat(path, &status) == 0 && is_same_file(&status, &file->elf->status);
}

/* Overlay and btrfs file systems give a mapping another device than its file, and an overlay may
 * put the layer in the high bits of an inode number. */
static struct mapped_file *shelf_open(struct shelf *shelf, const char *path, uint64_t inode)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint32_t)status.st_ino != (uint32_t)inode)
        return NULL;
    for (size_t i = 0; i < shelf->files.count; i++)
        if (is_same_file(&shelf->files.items[i]->elf->status, &status))
            return shelf->files.items[i];

    if (shelf->files.count >= SHELF_SIZE)
        close_unused(shelf);
    struct mapped_file *file = mapped_file_open(path);
    if (!file || reel_array_push(&shelf->files, file))
        return file;
    mapped_file_close(file);
    return NULL;
}

/* The ways to a mapped file: as it is named here, through the target's root, and two that also
 * reach a deleted file. */
struct ways {
    char named[PATH_SIZE], rooted[PATH_SIZE + 32], program[32], mapped[80];
};

static void list_ways(pid_t tid, const struct proc_mapping *mapping, struct ways *ways)
{
    static const char mark[] = " (deleted)";
    size_t size = strnlen(mapping->path, REEL_MAX_PATH), mark_size = sizeof mark - 1;
    if (size > mark_size && strcmp(mapping->path + size - mark_size, mark) == 0)
        size -= mark_size;
    snprintf(ways->named, sizeof ways->named, "%.*s", (int)size, mapping->path);
    snprintf(ways->rooted, sizeof ways->rooted, "/proc/%d/root%s", tid, ways->named);
    snprintf(ways->program, sizeof ways->program, "/proc/%d/exe", tid);
    snprintf(ways->mapped, sizeof ways->mapped, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
             mapping->start, mapping->end);
}

static struct mapped_file *open_any_way(struct shelf *shelf, const struct ways *ways,
                                        uint64_t inode)
{
    const char *paths[] = {ways->rooted, ways->named, ways->program, ways->mapped};
    struct mapped_file *file = NULL;
    for (size_t i = 0; i < REEL_COUNT_OF(paths) && !file; i++)
        file = shelf_open(shelf, paths[i], inode);
    return file;
}

/* The path for the log: one that will lead the analyzer to this file for as long as possible. */
static const char *lasting_path(pid_t tid, struct ways *ways, const struct mapped_file *file)
{
    if (leads_to(ways->named, file))
        return ways->named;
    if (!leads_to(ways->rooted, file) || strlen(ways->rooted) > REEL_MAX_PATH)
        return ways->named;
    char link[32], outside[2 * PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%d/root", tid);
    ssize_t size = readlink(link, outside, REEL_MAX_PATH);
    if (size > 1) { /* a chroot */
        snprintf(outside + size, PATH_SIZE, "%s", ways->named);
        if (strlen(outside) <= REEL_MAX_PATH && leads_to(outside, file))
            memcpy(ways->rooted, outside, strlen(outside) + 1);
    }
    return ways->rooted;
}

static void describe(const struct mapped_file *file, struct reel_module *module)
{
    module->start = module->bias + file->start;
    module->end = module->bias + file->elf->end;
    module->build_id_size = file->elf->build_id.size;
    memcpy(module->build_id, file->elf->build_id.bytes, module->build_id_size);
    if (!module->build_id_size && !file->elf->image) {
        module->file_size = (uint64_t)file->elf->status.st_size;
        module->file_mtime_ns = mtime_ns(&file->elf->status);
    }
}

static bool is_file(const char *path)
{
    static const char *const anonymous[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < REEL_COUNT_OF(anonymous); i++)
        if (strncmp(path, anonymous[i], strlen(anonymous[i])) == 0)
            return false;
    return path[0] == '/';
}

static bool identify(struct space *space, struct shelf *shelf, pid_t tid,
                     const struct proc_mapping *mapping, struct region *region)
{
    struct reel_module module = {.path = mapping->path};
    struct ways ways;
    struct mapped_file *file;
    if (strcmp(mapping->path, "[vdso]") == 0) {
        file = shelf->vdso ? shelf->vdso : (shelf->vdso = mapped_file_open_vdso());
        module.flags = REEL_MODULE_VDSO;
    } else if (is_file(mapping->path)) {
        list_ways(tid, mapping, &ways);
        file = open_any_way(shelf, &ways, mapping->inode);
        module.path = file ? lasting_path(tid, &ways, file) : ways.named;
        if (space->expects_program || (file && !space->program && leads_to(ways.program, file)))
            space->program = file;
        space->expects_program = false;
        module.flags = file && file == space->program ? REEL_MODULE_MAIN : 0;
    } else {
        return true;
    }

    if (file &&
        elf_file_bias(file->elf, mapping->start, mapping->end, mapping->offset, &module.bias)) {
        describe(file, &module);
        region->file = file;
    } else if (strncmp(mapping->path, "/memfd:", 7) == 0) {
        return true; /* generated code */
    } else {
        /* A size that no ELF file has keeps the analyzer from trusting what is at this path. */
        module.start = mapping->start;
        module.end = mapping->end;
        module.bias = mapping->start - mapping->offset;
        module.file_size = 1;
    }
    region->module = reel_catalog_module(journal_catalog(shelf->journal), &module);
    return region->module != NULL;
}

/* The index of the first region that ends after `address`. */
static size_t first_ending_after(const struct space *space, uint64_t address)
{
    size_t low = 0, high = space->regions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->regions.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct region *space_find(const struct space *space, uint64_t address)
{
    size_t index = first_ending_after(space, address);
    return index < space->regions.count && space->regions.items[index].start <= address
               ? &space->regions.items[index]
               : NULL;
}

static void hold(const struct region *regions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (regions[i].file)
            regions[i].file->users++;
}

static void release(const struct region *regions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (regions[i].file)
            regions[i].file->users--;
}

/* The kernel reports no unmapping, so a region lasts until another takes its place. */
bool space_map(struct space *space, struct shelf *shelf, pid_t tid,
               const struct proc_mapping *mapping)
{
    struct region region = {.start = mapping->start, .end = mapping->end};
    if (!reel_array_reserve(&space->regions, space->regions.count + 2) ||
        !identify(space, shelf, tid, mapping, &region))
        return false;
    struct region *regions = space->regions.items, pieces[3];
    size_t first = first_ending_after(space, region.start), after = first, count = 0;
    while (after < space->regions.count && regions[after].start < region.end)
        after++;
    if (first < after && regions[first].start < region.start) {
        pieces[count] = regions[first];
        pieces[count++].end = region.start;
    }
    pieces[count++] = region;
    if (first < after && regions[after - 1].end > region.end) {
        pieces[count] = regions[after - 1];
        pieces[count++].start = region.end;
    }

    hold(pieces, count);
    release(regions + first, after - first);
    memmove(regions + first + count, regions + after,
            (space->regions.count - after) * sizeof *regions);
    memcpy(regions + first, pieces, count * sizeof *regions);
    space->regions.count = space->regions.count + count - (after - first);
    return true;
}

bool space_copy(struct space *space, const struct space *original)
{
    size_t count = original->regions.count;
    if (count == 0)
        return true;
    if (!reel_array_reserve(&space->regions, count))
        return false;
    memcpy(space->regions.items, original->regions.items, count * sizeof *space->regions.items);
    space->regions.count = count;
    space->program = original->program;
    hold(space->regions.items, count);
    return true;
}

/* The old code stays known for a while: samples in the rest of the system call still point to it.
 */
void space_exec(struct space *space)
{
    size_t kept = 0;
    for (size_t i = 0; i < space->regions.count; i++) {
        struct region region = space->regions.items[i];
        if (region.is_former) {
            release(&region, 1);
        } else {
            region.is_former = true;
            space->regions.items[kept++] = region;
        }
    }
    space->regions.count = kept;
    space->program = NULL;
    space->expects_program = true;
}

void space_deinit(struct space *space)
{
    release(space->regions.items, space->regions.count);
    free(space->regions.items);
    *space = (struct space){0};
}
