#include "server/mirror/clearance.h"

#include "server/mirror/errand.h"

/* What the database says of a repo and one of its commits. */
struct evidence {
    struct mirror_repo repo;
    struct mirror_commit commit;
};

static enum rc load(struct mirror *mirror, struct sql *sql, const char *name, const char *sha, struct evidence *out,
                    struct err *err)
{
    out->commit = (struct mirror_commit){ 0 };
    if (db_mirror_repo(sql, name, mirror->config.ref_ttl_ms, &out->repo, err))
        return err->code;
    return sha ? db_mirror_commit(sql, out->repo.id, sha, 0, &out->commit, err) : RC_OK;
}

/* Whether the probe got an answer. The answer itself is in the database. */
static bool probe(struct mirror *mirror, const struct evidence *known, enum errand_wait wait)
{
    AUTO_ERR struct err ignored = { 0 };
    struct errand_order order = { refresh_access, known->repo.name, .revision = known->commit.sha };
    return known->repo.probe_path && errand_run(mirror, &order, wait, &ignored) == RC_OK;
}

/* Nothing of a repo is served to everyone until it is known to be public, so before that the token can do no harm. */
static enum credentials before_any_probe(const struct mirror_repo *repo, bool api)
{
    return api && repo->id != 0 ? TOKEN_FIRST : ANONYMOUS_UNLESS_PAUSED;
}

enum rc clearance_for_metadata(struct mirror *mirror, struct sql *sql, const struct mirror_repo *repo,
                               const char *revision, bool api, enum credentials *out, struct err *err)
{
    *out = repo->access == REPO_ACCESS_UNKNOWN ? before_any_probe(repo, api) : TOKEN_FIRST;
    /* However fresh the last probe is, it cannot speak for the listing or the history of a later commit. */
    if (!mirror->config.token || repo->access != REPO_PUBLIC || (!api && repo->access_fresh && repo->probe_is_telling))
        return RC_OK;
    struct evidence known;
    if (load(mirror, sql, repo->name, is_commit_sha(revision) ? revision : NULL, &known, err))
        return err->code;
    /* An anonymous HEAD is a probe itself. */
    if (!known.commit.was_public && !(api && probe(mirror, &known, WAIT_BRIEFLY)))
        *out = ANONYMOUS_FIRST;
    return RC_OK;
}

enum rc clearance_for_file(struct mirror *mirror, struct sql *sql, const struct mirror_file *file,
                           struct file_clearance *out, struct err *err)
{
    *out = (struct file_clearance){ TOKEN_FIRST, .gated = file->repo.access == REPO_GATED };
    if (!mirror->config.token || out->gated)
        return RC_OK;
    struct evidence known;
    if (load(mirror, sql, file->repo.name, file->commit, &known, err))
        return err->code;
    /* A probe that is not needed still notices at once that a repo has been closed, and not only after the TTL. */
    bool is_wanted = !known.commit.was_public || allowance_is_ample(allowance_of(&mirror->allowances, false, false));
    if (is_wanted && known.repo.probe_is_telling && probe(mirror, &known, WAIT_WHILE_IT_MOVES) &&
        load(mirror, sql, file->repo.name, file->commit, &known, err))
        return err->code;

    out->gated = known.repo.access == REPO_GATED;
    if (!out->gated && !known.commit.was_public) {
        /* Where no probe can tell, only this file's own anonymous answer will ever show that it is closed. */
        bool awaits_probe = known.repo.access == REPO_ACCESS_UNKNOWN && known.repo.probe_is_telling &&
                            file->repo.access == REPO_ACCESS_UNKNOWN;
        out->credentials = awaits_probe ? ANONYMOUS_UNLESS_PAUSED : ANONYMOUS_FIRST;
    }
    return RC_OK;
}

static enum rc note_refusal_tx(struct sql *sql, void *context, struct err *err)
{
    const struct mirror_file *file = context;
    return refresh_note_refusal(sql, file->repo.id, file->commit, file->entry.path, err);
}

enum rc clearance_note_reply(struct sql *sql, const struct mirror_file *file, const struct upstream_reply *reply,
                             struct file_clearance *clearance, struct err *err)
{
    if (clearance->gated || !reply->refused_anonymously)
        return RC_OK;
    if (db_transact(sql, note_refusal_tx, (void *)file, err))
        return err->code;
    *clearance = (struct file_clearance){ TOKEN_FIRST, .gated = true };
    return RC_OK;
}
