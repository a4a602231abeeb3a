/* From the name that a linker sees to the name that the source shows. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_NAMES_H
#define STACKREEL_ANALYZER_SYMBOLS_NAMES_H

#include <stdbool.h>
#include <stddef.h>

enum language {
    LANGUAGE_C, /* and assembly, and whatever is not known to be one of the others */
    LANGUAGE_CXX,
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_GCCGO,
};

/* As rules spell it. */
const char *language_name(enum language language);

/* The length of a symbol without its version and its clone suffixes, such as ".isra.0.cold". */
size_t symbol_stem_size(const char *symbol, enum language language);
bool symbols_have_same_stem(const char *a, const char *b);

/* Whether mangled names differ only as the forms of one constructor or destructor do. */
bool symbols_are_variants(const char *a, const char *b);

/* Whether the symbol is a piece that the compiler moved out of a function, which then calls it. */
bool symbol_is_part(const char *symbol);

/* Whether it is the body of a parallel region or task, which the compiler outlined. */
bool symbol_is_region(const char *symbol);

/* Whether it is a linker's way to a function that is out of a branch's reach. */
bool symbol_is_veneer(const char *symbol);

/* Whether it is a linker's stub for one instruction; see erratum_stub_origin. */
bool symbol_is_erratum_stub(const char *symbol);

/* Whether it is a few instructions that a compiler calls in place of repeating them. */
bool symbol_is_fragment(const char *symbol);

bool symbol_is_thunk(const char *symbol);
bool symbol_is_mangled(const char *symbol);

/* The stem, demangled or decoded; from malloc. A mangled name corrects `language`. It stays mangled
 * if its form is newer than the demangler. */
char *symbol_source_name(const char *symbol, enum language *language);

/* In place. clang's DWARF spells a lambda by its place, which changes with every edit. */
void shorten_lambdas(char *name);

#endif
