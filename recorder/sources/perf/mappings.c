#include "recorder/sources/perf/mappings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_OPEN_FILES = 256, /* beyond this, files that nothing maps are closed */
    PATH_SIZE = REEL_MAX_PATH + 1,
};

void open_files_deinit(struct open_files *open_files)
{
    for (size_t i = 0; i < open_files->files.count; i++)
        mapped_file_close(open_files->files.items[i]);
    free(open_files->files.items);
    mapped_file_close(open_files->vdso);
}

static void close_unused(struct open_files *open_files)
{
    for (size_t i = 0; i < open_files->files.count; i++)
        open_files->files.items[i]->users = 0;
    FOR_EACH_PROCESS (process, open_files->processes)
        for (size_t i = 0; i < process->space.regions.count; i++)
            if (process->space.regions.items[i].file)
                process->space.regions.items[i].file->users++;
    size_t kept = 0;
    for (size_t i = 0; i < open_files->files.count; i++) {
        if (open_files->files.items[i]->users)
            open_files->files.items[kept++] = open_files->files.items[i];
        else
            mapped_file_close(open_files->files.items[i]);
    }
    open_files->files.count = kept;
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
static struct mapped_file *open_file(struct open_files *open_files, const char *path,
                                     uint64_t inode)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint32_t)status.st_ino != (uint32_t)inode)
        return NULL;
    for (size_t i = 0; i < open_files->files.count; i++)
        if (is_same_file(&open_files->files.items[i]->elf->status, &status))
            return open_files->files.items[i];

    if (open_files->files.count >= MOST_OPEN_FILES)
        close_unused(open_files);
    struct mapped_file *file = mapped_file_open(path);
    if (!file || reel_array_push(&open_files->files, file))
        return file;
    mapped_file_close(file);
    return NULL;
}

/* The paths to a mapped file: as it is named here, through the target's root, and two that also
 * reach a deleted file. */
struct paths {
    char named[PATH_SIZE], rooted[PATH_SIZE + 32], program[32], mapped[80];
};

static void list_paths(pid_t tid, const struct proc_mapping *mapping, struct paths *paths)
{
    static const char mark[] = " (deleted)";
    size_t size = strnlen(mapping->path, REEL_MAX_PATH), mark_size = sizeof mark - 1;
    if (size > mark_size && strcmp(mapping->path + size - mark_size, mark) == 0)
        size -= mark_size;
    snprintf(paths->named, sizeof paths->named, "%.*s", (int)size, mapping->path);
    snprintf(paths->rooted, sizeof paths->rooted, "/proc/%d/root%s", tid, paths->named);
    snprintf(paths->program, sizeof paths->program, "/proc/%d/exe", tid);
    snprintf(paths->mapped, sizeof paths->mapped, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
             mapping->start, mapping->end);
}

static struct mapped_file *open_by_any_path(struct open_files *open_files,
                                            const struct paths *paths, uint64_t inode)
{
    const char *in_order[] = {paths->rooted, paths->named, paths->program, paths->mapped};
    struct mapped_file *file = NULL;
    for (size_t i = 0; i < REEL_COUNT_OF(in_order) && !file; i++)
        file = open_file(open_files, in_order[i], inode);
    return file;
}

/* The path for the log: one that will lead the analyzer to this file for as long as possible. */
static const char *lasting_path(pid_t tid, struct paths *paths, const struct mapped_file *file)
{
    if (leads_to(paths->named, file))
        return paths->named;
    if (!leads_to(paths->rooted, file) || strlen(paths->rooted) > REEL_MAX_PATH)
        return paths->named;
    char link[32], outside[2 * PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%d/root", tid);
    ssize_t size = readlink(link, outside, REEL_MAX_PATH);
    if (size > 1) { /* a chroot */
        snprintf(outside + size, PATH_SIZE, "%s", paths->named);
        if (strlen(outside) <= REEL_MAX_PATH && leads_to(outside, file))
            memcpy(paths->rooted, outside, strlen(outside) + 1);
    }
    return paths->rooted;
}

static void describe(const struct mapped_file *file, struct reel_module *module)
{
    module->start = module->bias + file->start;
    module->end = module->bias + file->elf->end;
    module->build_id = file->elf->build_id;
    if (!module->build_id.size && !file->elf->image) {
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

static void identify(struct open_files *open_files, struct executable *executable, pid_t tid,
                     const struct proc_mapping *mapping, struct region *region)
{
    struct reel_module module = {.path = mapping->path};
    struct paths paths;
    struct mapped_file *file;
    if (strcmp(mapping->path, "[vdso]") == 0) {
        file = open_files->vdso ? open_files->vdso : (open_files->vdso = mapped_file_open_vdso());
        module.flags = REEL_MODULE_VDSO;
    } else if (is_file(mapping->path)) {
        list_paths(tid, mapping, &paths);
        file = open_by_any_path(open_files, &paths, mapping->inode);
        module.path = file ? lasting_path(tid, &paths, file) : paths.named;
        if (executable->is_next || (file && !executable->file && leads_to(paths.program, file)))
            executable->file = file;
        executable->is_next = false;
        module.flags = file && file == executable->file ? REEL_MODULE_MAIN : 0;
        if (file && file->is_recorder)
            module.flags |= REEL_MODULE_RECORDER;
    } else {
        return;
    }

    if (file &&
        elf_file_bias(file->elf, mapping->start, mapping->end, mapping->offset, &module.bias)) {
        describe(file, &module);
        region->file = file;
    } else if (strncmp(mapping->path, "/memfd:", 7) == 0) {
        return; /* generated code */
    } else {
        /* A size that no ELF file has keeps the analyzer from trusting what is at this path. */
        module.start = mapping->start;
        module.end = mapping->end;
        module.bias = mapping->start - mapping->offset;
        module.file_size = 1;
    }
    region->module = journal_define_module(open_files->processes->journal, &module);
}

void mappings_add(struct open_files *open_files, struct address_space *space,
                  struct executable *executable, pid_t tid, const struct proc_mapping *mapping)
{
    struct region region = {.start = mapping->start, .end = mapping->end};
    identify(open_files, executable, tid, mapping, &region);
    if (!region.module)
        region.file = NULL; /* for want of memory; an unwinder needs both */
    journal_check_memory(open_files->processes->journal, space_add(space, region));
    reel_release(region.module);
}
