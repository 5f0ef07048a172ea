/* Queries that keep the usage_ tables. The migration that makes them describes them. */
#pragma once

#include "server/db/db.h"
#include "server/model/usage.h"

/* Of a row with an `owner`, with VIEW_ARGS as $1 to $3. */
#define OWNER_IS_IN_VIEW                                                                                               \
    "($1 OR owner IN (SELECT unnest($2::text[])) OR owner LIKE 'mirror:%'"                                             \
    " AND ($3 OR owner IN (SELECT 'mirror:' || id FROM mirror_repos WHERE public)))"
#define VIEW_ARGS(view) (view)->everything, arg_texts((view)->projects.items, (view)->projects.count), (view)->gated

struct ids {
    const int64_t *items;
    size_t count;
};

/* A checkpoint that has changed, as it now is. */
struct tallied {
    int64_t pk;
    const char *owner; /* NULL if it is gone */
    int64_t run_id;
    enum hold hold;
    bool draft;
    bool recent;
    bool stays_whole; /* for another reason than that */
    /* The caller sets these, one for each file. */
    struct tallied_file *files;
    size_t file_count;
};

struct tallied_file {
    int64_t blob_id;
    int64_t size;
    int64_t weights;
    int64_t optimizer;
    int64_t saving;
};

struct tally_batch {
    int64_t last_change; /* 0: there was none */
    struct tallied *checkpoints;
    size_t count;
    struct ids blobs; /* whose owners have changed */
};

MUST_CHECK enum rc db_tally_newest_change(struct sql *sql, int64_t *out, struct err *err);
/* Whether there are changes, and they come to no more than `most_files`. */
MUST_CHECK enum rc db_tally_is_near(struct sql *sql, const struct usage_view *view, int64_t most_files, bool *out,
                                    struct err *err);

/* In one transaction, in this order: lock, take, the files of each checkpoint, record. */

/* `*out_locked` is false if another counter stays busy. */
MUST_CHECK enum rc db_tally_lock(struct sql *sql, bool *out_locked, struct err *err);
/* Removes the oldest changes, until they come to `most_files`. The last `keep.full` of a run are recent, or else the
 * last `default_full`. Other checkpoints of these runs that have become recent, or ceased to be, are noted as changes.
 */
MUST_CHECK enum rc db_tally_take(struct sql *sql, const struct usage_view *view, int64_t most_files,
                                 int64_t default_full, struct tally_batch *out, struct err *err);
/* Paths, blobs and sizes, sorted by path. For a complete one in use, also reports: a reading's, where there is one. */
MUST_CHECK enum rc db_tally_files(struct sql *sql, const struct tallied *checkpoint, struct files *out,
                                  struct err *err);
MUST_CHECK enum rc db_tally_record(struct sql *sql, const struct tally_batch *batch, struct err *err);

/* A blob whose structure is to be read again. */
struct tally_reading {
    const char *owner; /* NULL: there is none */
    int64_t blob_id;
};

/* Does nothing if it was asked for before. */
MUST_CHECK enum rc db_tally_ask_reading(struct sql *sql, struct tally_reading reading, struct err *err);
/* One that is due. Unless it is finished, it is due again in ten minutes. */
MUST_CHECK enum rc db_tally_next_reading(struct sql *sql, struct tally_reading *out, struct err *err);
/* Notes the checkpoints that have the blob as changed. `report` may be NULL. */
MUST_CHECK enum rc db_tally_finish_reading(struct sql *sql, struct tally_reading reading, const char *report,
                                           struct err *err);
