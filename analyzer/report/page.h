/* The HTML file: the sources under page/, and between them a profile as JSON. page/profile.js
 * describes that JSON. */
#ifndef STACKREEL_ANALYZER_REPORT_PAGE_H
#define STACKREEL_ANALYZER_REPORT_PAGE_H

#include "common/text/json.h"

struct page {
    struct json json; /* inside the top object */
    char *text;
    size_t size;
};

void page_init(struct page *page);
void page_write(struct page *page, FILE *stream);
void page_deinit(struct page *page);

#endif
