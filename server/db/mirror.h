/* The mirror's queries. A repo's name is as in a file's URL: "gpt2", "Qwen/Qwen3-0.6B", "datasets/openai/gsm8k".
 * Nothing found is not an error: the result then has id 0, or is NULL. */
#pragma once

#include "common/json.h"
#include "common/text.h"
#include "server/db/db.h"

enum repo_access {
    REPO_ACCESS_UNKNOWN,
    REPO_PUBLIC,
    REPO_GATED, /* or private, or gone from upstream */
};

struct mirror_repo {
    int64_t id;
    const char *name;
    enum repo_access access;
    bool access_fresh;
    /* The file whose anonymous answer decides `access`; NULL until a file is known. */
    const char *probe_commit;
    const char *probe_path;
    bool probe_is_telling; /* it is not of the kind that gated repos leave open */
};

#define REFUSED_PROBE_WEIGHT INT64_MAX

struct mirror_commit {
    int64_t id;
    const char *sha;
    bool listed;
    bool was_public;
    bool fresh; /* asked for by sha, or by a ref that was checked within the TTL */
};

struct mirror_entry {
    const char *path;
    const char *etag; /* NULL: no such file */
    uint64_t size;
    const char *git_oid; /* this and the next come from a listing only */
    int64_t pointer_size;
};

struct mirror_entries {
    struct mirror_entry *items;
    size_t count;
};

struct mirror_counters {
    int64_t hits;
    int64_t misses;
    int64_t bytes_served;
    int64_t bytes_fetched;
};

struct mirror_use {
    int64_t repo_id;
    const char *etag;
    int64_t age_ms;
    struct mirror_counters counters;
};

struct mirror_trim {
    uint64_t limit_bytes;
    uint64_t short_bytes;    /* at least this many go, if there are that many to let go of */
    const char *spared_etag; /* may be NULL */
    bool dry_run;
};

struct mirror_summary {
    const char *name;
    enum repo_access access;
    int64_t size;
    int64_t files;
    bool pinned;
    struct mirror_counters counters;
    json_t *refs;
    int64_t created_us;
    int64_t used_us;
};

struct mirror_pin {
    int64_t id;
    const char *repo;
    const char *revision;
    const char *commit;
    struct strings include;
    const char *error;
    int64_t files;
    int64_t cached_files;
    int64_t size;
    int64_t cached_size;
    int64_t received_size; /* in this server's running fills; db_mirror_pins leaves it 0 */
    const char *created_by;
    int64_t created_us;
    struct strings holders; /* their names */
};

/* How far some fills have come. The three arrays are in step. */
struct mirror_arrivals {
    int64_t *repo_ids;
    struct strings etags;
    int64_t *bytes;
};

struct mirror_holder {
    int64_t id;
    const char *name;
    struct strings projects; /* globs; none for a pin from before holders were recorded */
    bool released;
};

struct mirror_holders {
    struct mirror_holder *items;
    size_t count;
};

struct mirror_pins {
    struct mirror_pin *items;
    size_t count;
};

/* Repos */

MUST_CHECK enum rc db_mirror_has_namespace(struct sql *sql, const char *name, bool *out, struct err *err);
MUST_CHECK enum rc db_mirror_repo(struct sql *sql, const char *name, int64_t ttl_ms, struct mirror_repo *out,
                                  struct err *err);
/* Records that upstream answers for `asked` as `name`. In a transaction; locks the repo's row. */
MUST_CHECK enum rc db_mirror_repo_put(struct sql *sql, const char *asked, const char *name, int64_t *out_id,
                                      struct err *err);
/* Makes this file the probe if it is heavier than the present one, or as heavy and in another commit. A heavier one
 * clears `was_public` in all commits. */
MUST_CHECK enum rc db_mirror_offer_probe(struct sql *sql, int64_t repo_id, const char *commit, const char *path,
                                         int64_t weight, struct err *err);
MUST_CHECK enum rc db_mirror_set_gated(struct sql *sql, int64_t repo_id, struct err *err);
/* Records that `repo`'s probe answered an anonymous request while the repo had the commit `sha`, which may be NULL.
 * Does nothing, and clears `out_is_set`, if the probe is now a file that says more. */
MUST_CHECK enum rc db_mirror_set_public(struct sql *sql, const struct mirror_repo *repo, const char *sha,
                                        bool *out_is_set, struct err *err);
/* Does nothing if the probe has changed since `repo` was read. */
MUST_CHECK enum rc db_mirror_probe_is_gone(struct sql *sql, const struct mirror_repo *repo, struct err *err);
/* Repos by name, after `after`. */
MUST_CHECK enum rc db_mirror_summaries(struct sql *sql, bool with_gated, const char *after, int64_t limit,
                                       struct mirror_summary **out, size_t *out_count, struct err *err);
/* Sets `size`, `files` and `counters`. */
MUST_CHECK enum rc db_mirror_totals(struct sql *sql, struct mirror_summary *out, struct err *err);
/* Locks the repo, and sets `size`, `files` and `pinned`. */
MUST_CHECK enum rc db_mirror_repo_holdings(struct sql *sql, int64_t repo_id, struct mirror_summary *out,
                                           struct err *err);
MUST_CHECK enum rc db_mirror_repo_delete(struct sql *sql, int64_t repo_id, struct err *err);

/* Commits */

MUST_CHECK enum rc db_mirror_commit(struct sql *sql, int64_t repo_id, const char *revision, int64_t ttl_ms,
                                    struct mirror_commit *out, struct err *err);
