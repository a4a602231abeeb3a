/* DWARF 5 refers to a supplementary file with DW_FORM_ref_sup4 and ref_sup8. libdw follows those
 * into the referring file instead, and finds an unrelated entry there. GNU's older form is stored
 * in the same way and is followed correctly, so the abbreviations are rewritten to name that. */
#ifndef STACKREEL_ANALYZER_SYMBOLS_SUPPLEMENTARY_FORMS_H
#define STACKREEL_ANALYZER_SYMBOLS_SUPPLEMENTARY_FORMS_H

#include "analyzer/symbols/elf_writer.h"

/* Appends the abbreviations that `units` use to `rewritten`, and points each unit's header at them:
 * the units are changed in place. False if either is damaged, or GNU has no such form. */
bool rewrite_supplementary_forms(struct cursor units, struct cursor abbreviations,
                                 byte_array *rewritten);

#endif
