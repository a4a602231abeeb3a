#include "recorder/inject/program.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/arch/arch.h"
#include "recorder/host/hooks.h"
#include "recorder/launch/target.h"

#define LOADER_LOCK_COUNT 3
#define ONLY_OUTSIDE "; -e cpu,wall needs no loading"

static bool refuse_rights(struct reel_error *error)
{
    char scope[16];
    bool is_yama = proc_text(getpid(), "../sys/kernel/yama/ptrace_scope", scope, sizeof scope) &&
                   *scope != '0';
    return reel_fail(error, EPERM, "there is no right to trace it%s%s%s; that takes root%s",
                     is_yama ? " (kernel.yama.ptrace_scope is " : "", is_yama ? scope : "",
                     is_yama ? ")" : "",
                     is_yama ? " or CAP_SYS_PTRACE"
                             : " or CAP_SYS_PTRACE, unless it is your own and is dumpable");
}

static bool open_memory(struct program *program, pid_t tid, struct reel_error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    if (program->memory > 0)
        close(program->memory);
    if ((program->memory = open(path, O_RDWR | O_CLOEXEC)) >= 0)
        return true;
    if (errno == EACCES || errno == EPERM)
        return refuse_rights(error);
    return reel_fail(error, EAGAIN, "it has no memory of its own");
}

static bool check_executable(pid_t tid, struct reel_error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    struct target target;
    if (!target_find(path, &target, &(struct reel_error){0}))
        return true;
    switch (target.kind) {
    case TARGET_STATIC:
        return reel_fail(error, ENOEXEC, "it is statically linked" ONLY_OUTSIDE);
    case TARGET_GO:
        return reel_fail(error, ENOEXEC, "it is a Go program" ONLY_OUTSIDE);
    case TARGET_FOREIGN:
        return reel_fail(error, ENOEXEC, "it is no %s program", SR_PROCESSOR_NAME);
    default:
        return true;
    }
}

static GElf_Sym symbol_of(const struct region *region, const char *name)
{
    struct elf_symbols symbols = elf_file_symbols(region->file->elf, ".dynsym");
    return elf_symbols_find(&symbols, name);
}

static bool is_named(const struct region *region, const char *pattern)
{
    return elf_file_names_library(region->file->elf, DT_SONAME, pattern);
}

/* False when memory runs out. */
static bool note_allocator(struct program *program, const struct region *region, bool is_executable)
{
    bool has_malloc = symbol_of(region, "malloc").st_value;
    if (has_malloc && !is_executable)
        return reel_array_push(&program->allocators, region->module);
    if (!has_malloc && !has_linked_allocator(region->file->elf))
        return true;
    allocator_entries_add(&program->allocator_entries, region);
    program->has_allocator_in_executable |= is_executable;
    return is_executable || reel_array_push(&program->with_linked_allocators, region->module);
}

/* Later libraries lie lower, so the last of two C libraries is the program's own. */
static bool sort_regions(struct program *program, const struct mapped_file *executable,
                         const char **unread, struct reel_error *error)
{
    program->libc = program->loader = program->recorder = NULL;
    program->allocators.count = program->with_linked_allocators.count = 0;
    program->allocator_entries.count = 0;
    program->has_allocator_in_executable = false;
    for (size_t i = 0; i < program->space.regions.count; i++) {
        const struct region *region = &program->space.regions.items[i];
        if (!region->file && region->module && strstr(region->module->path, "/libc.so.6"))
            *unread = region->module->path;
        if (!region->file)
            continue;
        if (region->file->is_recorder)
            program->recorder = region;
        else if (is_named(region, "libc.so.6"))
            program->libc = region;
        else if (is_named(region, "ld-linux*"))
            program->loader = region;
        else if (!note_allocator(program, region, region->file == executable))
            return reel_fail(error, ENOMEM, "out of memory");
    }
    return true;
}

static bool find_functions(struct program *program, struct reel_error *error)
{
    static const char *const names[LIBC_FUNCTION_COUNT] = {
        [LIBC_SYSCALL] = "syscall",
        [LIBC_ERRNO_LOCATION] = "__errno_location",
        [LIBC_TRYLOCK] = "pthread_mutex_trylock",
        [LIBC_UNLOCK] = "pthread_mutex_unlock",
        [LIBC_DLOPEN] = "dlopen",
        [LIBC_DLSYM] = "dlsym",
        [LIBC_DLERROR] = "dlerror",
    };
    const struct region *libc = program->libc;
    bool is_recent = symbol_of(libc, "_dl_find_object").st_value;
    for (int i = 0; i < LIBC_FUNCTION_COUNT; i++) {
        uint64_t address = symbol_of(libc, names[i]).st_value;
        if (!address || !is_recent)
            return reel_fail(error, ENOEXEC, "its glibc is older than 2.35" ONLY_OUTSIDE);
        program->functions[i] = libc->module->bias + address;
    }
    GElf_Sym pending = symbol_of(libc, "__libc_dlerror_result"), number = symbol_of(libc, "errno");
    program->dlerror_offset =
        pending.st_size && number.st_size ? (int64_t)(pending.st_value - number.st_value) : 0;
    return true;
}

static bool are_recursive(const pthread_mutex_t *locks)
{
    for (int i = 0; i < LOADER_LOCK_COUNT; i++)
        if (locks[i].__data.__kind != PTHREAD_MUTEX_RECURSIVE || locks[i].__data.__list.__next)
            return false;
    return true;
}

