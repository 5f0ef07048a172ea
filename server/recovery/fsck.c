/* Checks the database against itself and against the store. It marks damaged blobs, and removes nothing. */
#include "common/json.h"
#include "server/blobs/scrub.h"
#include "server/blobs/strays.h"
#include "server/db/identity.h"
#include "server/db/inventory.h"
#include "server/recovery/audit.h"
#include "server/registry/manifests.h"

struct fsck {
    const struct recovery *recovery;
    struct sql sql;
    size_t problems;
    const char *advice; /* for the gravest problem */
};

static void note(struct fsck *fsck, size_t problems, const char *advice)
{
    fsck->problems += problems;
    if (problems && !fsck->advice)
        fsck->advice = advice;
}

static size_t count_in(const json_t *report, const char *name)
{
    return (size_t)json_integer_value(json_object_get(report, name));
}

static enum rc check_bytes(struct fsck *fsck, bool quick, struct err *err)
{
    const struct recovery *recovery = fsck->recovery;
    json_t *report = NULL;
    size_t count = 0;
    size_t damaged = 0;
    if ((quick ? audit_blob_sizes(recovery, &count, err) : scrub_now(recovery->blobs, recovery->arena, &report, err)) ||
        audit_checkpoints(recovery, &damaged, err))
        return err->code;
    char size[NUMBER_TEXT_SIZE];
    if (quick)
        fprintf(recovery->out, "Blobs: %zu looked for, none read.\n", count);
    else
        fprintf(recovery->out, "Blobs: %zu read (%s), %zu damaged, %zu unreadable.\n", count_in(report, "blobs"),
                format_size(count_in(report, "bytes"), size), count_in(report, "damaged"),
                count_in(report, "unreadable"));
    fprintf(recovery->out, "Checkpoints: %zu damaged.\n", damaged);
    note(fsck, damaged, "Upload the damaged files again, or put them back from a backup; or delete their checkpoints.");
    note(fsck, count_in(report, "unreadable"), "The log says why the store would not give some objects.");
    return RC_OK;
}

static enum rc check_totals(struct fsck *fsck, struct err *err)
{
    struct strings findings;
    if (db_wrong_totals(&fsck->sql, &findings, err))
        return err->code;
    for (size_t i = 0; i < findings.count; i++)
        fprintf(fsck->recovery->out, "%s\n", findings.items[i]);
    note(fsck, findings.count, "Rows are missing or changed. Restore a backup, or rebuild into an empty database.");
    return RC_OK;
}

static enum rc check_manifests(struct fsck *fsck, bool repair, struct err *err)
{
    const struct recovery *recovery = fsck->recovery;
    struct manifest_audit audit;
    if (audit_manifests(recovery, repair, recovery->out, &audit, err))
        return err->code;
    for (bool found = repair; found;)
        if (manifests_write_next(recovery->blobs, recovery->db, &found, err))
            return err->code;
    fprintf(recovery->out, "Manifests: %zu checked, %zu %s, %zu waiting to be written, %zu unknown to the database.\n",
            audit.checked, audit.wrong, repair ? "repaired" : "wrong", audit.waiting, audit.unknown);
    note(fsck, audit.unknown, "`ckptd rebuild` brings back what only the store knows of.");
    note(fsck, repair ? 0 : audit.wrong,
         "If the database is right, `ckptd fsck --repair` rewrites the manifests. If it is an older copy, `ckptd "
         "rebuild` brings it up to date.");
    return RC_OK;
}

static enum rc report_strays(const struct recovery *recovery, struct err *err)
{
    json_t *report = arena_json(recovery->arena, json_object());
    if (strays_report(recovery->blobs, report, err))
        return err->code;
    const json_t *keys = json_object_get(report, "unknown_keys");
    for (size_t i = 0; i < json_array_size(keys); i++)
        fprintf(recovery->out, "unknown object %s\n", json_text(recovery->arena, json_array_get(keys, i)));
    char size[NUMBER_TEXT_SIZE];
    fprintf(recovery->out, "Unknown objects: %zu (%s), left alone.\n", count_in(report, "unknown_objects"),
            format_size(count_in(report, "unknown_bytes"), size));
    return RC_OK;
}

enum rc recovery_fsck(const struct recovery *recovery, bool quick, bool repair, struct err *err)
{
    struct fsck fsck = { .recovery = recovery, .sql = db_sql(recovery->db, recovery->arena) };
    struct identity_row identity;
    if (db_identity_get(&fsck.sql, &identity, err))
        return err->code;
    if (identity.gc_off_reason && repair) {
        err_set(err, RC_CONFLICT, "this database may not write manifests: %s", identity.gc_off_reason);
        return err_hint(err, "If it is the one that the store belongs to, run `ckptd adopt` first.");
    }
    if (identity.gc_off_reason)
        fprintf(recovery->out, "GC is off, and no manifest is written, until `ckptd adopt`: %s.\n",
                identity.gc_off_reason);

    /* Manifests are not rewritten from rows that are known to be wrong. */
    if (check_totals(&fsck, err) || check_manifests(&fsck, repair && !fsck.problems, err) ||
        check_bytes(&fsck, quick, err) || report_strays(recovery, err))
        return err->code;
    if (fsck.problems == 0) {
        fputs("No problems found.\n", recovery->out);
        return RC_OK;
    }
    err_set(err, RC_DAMAGED_BLOB, "problems found: %zu", fsck.problems);
    return err_hint(err, "%s", fsck.advice);
}
