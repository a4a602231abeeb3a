/* Analyzing a large log reads its stacks at random, and on small pages each read also walks the
 * page tables. */
#ifndef STACKREEL_ANALYZER_INPUT_HUGE_PAGES_H
#define STACKREEL_ANALYZER_INPUT_HUGE_PAGES_H

/* Asks for huge pages for malloc's heap, as far as it has grown, so call it often, from one thread.
 * Only a hint: where the kernel or the allocator does not take it, nothing changes. */
void prefer_huge_pages(void);

#endif
