#include "recorder/launch/target.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MOST_INTERPRETERS 4

/* 0, or why the file cannot be run. */
static int obstacle_to_running(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : EACCES;
    return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

static int search_path(const char *command, char path[PATH_MAX])
{
    int cause = ENOENT;
    const char *list = getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin";
    do {
        int length = (int)strcspn(list, ":");
        if (snprintf(path, PATH_MAX, "%.*s/%s", length ?: 1, length ? list : ".", command) <
            PATH_MAX) {
            int obstacle = obstacle_to_running(path);
            if (!obstacle)
                return 0;
            if (obstacle == EACCES && access(path, F_OK) == 0)
                cause = EACCES;
        }
        list += length;
    } while (*list++);
    return cause;
}

static bool gains_privileges(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) &&
            status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool has_interpreter(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return false;
}

/* Returns whether the file has a library's name, as the loader has when it is run by itself. */
static bool read_dynamic_section(Elf *elf, Elf_Scn *section, size_t names, struct target *target)
{
    bool has_soname = false;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        const char *needed =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, names, entry.d_un.d_val) : NULL;
        target->uses_address_sanitizer |= needed && strstr(needed, "asan");
        has_soname |= entry.d_tag == DT_SONAME;
    }
    return has_soname;
}

static enum target_kind classify(Elf *elf, struct target *target)
{
    GElf_Ehdr header;
    size_t section_names;
    if (!gelf_getehdr(elf, &header) || elf_getshdrstrndx(elf, &section_names) != 0)
        return TARGET_DYNAMIC;
    if (header.e_machine != EM_X86_64 || gelf_getclass(elf) != ELFCLASS64)
        return TARGET_FOREIGN;
    bool is_dynamic = has_interpreter(elf);
    GElf_Shdr section_header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &section_header))
            continue;
        const char *name = elf_strptr(elf, section_names, section_header.sh_name) ?: "";
        if (strcmp(name, ".go.buildinfo") == 0 || strcmp(name, ".gopclntab") == 0)
            return TARGET_GO;
        if (section_header.sh_type == SHT_DYNAMIC)
            is_dynamic |= read_dynamic_section(elf, section, section_header.sh_link, target);
    }
    return is_dynamic ? TARGET_DYNAMIC : TARGET_STATIC;
}

static bool read_interpreter(int file, char image[PATH_MAX])
{
    char line[256] = "";
    if (pread(file, line, sizeof line - 1, 0) < 3 || strncmp(line, "#!", 2) != 0)
        return false;
    char *name = line + 2 + strspn(line + 2, " \t");
    snprintf(image, PATH_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
    return true;
}

static void inspect(struct target *target)
{
    for (int level = 0; level <= MOST_INTERPRETERS; level++) {
        int file = open(target->image, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        bool is_script = file >= 0 && read_interpreter(file, target->image);
        if (!is_script && gains_privileges(target->image)) {
            target->kind = TARGET_PRIVILEGED;
        } else if (!is_script && file >= 0 && elf_version(EV_CURRENT) != EV_NONE) {
            Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
            target->kind = classify(elf, target);
            elf_end(elf);
        }
        if (file >= 0)
            close(file);
        if (!is_script)
            return;
    }
}

bool target_find(const char *command, struct target *target, struct reel_error *error)
{
    *target = (struct target){.kind = TARGET_DYNAMIC};
    bool is_path = strchr(command, '/');
    int cause = is_path ? obstacle_to_running(command) : search_path(command, target->path);
    if (cause)
        return reel_fail(error, cause, "cannot run %s: %s", command,
                         cause == ENOENT && !is_path ? "command not found" : strerror(cause));
    if (is_path)
        snprintf(target->path, sizeof target->path, "%s", command);
    memcpy(target->image, target->path, sizeof target->image);
    inspect(target);
    return true;
}

bool target_find_library(char path[PATH_MAX], struct reel_error *error)
{
    char program[PATH_MAX], beside[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return reel_fail_errno(error, "cannot find libstackreel: /proc/self/exe");
    *strrchr(program, '/') = '\0';
    snprintf(beside, sizeof beside, "%s/%s", program, STACKREEL_LIBRARY_FROM_PROGRAM);
    if (!realpath(beside, path))
        return reel_fail_errno(error, "cannot find the library to preload: %s", beside);
    if (!strpbrk(path, " :$"))
        return true;
    /* LD_PRELOAD has no quoting. The descriptor stays open for as long as we run. */
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return reel_fail_errno(error, "cannot read %s", path);
    snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), file);
    return true;
}
