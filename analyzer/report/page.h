/* The HTML file: the sources under page/, and between them a profile as JSON. page/profile.js
 * describes that JSON. */
#ifndef STACKREEL_ANALYZER_REPORT_PAGE_H
#define STACKREEL_ANALYZER_REPORT_PAGE_H

#include "common/memory.h"
#include "common/text/json.h"

struct page {
    struct json json; /* inside the top object */
    struct text_stream payload;
};

void page_init(struct page *page);

/* Writes the page, unless `stream` is NULL, and frees it. */
void page_finish(struct page *page, FILE *stream);

#endif
