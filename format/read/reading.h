/* The reader's state, shared by its two passes: survey.c fills the summary when the log is opened,
 * and replay.c gives the events. A tail makes both passes over each new block. Private to format/.
 */
#ifndef STACKREEL_FORMAT_READ_READING_H
#define STACKREEL_FORMAT_READ_READING_H

#include "common/table.h"
#include "format/read/code_names.h"
#include "format/read/decoder.h"
#include "format/read/reader.h"
#include "format/read/scan.h"

struct reel_reader {
    struct reel_summary summary;
    struct reel_source source;
    struct reel_scan scan;
    struct reel_decoder surveyor, decoder; /* one for each pass, with one catalog */
    bool is_tail;                          /* so `processes` gets one for each record */
    int64_t chunk_from_ns;                 /* of the chunk that was surveyed last */
    size_t kept_bytes; /* memory that grows with the log, besides the catalog's */

    char host[REEL_MAX_NAME + 1], command[REEL_MAX_PATH + 1];
    REEL_ARRAY(struct reel_mark) marks;
    struct reel_table mark_indexes;
    REEL_ARRAY(struct reel_loss) losses;
    REEL_ARRAY(struct reel_process *) processes;
    REEL_ARRAY(struct reel_kind *) kinds;
    REEL_ARRAY(struct reel_usage) usages;
    REEL_ARRAY(struct reel_title) titles;
    struct reel_code_names code_names;

    size_t chunk_index;          /* of the chunk being replayed */
    const struct cursor *unread; /* its records that are yet to come */
};

/* Without a file. */
struct reel_reader *reel_reader_create(const char *path);

bool reel_survey(struct reel_reader *reader, struct reel_error *error);

/* The parts of that. The first leaves in `records` those that it has accepted, and fails that
 * cursor if a record made no sense. The second does not sort the marks. */
bool reel_survey_records(struct reel_reader *reader, struct cursor *records,
                         struct reel_error *error);
void reel_survey_summarize(struct reel_reader *reader);

/* Takes only the marks and the names of generated code, which may come after their events. */
bool reel_survey_names(struct reel_reader *reader, struct cursor records, struct reel_error *error);

/* `total` replaces a lower one. */
void reel_survey_raise_loss(struct reel_reader *reader, struct reel_loss total);

/* Empties the lists of processes, usages and titles. */
void reel_survey_forget(struct reel_reader *reader);

/* Brings the summary's losses up to date with the damage seen so far. */
void reel_survey_damage(struct reel_reader *reader);

/* Call after each record that may have taken memory. Fails if the log expands to far more than
 * any recording of its size would. */
bool reel_reader_is_within_limits(const struct reel_reader *reader, struct reel_error *error);

/* Different keys get different hashes. The salt keeps a crafted log from crowding a table. */
static inline uint64_t reel_reader_hash(const struct reel_reader *reader, uint64_t key)
{
    return reel_hash_word(key ^ (uintptr_t)reader);
}

#endif
