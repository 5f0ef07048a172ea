#include "server/registry/manifests.h"

#include <string.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/random.h"
#include "common/stats.h"
#include "common/text.h"
#include "server/blobs/documents.h"

#define BEFORE_DIGEST "{\"format\":1,\"sha256\":\""
#define BEFORE_TEXT "\",\"manifest\":"
#define AFTER_TEXT "}\n"

enum {
    NAME_DIGITS = 32,
    FIRST_WAIT_MS = 2,
    LONGEST_WAIT_MS = 100,
};

STAT_COUNTER(writes, "ckptd_manifest_writes_total", "Manifests written to the store or removed from it.");

const char *manifest_name(struct arena *arena, const struct subject *subject)
{
    if (text_equal(subject->kind, "checkpoint"))
        return arena_printf(arena, "checkpoints/%.2s/%s.json", subject->name, subject->name);
    /* Names are case-sensitive, and a store's keys may not be. */
    struct digest digest = digest_of(subject->name, strlen(subject->name));
    return arena_printf(arena, "%ss/%.*s.json", subject->kind, NAME_DIGITS, DIGEST_HEX(&digest));
}

static void wrap(const char *text, struct buf *out)
{
    struct digest digest = digest_of(text, strlen(text));
    buf_printf(out, BEFORE_DIGEST "%s" BEFORE_TEXT, DIGEST_HEX(&digest));
    buf_puts(out, text);
    buf_puts(out, AFTER_TEXT);
}

enum rc manifest_read(struct blobs *blobs, struct arena *arena, const char *name, const char **out_text,
                      struct err *err)
{
    AUTO_BUF struct buf stored = { 0 };
    if (documents_get(blobs, name, &stored, err))
        return err->code;
    const size_t start = strlen(BEFORE_DIGEST BEFORE_TEXT) + DIGEST_HEX_SIZE - 1;
    const size_t framing = start + strlen(AFTER_TEXT);
    const char *text =
        stored.length > framing ? arena_strndup(arena, stored.data + start, stored.length - framing) : "";
    AUTO_BUF struct buf expected = { 0 };
    wrap(text, &expected);
    if (expected.length != stored.length || memcmp(expected.data, stored.data, stored.length) != 0)
        return err_set(err, RC_BAD_CONTENT, "it is damaged, or from a later release");
    *out_text = text;
    return RC_OK;
}

static int64_t new_claim(void)
{
    int64_t claim = 0;
    random_bytes(&claim, sizeof claim);
    return claim;
}

static enum rc store_current(struct blobs *blobs, struct sql *sql, const struct subject *subject, struct err *err)
{
    const char *name = manifest_name(sql->arena, subject);
    const char *text = NULL;
    if (db_manifest_text(sql, subject, &text, err) || failpoint("manifest.before_store", err))
        return err->code;
    AUTO_BUF struct buf content = { 0 };
    if (text)
        wrap(text, &content);
    if (text ? documents_put(blobs, name, &content, err) : documents_remove(blobs, name, err))
        return err->code;
    stat_add(&writes, 1);
    return failpoint("manifest.after_store", err);
}

static enum rc write_claimed(struct blobs *blobs, struct db *db, const struct subject *subject, int64_t claim,
                             struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(db, arena);
    enum rc rc = store_current(blobs, &sql, subject, err);
    if (rc != RC_OK)
        err_prefix(err, "the manifest of %s %s", subject->kind, subject->name);
    return db_manifest_settle(&sql, subject, claim, rc == RC_OK, err) ? err->code : rc;
}

/* Concurrent saves to one run see each other's checkpoints. Each writes those that nobody has begun, then waits. */
enum rc manifests_write_new(struct blobs *blobs, struct sql *sql, int64_t run_id, struct err *err)
{
    struct subjects left;
    if (db_manifests_awaited(sql, run_id, &left, err))
        return err->code;
    for (unsigned round = 0; left.count; round++) {
        if (round)
            clock_sleep_ms(clock_backoff_ms(round, FIRST_WAIT_MS, LONGEST_WAIT_MS));
        size_t busy_count = 0;
        for (size_t i = 0; i < left.count; i++) {
            int64_t claim = new_claim();
            bool claimed = false;
            bool busy = false;
            if (db_manifest_claim_awaited(sql, &left.items[i], claim, &claimed, &busy, err) ||
                (claimed && write_claimed(blobs, sql->db, &left.items[i], claim, err)))
                return err->code;
            if (busy)
                left.items[busy_count++] = left.items[i];
        }
        left.count = busy_count;
    }
    return RC_OK;
}

enum rc manifests_write_next(struct blobs *blobs, struct db *db, bool *out_found, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(db, arena);
    struct subject subject;
    int64_t claim = new_claim();
    if (db_manifest_claim_next(&sql, claim, &subject, err))
        return err->code;
    *out_found = subject.kind != NULL;
    return *out_found ? write_claimed(blobs, db, &subject, claim, err) : RC_OK;
}