MUST_CHECK enum rc db_mirror_commit_put(struct sql *sql, int64_t repo_id, const char *sha, int64_t *out_id,
                                        bool *out_is_new, struct err *err);
MUST_CHECK enum rc db_mirror_commit_set_listed(struct sql *sql, int64_t commit_id, struct err *err);
MUST_CHECK enum rc db_mirror_ref_put(struct sql *sql, int64_t repo_id, const char *name, int64_t commit_id,
                                     struct err *err);
MUST_CHECK enum rc db_mirror_ref_delete(struct sql *sql, int64_t repo_id, const char *name, struct err *err);
/* `out->path` is NULL if upstream was never asked about it. */
MUST_CHECK enum rc db_mirror_entry(struct sql *sql, int64_t commit_id, const char *path, struct mirror_entry *out,
                                   struct err *err);
/* The files whose paths start with `prefix`, in byte order. */
MUST_CHECK enum rc db_mirror_entries(struct sql *sql, int64_t commit_id, const char *prefix, struct mirror_entries *out,
                                     struct err *err);
/* An entry that a listing has given is never changed. */
MUST_CHECK enum rc db_mirror_entries_put(struct sql *sql, int64_t commit_id, const struct mirror_entries *entries,
                                         struct err *err);
MUST_CHECK enum rc db_mirror_document(struct sql *sql, int64_t repo_id, const char *name, int64_t ttl_ms, json_t **out,
                                      bool *out_fresh, struct err *err);
MUST_CHECK enum rc db_mirror_document_put(struct sql *sql, int64_t repo_id, const char *name, const json_t *body,
                                          struct err *err);

/* Organizations */

MUST_CHECK enum rc db_mirror_organization(struct sql *sql, const char *name, int64_t ttl_ms, json_t **out,
                                          bool *out_fresh, struct err *err);
MUST_CHECK enum rc db_mirror_organization_put(struct sql *sql, const char *name, const json_t *overview,
                                              struct err *err);
MUST_CHECK enum rc db_mirror_organization_delete(struct sql *sql, const char *name, struct err *err);

/* Files */

/* 0 if the file is absent or damaged. */
MUST_CHECK enum rc db_mirror_file_blob(struct sql *sql, int64_t repo_id, const struct mirror_entry *entry,
                                       int64_t *out_blob_id, struct err *err);
/* Does nothing if the repo has been evicted. */
MUST_CHECK enum rc db_mirror_file_put(struct sql *sql, int64_t repo_id, const struct mirror_entry *entry,
                                      const char *owner, int64_t blob_id, struct err *err);
MUST_CHECK enum rc db_mirror_add_uses(struct sql *sql, const struct mirror_use *uses, size_t count, struct err *err);
/* Removes unpinned files, least recently used first. */
MUST_CHECK enum rc db_mirror_evict(struct sql *sql, const struct mirror_trim *trim, int64_t *out_files,
                                   struct err *err);

MUST_CHECK enum rc db_mirror_exposure_add(struct sql *sql, const struct mirror_entry *entry, int64_t *out_id,
                                          struct err *err);
MUST_CHECK enum rc db_mirror_exposure_delete(struct sql *sql, int64_t id, struct err *err);
/* One whose bytes were shown to be wrong stays for good; any other for a week. */
MUST_CHECK enum rc db_mirror_exposure_settle(struct sql *sql, int64_t id, uint64_t bytes, bool wrong, struct err *err);
/* The newest exposure of these bytes that reached `offset`, other than `except_id`. */
MUST_CHECK enum rc db_mirror_exposure(struct sql *sql, const char *etag, uint64_t offset, int64_t except_id,
                                      int64_t *out_id, struct err *err);
MUST_CHECK enum rc db_mirror_exposures_expire(struct sql *sql, struct err *err);

/* Pins */

/* Reads `revision`, `include` and `created_by`, and sets `id`. A repeat finds the first. In a transaction; locks the
 * pin. */
MUST_CHECK enum rc db_mirror_pin_put(struct sql *sql, int64_t commit_id, const struct strings *paths,
                                     struct mirror_pin *pin, struct err *err);
/* Pins by id, from `first_id`. */
MUST_CHECK enum rc db_mirror_pins(struct sql *sql, bool with_gated, int64_t first_id, int64_t limit,
                                  struct mirror_pins *out, struct err *err);
/* The next files after the path `after` that the pin lacks. */
MUST_CHECK enum rc db_mirror_pin_wants(struct sql *sql, int64_t pin_id, const char *after, int64_t limit,
                                       struct mirror_entries *out, struct err *err);
/* Sets each pin's `received_size`, from the arrivals of files that it lacks. */
MUST_CHECK enum rc db_mirror_pins_add_arrivals(struct sql *sql, struct mirror_pins pins,
                                               const struct mirror_arrivals *arrivals, struct err *err);
MUST_CHECK enum rc db_mirror_pin_set_error(struct sql *sql, int64_t pin_id, const char *error, struct err *err);
MUST_CHECK enum rc db_mirror_pin_delete(struct sql *sql, int64_t pin_id, struct err *err);
/* Reads `name` and `projects`. Call it with the pin locked; it does nothing if there is no such pin. */
MUST_CHECK enum rc db_mirror_holder_put(struct sql *sql, int64_t pin_id, const struct mirror_holder *holder,
                                        struct err *err);
/* Locks the pin, and lists its holders, the released ones too. */
MUST_CHECK enum rc db_mirror_holders_lock(struct sql *sql, int64_t pin_id, struct mirror_holders *out, struct err *err);
MUST_CHECK enum rc db_mirror_holder_release(struct sql *sql, int64_t holder_id, struct err *err);