/* The layout of the loader's state is private, but only here does it have three locks in a row. */
static uint64_t find_loader_locks(const struct program *program)
{
    GElf_Sym symbol = symbol_of(program->loader, "_rtld_global");
    uint64_t address = program->loader->module->bias + symbol.st_value, words[2048];
    ssize_t size = pread(program->memory, words, MIN(symbol.st_size, sizeof words), (off_t)address);
    pthread_mutex_t locks[LOADER_LOCK_COUNT];
    for (ssize_t at = 0; at + (ssize_t)sizeof locks <= size; at += (ssize_t)sizeof *words) {
        memcpy(locks, (char *)words + at, sizeof locks);
        if (are_recursive(locks))
            return address + (uint64_t)at;
    }
    return 0;
}

bool program_holds_loader_lock(const struct program *program)
{
    pthread_mutex_t locks[LOADER_LOCK_COUNT] = {0};
    if (program->loader_locks &&
        pread(program->memory, locks, sizeof locks, (off_t)program->loader_locks) != sizeof locks)
        return true;
    for (int i = 0; i < LOADER_LOCK_COUNT; i++)
        if (locks[i].__data.__lock)
            return true;
    return false;
}

/* The rest of a segment's last page is mapped with it, but is no part of the program. */
static uint64_t spare_code_in(const struct region *region)
{
    uint64_t page_size = (uint64_t)getpagesize(), bias = region->module->bias;
    uint64_t start = (region->end - (uint64_t)(sr_detour_end - sr_detour_start)) & -(uint64_t)16;
    const GElf_Phdr *segment =
        elf_file_segment_at(region->file->elf, region->end - page_size - bias);
    return segment && (segment->p_flags & PF_X) &&
                   bias + segment->p_vaddr + segment->p_memsz <= start
               ? start
               : 0;
}

/* Only the files that are never unloaded will do. */
static bool find_spare_code(struct program *program, const struct mapped_file *executable,
                            struct reel_error *error)
{
    program->spare_code = spare_code_in(program->loader) ?: spare_code_in(program->libc);
    for (size_t i = 0; !program->spare_code && i < program->space.regions.count; i++) {
        const struct region *region = &program->space.regions.items[i];
        if (region->file && (region->file == executable || region->file == program->files.vdso))
            program->spare_code = spare_code_in(region);
    }
    return program->spare_code || reel_fail(error, ENOSPC, "its code has no padding to run in");
}

static void count_file_users(void *program)
{
    open_files_count_users(&((struct program *)program)->space);
}

bool program_read(struct program *program, pid_t tid, const struct elf_file *library,
                  struct reel_error *error)
{
    if (!open_memory(program, tid, error) || !check_executable(tid, error))
        return false;
    program->files.count_users = count_file_users;
    program->files.context = program;
    space_deinit(&program->space);
    struct executable executable = {0};
    const char *unread = NULL;
    if (!mappings_add_all(&program->files, &program->space, &executable, tid) ||
        !sort_regions(program, executable.file, &unread, error))
        return reel_fail(error, EAGAIN, "its mappings cannot be read");
    if (!program->libc && unread)
        return reel_fail(error, ENOENT, "its %s was replaced, and only root can read the old one",
                         unread);
    if (!program->loader)
        return reel_fail(error, ENOEXEC, "its C library is not glibc" ONLY_OUTSIDE);
    if (!program->libc)
        return reel_fail(error, EAGAIN, "it has not loaded glibc");
    if (program->recorder &&
        !elf_file_has_build_id(program->recorder->file->elf, &library->build_id))
        return reel_fail(error, ENOEXEC,
                         "it has another build of libstackreel, %s; use the stackreel that came "
                         "with that, or restart it",
                         program->recorder->module->path);
    /* Not while a thread is stopped. */
    mapped_file_load_tables(program->libc->file);
    if (executable.file)
        mapped_file_load_tables(executable.file);
    program->loader_locks = find_loader_locks(program);
    return find_functions(program, error) && find_spare_code(program, executable.file, error);
}

bool program_shares_file(pid_t tid, int descriptor)
{
    struct stat status;
    proc_map map = {0};
    bool is_shared = false;
    if (fstat(descriptor, &status) == 0 && proc_map_read(tid, &map))
        for (size_t i = 0; i < map.count; i++)
            is_shared |=
                map.items[i].inode == status.st_ino && strstr(map.items[i].path, "/memfd:");
    proc_map_deinit(&map);
    return is_shared;
}

/* Every release's looks up this name, and the first's lacks the note. Both outlive `strip`. */
static bool has_old_static_library(const struct mapped_file *file)
{
    static const char name[] = "stackreel_event_pcs";
    if (file->is_recorder || elf_file_section(file->elf, ".note." SR_HAND_OVER_NOTE))
        return false;
    struct cursor constants = elf_file_contents(file->elf, ".rodata");
    return constants.at && memmem(constants.at, cursor_left(&constants), name, sizeof name);
}

bool program_has_old_static_library(const struct program *program)
{
    for (size_t i = 0; i < program->space.regions.count; i++) {
        const struct mapped_file *file = program->space.regions.items[i].file;
        if (file && has_old_static_library(file))
            return true;
    }
    return false;
}
