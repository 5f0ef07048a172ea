/* The errands that ask upstream about a repo and write down its answers. */
#include <string.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "server/mirror/clearance.h"
#include "server/mirror/errand.h"
#include "server/mirror/listing.h"

enum {
    MAX_ITEMS = 500000,
    MAX_PAGES = 2000,
    MAX_UNASKED_PAGES = 10, /* for a listing that no request waits for */
    MAX_PROBES = 3,
};

/* What one errand has learned, written in one transaction. Members that it did not learn are NULL. */
struct findings {
    struct errand *errand;
    struct mirror_repo known;
    enum credentials credentials;
    struct upstream_reply reply;
    const char *sha;
    struct mirror_entries entries;
    bool is_listing;
    const char *document_name;
    json_t *document;
    const char *probe_path;
    int64_t probe_weight;
    bool is_new_commit;
};

static enum rc findings_load(struct errand *errand, struct findings *out, struct err *err)
{
    *out = (struct findings){ .errand = errand, .credentials = ANONYMOUS_ONLY, .probe_weight = -1 };
    return db_mirror_repo(&errand->sql, errand->order.repo, errand->mirror->config.ref_ttl_ms, &out->known, err);
}

static enum rc findings_begin(struct errand *errand, struct findings *out, struct err *err)
{
    if (findings_load(errand, out, err))
        return err->code;
    return clearance_for_metadata(errand->mirror, &errand->sql, &out->known, errand->order.revision,
                                  errand->order.work != refresh_file, &out->credentials, err);
}

static void consider_probe(struct findings *findings, const char *path, uint64_t size)
{
    int64_t weight = listing_probe_weight(path, size);
    if (weight > findings->probe_weight) {
        findings->probe_weight = weight;
        findings->probe_path = path;
    }
}

enum rc refresh_note_refusal(struct sql *sql, int64_t repo_id, const char *commit, const char *path, struct err *err)
{
    if (db_mirror_offer_probe(sql, repo_id, commit, path, REFUSED_PROBE_WEIGHT, err))
        return err->code;
    return db_mirror_set_gated(sql, repo_id, err);
}

static enum rc write_access(struct sql *sql, const struct findings *findings, int64_t repo_id, struct err *err)
{
    bool asked_file = findings->errand->order.work == refresh_file && findings->probe_path;
    if (asked_file && findings->reply.refused_anonymously)
        return refresh_note_refusal(sql, repo_id, findings->sha, findings->probe_path, err);
    if (findings->probe_path &&
        db_mirror_offer_probe(sql, repo_id, findings->sha, findings->probe_path, findings->probe_weight, err))
        return err->code;
    if (findings->reply.refused_anonymously)
        return db_mirror_set_gated(sql, repo_id, err);
    if (!asked_file || findings->reply.with_token)
        return RC_OK;
    /* Clients choose the file, so it counts as a probe only if it is the one that we would have chosen. */
    struct mirror_repo repo;
    bool is_set = false;
    if (db_mirror_repo(sql, findings->reply.repo, 0, &repo, err))
        return err->code;
    return text_equal(repo.probe_path, findings->probe_path)
               ? db_mirror_set_public(sql, &repo, findings->sha, &is_set, err)
               : RC_OK;
}

static enum rc write_commit(struct sql *sql, struct findings *findings, int64_t repo_id, struct err *err)
{
    const char *revision = findings->errand->order.revision;
    int64_t commit_id = 0;
    if (db_mirror_commit_put(sql, repo_id, findings->sha, &commit_id, &findings->is_new_commit, err) ||
        (!is_commit_sha(revision) && db_mirror_ref_put(sql, repo_id, revision, commit_id, err)) ||
        (findings->entries.count > 0 && db_mirror_entries_put(sql, commit_id, &findings->entries, err)))
        return err->code;
    return findings->is_listing ? db_mirror_commit_set_listed(sql, commit_id, err) : RC_OK;
}

static enum rc write_findings(struct sql *sql, void *context, struct err *err)
{
    struct findings *findings = context;
    int64_t repo_id = 0;
    if (db_mirror_repo_put(sql, findings->errand->order.repo, findings->reply.repo, &repo_id, err) ||
        (findings->sha && write_commit(sql, findings, repo_id, err)) ||
        (findings->document && db_mirror_document_put(sql, repo_id, findings->document_name, findings->document, err)))
        return err->code;
    return write_access(sql, findings, repo_id, err);
}

