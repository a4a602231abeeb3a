/* Opening ELF files that are damaged, foreign or no files at all. The sample is this program. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/binary/go_binary.h"

static char path[] = "/tmp/test_elf_file.XXXXXX";
static struct reel_error error;

static int copy_this_program(void **state)
{
    (void)state;
    memset(path + strlen(path) - 6, 'X', 6);
    int copy = mkstemp(path);
    struct elf_file *own = elf_file_open("/proc/self/exe", ELF_MAP, &error);
    bool copied = own && write(copy, own->image, own->size) == (ssize_t)own->size;
    elf_file_close(own);
    return close(copy) == 0 && copied ? 0 : -1;
}

static int remove_copy(void **state)
{
    (void)state;
    return unlink(path);
}

static struct elf_file *must_open(enum elf_access access)
{
    struct elf_file *file = elf_file_open(path, access, &error);
    assert_non_null(file);
    return file;
}

static void assert_refused(enum elf_access access, const char *cause)
{
    assert_null(elf_file_open(path, access, &error));
    assert_int_equal(error.code, ENOEXEC);
    assert_non_null(strstr(error.message, cause));
}

static void both_ways_give_one_identity(void **state)
{
    (void)state;
    struct elf_file *read = must_open(ELF_READ), *mapped = must_open(ELF_MAP);
    struct cursor note = elf_file_contents(mapped, ".note.gnu.build-id");
    assert_true(read->build_id.size > 0);
    assert_int_equal(read->build_id.size, cursor_left(&note) - 16);
    assert_memory_equal(read->build_id.bytes, note.at + 16, read->build_id.size);
    assert_true(build_id_equal(&read->build_id, &mapped->build_id));
    assert_true(elf_file_is_native(read) && !is_go_binary(read));
    assert_true(elf_file_names_library(read, DT_NEEDED, "libc.so*"));
    elf_file_close(read);
    elf_file_close(mapped);
}

static void a_pipe_is_refused_without_waiting(void **state)
{
    (void)state;
    assert_int_equal(unlink(path), 0);
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_refused(ELF_READ, "is not a regular file");
    assert_refused(ELF_MAP, "is not a regular file");
}

/* The kernel runs such a file, so a recorder must be able to read it. */
static void a_file_cut_short_is_read_but_not_mapped(void **state)
{
    (void)state;
    struct elf_file *file = must_open(ELF_READ);
    assert_int_equal(truncate(path, (off_t)file->header.e_shoff), 0);
    elf_file_close(file);
    assert_refused(ELF_MAP, "is cut short");
    file = must_open(ELF_READ);
    assert_non_null(elf_file_segment(file, PT_INTERP));
    elf_file_close(file);
}

static void a_file_truncated_while_it_is_read_has_no_contents(void **state)
{
    (void)state;
    struct elf_file *file = must_open(ELF_READ);
    assert_non_null(elf_file_section(file, ".text"));
    assert_int_equal(truncate(path, 0), 0);
    struct cursor code = elf_file_contents(file, ".text");
    assert_int_equal(cursor_left(&code), 0);
    elf_file_close(file);
    assert_refused(ELF_READ, "is not an ELF file");
}

static void a_big_endian_file_is_read_as_foreign(void **state)
{
    (void)state;
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2MSB, EV_CURRENT},
        .e_machine = __builtin_bswap16(EM_S390)};
    int descriptor = open(path, O_WRONLY | O_TRUNC);
    assert_int_equal(write(descriptor, &header, sizeof header), sizeof header);
    close(descriptor);
    assert_refused(ELF_MAP, "is for a big-endian processor");
    struct elf_file *file = must_open(ELF_READ);
    assert_false(elf_file_is_native(file));
    elf_file_close(file);
}

#define TEST_ON_A_COPY(test) cmocka_unit_test_setup_teardown(test, copy_this_program, remove_copy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_A_COPY(both_ways_give_one_identity),
        TEST_ON_A_COPY(a_pipe_is_refused_without_waiting),
        TEST_ON_A_COPY(a_file_cut_short_is_read_but_not_mapped),
        TEST_ON_A_COPY(a_file_truncated_while_it_is_read_has_no_contents),
        TEST_ON_A_COPY(a_big_endian_file_is_read_as_foreign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
