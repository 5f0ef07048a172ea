/* A repo as the Hub's routes see it, be it a run of this registry or a mirrored one. */
#pragma once

#include "server/http/reply.h"
#include "server/hub/hub.h"

enum {
    OID_LENGTH = 40 /* of a git object's id, in hex digits */
};

struct hub_repo;

/* Both kinds describe a file as the mirror does. An etag of 64 digits is the SHA-256 of the content. */
struct hub_repo_ops {
    /* Whether it exists, and the caller may read it. */
    enum rc (*check)(struct hub_repo *repo, struct err *err);
    enum rc (*refs)(struct hub_repo *repo, json_t **out, struct err *err);
    /* One of these two, which set `commit`, comes before any call below. For an absent file, `out->etag` is NULL. */
    enum rc (*find_commit)(struct hub_repo *repo, const char *revision, struct err *err);
    enum rc (*find_file)(struct hub_repo *repo, const char *revision, const char *path, struct mirror_entry *out,
                         struct err *err);

    /* The files whose paths start with `prefix`, in byte order. */
    enum rc (*list)(struct hub_repo *repo, const char *prefix, struct mirror_entries *out, struct err *err);
    enum rc (*info)(struct hub_repo *repo, json_t **out, struct err *err);
    enum rc (*history)(struct hub_repo *repo, json_t **out, struct err *err);
    /* Sets `source`, and `await` if need be, for the file that find_file gave. */
    enum rc (*open)(struct hub_repo *repo, const struct mirror_entry *file, struct download *out, struct err *err);
};

/* It lives in the request's arena, as does all that it returns. */
struct hub_repo {
    const struct hub_repo_ops *ops;
    struct request *req;
    const char *name; /* as in a file's URL: "gpt2", "tinylm/baseline", "datasets/openai/gsm8k" */
    const char *commit;
    const char *project; /* NULL for a mirrored one */
    bool hides_ranges;   /* set by find_file: this client must not resume the file */
};

/* The repo that `count` segments of the request's path name, from `first`. */
MUST_CHECK enum rc hub_repo_at(struct request *req, const struct repo_kind *kind, size_t first, size_t count,
                               struct hub_repo **out, struct err *err);
struct hub_repo *hub_own_repo(struct request *req, struct run_name name);
struct hub_repo *hub_mirrored_repo(struct request *req, const char *name);

/* The request's segments from `first` on, joined with `/`. */
const char *hub_path_from(const struct request *req, size_t first);
/* RC_NO_FILE, with the commit under which clients remember it. */
enum rc hub_no_entry(const struct hub_repo *repo, const char *path, struct err *err);
/* Also the answer for a repo that does not exist, so that a token learns nothing about other projects. */
enum rc hub_refuse_outside_projects(const char *id, struct err *err);
bool hub_etag_is_sha256(const char *etag);
/* False if the client is not huggingface_hub. */
bool hub_client_version(const struct request *req, unsigned *out_major);
/* In the Hub's shape. Without `with_code`, a client goes by the status alone. */
void hub_reply_error(struct request *req, const struct err *err, bool with_code);

/* The handlers. */
enum rc hub_resolve(struct request *req, struct err *err);
enum rc hub_api(struct request *req, struct err *err);
enum rc hub_refuse_upload(struct request *req, struct err *err);
MUST_CHECK enum rc hub_tree(struct hub_repo *repo, const char *folder, struct err *err);
MUST_CHECK enum rc hub_paths_info(struct hub_repo *repo, struct err *err);
/* Sets the info's `siblings` from the repo's files. */
MUST_CHECK enum rc hub_set_siblings(struct hub_repo *repo, bool with_blobs, json_t *info, struct err *err);