/* A commit's listing and info let it answer for files that nobody has asked about, once upstream is away. */
static void complete_commit(const struct findings *findings)
{
    AUTO_ERR struct err ignored = { 0 }; /* whoever needs them later asks again */
    struct errand_order order = { refresh_listing, findings->reply.repo, .revision = findings->sha };
    if (errand_run(findings->errand->mirror, &order, WAIT_NOT, &ignored) || findings->document)
        return;
    order.work = refresh_info;
    if (errand_run(findings->errand->mirror, &order, WAIT_NOT, &ignored))
        return;
}

static enum rc save(struct findings *findings, struct err *err)
{
    struct errand *errand = findings->errand;
    if (findings->sha && is_commit_sha(errand->order.revision) && !text_equal(findings->sha, errand->order.revision))
        return upstream_distrust(err, "answers for commit %s with commit %s", errand->order.revision, findings->sha);
    if (db_transact(&errand->sql, write_findings, findings, err))
        return err->code;
    errand->heard_ms = clock_monotonic_ms();
    if (findings->is_new_commit && !findings->is_listing)
        complete_commit(findings);
    return RC_OK;
}

/* A refusal teaches something too: that a ref is gone, or that a repo is not for everyone. Returns the refusal. */
static enum rc save_refusal(struct findings *findings, struct err *refusal)
{
    struct errand *errand = findings->errand;
    AUTO_ERR struct err err = { 0 };
    int64_t repo_id = findings->known.id;
    if (repo_id != 0 && refusal->code == RC_NO_REF && errand->order.revision &&
        db_mirror_ref_delete(&errand->sql, repo_id, errand->order.revision, &err))
        return err_copy(refusal, &err);
    if (repo_id != 0 && findings->reply.refused_anonymously && db_mirror_set_gated(&errand->sql, repo_id, &err))
        return err_copy(refusal, &err);
    return refusal->code;
}

static enum rc ask(struct findings *findings, struct sql *sql, struct upstream_request request, struct err *err)
{
    struct errand *errand = findings->errand;
    request.repo = errand->order.repo;
    request.credentials = findings->credentials;
    enum rc rc = errand_ask(errand, sql, request, &findings->reply, err);
    findings->reply.repo = arena_strdup(errand->sql.arena, findings->reply.repo);
    return rc;
}

static enum rc ask_api(struct findings *findings, struct sql *sql, const char *tail, const char *link, json_t **out,
                       struct err *err)
{
    if (ask(findings, sql, (struct upstream_request){ .api = true, .tail = tail, .link = link }, err))
        return save_refusal(findings, err);
    return upstream_json(sql->arena, &findings->reply, out, err);
}

/* Gathers all pages, into the entries of a listing or else into the document. */
static enum rc ask_pages(struct findings *findings, const char *tail, struct err *err)
{
    struct errand *errand = findings->errand;
    const char *link = NULL;
    for (unsigned pages = 1;; pages++) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct sql sql = db_sql(errand->mirror->db, arena);
        json_t *page = NULL;
        if (ask_api(findings, &sql, tail, link, &page, err))
            return err->code;
        if (!json_is_array(page))
            return upstream_distrust(err, "answers with something other than a list");
        if (!findings->is_listing)
            json_array_extend(findings->document, page);
        else if (listing_add_page(errand->sql.arena, page, &findings->entries, err))
            return err->code;

        link = arena_strdup(errand->sql.arena, upstream_next_page(arena, &findings->reply));
        if (!link)
            return RC_OK;
        if (pages >= MAX_PAGES || findings->entries.count + json_array_size(findings->document) >= MAX_ITEMS) {
            err_set(err, RC_TOO_LARGE, "upstream's list has more than %d items or %d pages", MAX_ITEMS, MAX_PAGES);
            return err_hint(err, "Ask for the files by name, which needs no list.");
        }
        if (pages >= MAX_UNASKED_PAGES && !errand->is_wanted)
            return err_set(err, RC_CONFLICT, "the list is too long to fetch unasked");
    }
}

enum rc refresh_listing(struct errand *errand, struct err *err)
{
    struct findings findings;
    if (findings_begin(errand, &findings, err))
        return err->code;
    findings.is_listing = true;
    findings.sha = errand->order.revision;
    if (ask_pages(&findings, arena_printf(errand->sql.arena, "tree/%s?recursive=true", findings.sha), err))
        return err->code;
    for (size_t i = 0; i < findings.entries.count; i++)
        consider_probe(&findings, findings.entries.items[i].path, findings.entries.items[i].size);
    return failpoint("mirror.before_listing", err) ? err->code : save(&findings, err);
}

