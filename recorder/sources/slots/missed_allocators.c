#include "recorder/sources/slots/missed_allocators.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/arch/arch.h"
#include "recorder/common/messages.h"

enum {
    MOST_MISSED = 8,
    MOST_ENTRY_JUMPS = 256,
};

static const char *const families[ALLOCATOR_FAMILY_COUNT] = {[ALLOCATOR_JEMALLOC] = "jemalloc",
                                                             [ALLOCATOR_TCMALLOC] = "tcmalloc",
                                                             [ALLOCATOR_MIMALLOC] = "mimalloc"};

static const struct {
    const char *loss, *cause;
} obstacles[ALLOCATOR_OBSTACLE_COUNT] = {
    [ALLOCATOR_STRIPPED] = {"allocator_stripped",
                            "the file has no symbols for it, and no debug file was found by its "
                            "build id or debug link"},
    [ALLOCATOR_INLINED] = {"allocator_not_patched",
                           "the compiler has inlined it or changed its arguments; build it without "
                           "LTO"},
    [ALLOCATOR_UNSEEN] = {"allocator_already_running", "it was loaded unseen, and found too late"},
    [ALLOCATOR_RUNNING] = {"allocator_already_running",
                           "it was running already, and there is no safe place for a jump in "},
    [ALLOCATOR_REMAPPED] = {"allocator_already_running",
                            "its file has been replaced, or its code remapped"},
    [ALLOCATOR_PROTECTED] = {"allocator_not_patched", "the process may not change its code"},
    [ALLOCATOR_UNMOVABLE] = {"allocator_not_patched",
                             "a jump cannot safely replace the first bytes of "},
};

static void keep(struct allocator_warnings *warnings, size_t most, struct journal *journal,
                 char *text)
{
    bool is_wanted = warnings->texts.count < most;
    for (size_t i = 0; i < warnings->texts.count; i++)
        is_wanted &= strcmp(warnings->texts.items[i], text) != 0;
    if (!is_wanted || !journal_check_memory(journal, reel_array_push(&warnings->texts, text)))
        free(text);
}

void missed_allocators_take(struct missed_allocators *missed, struct journal *journal,
                            struct cursor *fields)
{
    char function[REEL_MAX_NAME + 1], path[REEL_MAX_PATH + 1], *warning;
    uint64_t family = cursor_bounded(fields, ALLOCATOR_FAMILY_COUNT - 1);
    uint64_t obstacle = cursor_bounded(fields, ALLOCATOR_OBSTACLE_COUNT - 1);
    bool has_own_hooks = cursor_bounded(fields, 1);
    cursor_text(fields, function, sizeof function);
    cursor_text(fields, path, sizeof path);
    if (fields->failed)
        return;
    journal_loss(journal, obstacles[obstacle].loss, !has_own_hooks);
    const char *outcome = !has_own_hooks ? "were not recorded"
                          : family == ALLOCATOR_JEMALLOC
                              ? "were recorded by its own hooks, and took about 10 times as long"
                              : "were recorded by its own hooks, and took about 3 times as long";
    if (journal_check_memory(journal,
                             asprintf(&warning, "calls of the %s in %s %s: %s%s", families[family],
                                      path, outcome, obstacles[obstacle].cause, function) >= 0))
        keep(&missed->missed, MOST_MISSED, journal, warning);
}

void missed_allocators_take_entry_jump(struct missed_allocators *missed, struct journal *journal,
                                       struct cursor *fields)
{
    char function[REEL_MAX_NAME + 1], path[REEL_MAX_PATH + 1], *warning;
    cursor_text(fields, function, sizeof function);
    cursor_text(fields, path, sizeof path);
    const char *harm =
        SR_JUMP_IS_ONE_WORD ? "that takes the patch away" : "removing one can crash it";
    if (!fields->failed &&
        journal_check_memory(journal,
                             asprintf(&warning,
                                      "%s in %s is patched at its first byte until the process "
                                      "ends; set no uprobe there, as %s",
                                      function, path, harm) >= 0))
        keep(&missed->entry_jumps, MOST_ENTRY_JUMPS, journal, warning);
}

void allocator_warnings_tell(struct allocator_warnings *warnings,
                             void (*warn)(const char *format, ...))
{
    while (warnings->told < warnings->texts.count)
        warn("%s", warnings->texts.items[warnings->told++]);
}

static void free_warnings(struct allocator_warnings *warnings)
{
    while (warnings->texts.count)
        free(warnings->texts.items[--warnings->texts.count]);
    free(warnings->texts.items);
}

void missed_allocators_deinit(struct missed_allocators *missed)
{
    free_warnings(&missed->missed);
    free_warnings(&missed->entry_jumps);
}
