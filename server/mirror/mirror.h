/* The Hub mirror: metadata and files of upstream's models, datasets and kernels, fetched on first use and kept.
 *
 * Requests read only the database. What it lacks, or has held for longer than the TTL, an errand fetches on a thread of
 * its own; requests for the same thing share the errand, and wait for it only briefly if they have an older answer. So
 * a hanging upstream costs a cached read at most one short wait. Bytes come by fills, which are shared in the same way.
 *
 * Errors: RC_NO_REPO, RC_NO_REF and RC_GATED as upstream says; RC_FORBIDDEN by the allow and deny lists; RC_UPSTREAM
 * when upstream is away, or says what cannot be trusted. Everything here may be called from any thread. */
#pragma once

#include "common/caller.h"
#include "common/memory_grant.h"
#include "server/blobs/blobs.h"
#include "server/db/mirror.h"

struct mirror;

/* Borrowed for the life of the mirror. */
struct mirror_config {
    const char *upstream; /* without a final slash; NULL: the mirror is off */
    const char *token;    /* NULL: none */
    struct strings redirect_hosts;
    struct strings allow; /* empty: everything */
    struct strings deny;
    int64_t ref_ttl_ms;
    uint64_t cache_bytes; /* 0: no limit */
    uint64_t range_bytes; /* the most that one request to upstream asks for */
    bool passes_cold_ranges;
};

/* Whether this can be `upstream`. */
MUST_CHECK enum rc mirror_check_upstream(const char *url, struct err *err);
struct mirror *mirror_new(const struct mirror_config *config, struct db *db, struct blobs *blobs);
const struct mirror_config *mirror_config(const struct mirror *mirror);
/* Ends every errand and fill, and wakes those who wait for them. */
void mirror_interrupt(struct mirror *mirror);
/* Waits for the mirror's threads. No request may be running. */
void mirror_free(struct mirror *mirror);

/* Whether the failure is one of upstream's rate limits, which ends after `retry_after_s`. */
bool mirror_is_rate_limit(const struct err *err);

struct repo_kind {
    const char *type;     /* "dataset" */
    const char *api_word; /* what follows /api/: "datasets" */
    const char *prefix;   /* of its names: "datasets/"; empty for models */
};

const struct repo_kind *mirror_repo_kind(const char *name);
/* Each is NULL if there is no such kind. */
const struct repo_kind *mirror_kind_of_type(const char *type);
const struct repo_kind *mirror_kind_of_api(const char *word);
/* A repo's name without its kind's prefix: what the Hub's API calls its id. */
const char *mirror_repo_id(const char *name);

/* One request about one repo. Results live in `sql.arena`. */
struct mirror_call {
    struct mirror *mirror;
    struct sql sql;
    const struct caller *caller;
    const char *name; /* as asked: "gpt2", "Qwen/Qwen3-0.6B", "datasets/openai/gsm8k" */
    struct mirror_repo repo;
    struct mirror_commit commit;
};

struct mirror_call mirror_call(struct mirror *mirror, struct arena *arena, const struct caller *caller,
                               const char *name);

/* Each of these two admits the caller and sets `repo` and `commit`; one of them comes before any call below.
 * For a file that the commit lacks, `out->etag` is NULL. */
MUST_CHECK enum rc mirror_find_commit(struct mirror_call *call, const char *revision, struct err *err);
MUST_CHECK enum rc mirror_find_file(struct mirror_call *call, const char *revision, const char *path,
                                    struct mirror_entry *out, struct err *err);

/* Every file of the commit whose path starts with `prefix`, in byte order: never a part of them. */
MUST_CHECK enum rc mirror_list_files(struct mirror_call *call, const char *prefix, struct mirror_entries *out,
                                     struct err *err);
/* Upstream's answers for the commit's info, its history, and the repo's refs. */
MUST_CHECK enum rc mirror_info(struct mirror_call *call, json_t **out, struct err *err);
MUST_CHECK enum rc mirror_history(struct mirror_call *call, json_t **out, struct err *err);
MUST_CHECK enum rc mirror_refs(struct mirror_call *call, json_t **out, struct err *err);

/* The public part of an organization's overview; RC_NOT_FOUND if there is none. `call->name` is not used. */
MUST_CHECK enum rc mirror_organization(struct mirror_call *call, const char *name, json_t **out, struct err *err);

struct mirror_reader {
    uint64_t resume_offset; /* past 0 if the client holds this many bytes from an earlier download */
    uint64_t piece_offset;
    uint64_t piece_length; /* past 0 if the client wants only this piece */
    struct memory_grant memory;
    bool (*is_waiting)(void *); /* false once the client has left */
    void *context;
};

/* The reader's piece straight from upstream, unverified. `out` is NULL unless the settings allow that, the piece is
 * small and the file is not cached. The source borrows `reader`, and holds no other bytes of the file. */
MUST_CHECK enum rc mirror_relay(struct mirror_call *call, const struct mirror_entry *entry,
                                const struct mirror_reader *reader, struct source **out, struct err *err);

/* The file's bytes, from the cache or from a fill that this starts or joins. Call mirror_await before each read.
 * RC_CONFLICT if the bytes that a resuming client holds may have come from a fill that failed. */
MUST_CHECK enum rc mirror_open(struct mirror_call *call, const struct mirror_entry *entry,
                               const struct mirror_reader *reader, struct source **out, struct err *err);
/* Whether the bytes of a source from mirror_open still await their verdict. */
bool mirror_is_filling(const struct source *source);
/* Waits until some of the `remaining` bytes of a response may be sent; never the last before the file is verified. */
MUST_CHECK enum rc mirror_await(struct source *source, uint64_t offset, uint64_t remaining, uint64_t *out_ready,
                                struct err *err);
/* A number that changes whenever a fill of these bytes fails after streaming some; 0 if none has. */
MUST_CHECK enum rc mirror_failure_mark(struct mirror_call *call, const struct mirror_entry *entry, int64_t *out,
                                       struct err *err);