enum rc refresh_info(struct errand *errand, struct err *err)
{
    struct arena *arena = errand->sql.arena;
    const char *tail = arena_printf(arena, "revision/%s", percent_encode(arena, errand->order.revision, false));
    struct findings findings;
    if (findings_begin(errand, &findings, err) ||
        ask_api(&findings, &errand->sql, tail, NULL, &findings.document, err) ||
        listing_clean_info(findings.document, err))
        return err->code;
    findings.sha = json_member_text(findings.document, "sha");
    findings.document_name = arena_printf(arena, "revision/%s", findings.sha);
    const json_t *siblings = json_object_get(findings.document, "siblings");
    for (size_t i = 0; i < json_array_size(siblings); i++)
        consider_probe(&findings, json_member_text(json_array_get(siblings, i), "rfilename"), 0);
    return save(&findings, err);
}

enum rc refresh_document(struct errand *errand, struct err *err)
{
    struct findings findings;
    if (findings_begin(errand, &findings, err))
        return err->code;
    findings.document_name = errand->order.path;
    if (text_equal(findings.document_name, "refs")) {
        if (ask_api(&findings, &errand->sql, "refs?include_prs=1", NULL, &findings.document, err))
            return err->code;
        if (!json_is_object(findings.document))
            return upstream_distrust(err, "answers with something other than refs");
    } else {
        findings.document = arena_json(errand->sql.arena, json_array());
        if (ask_pages(&findings, findings.document_name, err))
            return err->code;
    }
    return save(&findings, err);
}

static enum rc ask_file(struct findings *findings, const char *revision, const char *path, struct err *err)
{
    struct sql *sql = &findings->errand->sql;
    struct upstream_request request = { .tail = upstream_file_tail(sql->arena, revision, path),
                                        .fetch.method = "HEAD" };
    return ask(findings, sql, request, err);
}

enum rc refresh_file(struct errand *errand, struct err *err)
{
    const struct errand_order *order = &errand->order;
    struct findings findings;
    const struct upstream_reply *reply = &findings.reply;
    if (findings_begin(errand, &findings, err))
        return err->code;
    enum rc rc = ask_file(&findings, order->revision, order->path, err);
    if (rc != RC_OK && rc != RC_NO_FILE)
        return save_refusal(&findings, err);
    findings.sha = !reply->commit && is_commit_sha(order->revision) ? order->revision : reply->commit;
    if (!is_commit_sha(findings.sha))
        return upstream_distrust(err, "does not name the commit of %s", order->path);

    /* Where the headers lack the hash or the size there is no entry, and the request turns to the listing. */
    struct mirror_entry entry = { .path = order->path };
    bool is_described = rc == RC_OK && listing_is_etag(reply->etag) && reply->size != SIZE_UNKNOWN;
    findings.entries = (struct mirror_entries){ &entry, is_described || rc == RC_NO_FILE };
    if (is_described) {
        entry.etag = reply->etag;
        entry.size = reply->size;
    }
    if (rc == RC_OK)
        consider_probe(&findings, entry.path, entry.size);
    return save(&findings, err);
}

/* Clears `out_settled` if a file that says more has become known meanwhile. */
static enum rc probe_once(struct errand *errand, bool *out_settled, struct err *err)
{
    struct findings findings;
    const struct mirror_repo *repo = &findings.known;
    *out_settled = true;
    if (findings_load(errand, &findings, err))
        return err->code;
    if (!repo->probe_path)
        return RC_OK;
    enum rc rc = ask_file(&findings, repo->probe_commit, repo->probe_path, err);
    /* Upstream's history can be rewritten. */
    if (rc == RC_NO_REF || rc == RC_NO_FILE)
        rc = ask_file(&findings, "main", repo->probe_path, err);
    if (rc == RC_OK)
        return db_mirror_set_public(&errand->sql, repo, errand->order.revision, out_settled, err);
    if (rc == RC_NO_REF || rc == RC_NO_FILE)
        return db_mirror_probe_is_gone(&errand->sql, repo, err);
    if (findings.reply.refused_anonymously)
        return db_mirror_set_gated(&errand->sql, repo->id, err);
    return rc;
}

enum rc refresh_access(struct errand *errand, struct err *err)
{
    bool is_settled = false;
    for (unsigned probes = 0; !is_settled && probes < MAX_PROBES; probes++)
        if (probe_once(errand, &is_settled, err))
            return err->code;
    return RC_OK;
}
