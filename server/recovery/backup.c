/* Backup and restore. A backup is a folder:
 *
 *     backup-of.json        the store's marker, which says whose backup this is
 *     backup.json           `format` (1), `release`, `marker`, `taken_at`, `database_only`, and the two files below as
 *                           `database` and `objects`, with `database_sha256` and `objects_sha256`. Replacing it is
 *                           what makes a new backup count
 *     database-STAMP.dump   in pg_dump's custom format
 *     objects-STAMP.txt     a line for each blob of that same snapshot: SHA-256, size, key, and "ok" or "damaged"
 *     blobs/v1/…            their bytes
 *
 * So a backup that is cut short leaves the one before it whole. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/files.h"
#include "common/json.h"
#include "common/random.h"
#include "server/cluster/dump.h"
#include "server/db/identity.h"
#include "server/db/manifests.h"
#include "server/recovery/objects.h"

#define INDEX_NAME "backup.json"
#define DUMP_PREFIX "database-"
#define LIST_PREFIX "objects-"
#define INDEX_MAX_BYTES MIB

enum {
    BACKUP_FORMAT = 1,
    STAMP_DIGITS = 12,
    FOLDER_MODE = 0700,
    FILE_MODE = 0600,
};

struct backup {
    const struct recovery *recovery;
    const char *folder;
    struct store *blobs;
    json_t *index; /* NULL: the folder holds no finished backup */
    struct inventory inventory;
};

static const char *path_in(const struct backup *backup, const char *name)
{
    return arena_printf(backup->recovery->arena, "%s/%s", backup->folder, name);
}

static const char *member_path(const struct backup *backup, const char *member)
{
    return path_in(backup, json_member_text(backup->index, member));
}

static void close_store(void *store)
{
    store_free(store);
}

static bool index_is_whole(const json_t *index)
{
    const char *members[] = { "marker", "taken_at", "database", "database_sha256", "objects", "objects_sha256" };
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (!json_member_text(index, members[i]))
            return false;
    return json_integer_value(json_object_get(index, "format")) == BACKUP_FORMAT;
}

/* `*lock` stays open for as long as the folder is in use. */
static enum rc open_backup(struct backup *backup, int how, int *lock, struct err *err)
{
    struct arena *arena = backup->recovery->arena;
    *lock = open(backup->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock < 0)
        return err_errno(err, "cannot open the backup folder %s", backup->folder);
    if (flock(*lock, how | LOCK_NB) != 0)
        return err_set(err, RC_CONFLICT, "another backup or restore is using %s", backup->folder);
    if (store_open_disk(path_in(backup, "blobs"), &backup->blobs, err))
        return err->code;
    arena_defer(arena, close_store, backup->blobs);

    AUTO_BUF struct buf text = { 0 };
    enum rc rc = file_load(path_in(backup, INDEX_NAME), INDEX_MAX_BYTES, &text, err);
    if (rc != RC_OK && rc != RC_NOT_FOUND)
        return rc;
    err_clear(err);
    backup->index = rc == RC_OK ? json_parse_stored(arena, buf_text(&text)) : NULL;
    if (rc == RC_OK && !index_is_whole(backup->index))
        return err_set(err, RC_BAD_CONTENT, "%s is damaged, or from a later release", path_in(backup, INDEX_NAME));
    return RC_OK;
}

static enum rc hash_file(const char *path, char out[DIGEST_HEX_SIZE], struct err *err)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err_errno(err, "open %s", path);
    AUTO_FREE char *piece = xmalloc(MIB);
    struct sha256 *hash = sha256_new();
    ssize_t length = 0;
    while ((length = read(fd, piece, MIB)) > 0)
        sha256_update(hash, piece, (size_t)length);
    enum rc rc = length < 0 ? err_errno(err, "read %s", path) : RC_OK;
    struct digest digest = sha256_finish(hash);
    sha256_free(hash);
    digest_hex(&digest, out);
    return rc;
}

/* Backing up */

/* Removes the dumps and lists that the index does not name. `*out_count` is how many other entries there are. */
static enum rc tidy(const struct backup *backup, bool remove, size_t *out_count, struct err *err)
{
    DIR *dir = opendir(backup->folder);
    if (!dir)
        return err_errno(err, "list %s", backup->folder);
    *out_count = 0;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        const char *name = entry->d_name;
        bool ours = (text_starts(name, DUMP_PREFIX) && text_ends(name, ".dump")) ||
                    (text_starts(name, LIST_PREFIX) && text_ends(name, ".txt"));
        *out_count += name[0] != '.' && !text_equal(name, "lost+found");
        if (remove && ours && !text_equal(name, json_member_text(backup->index, "database")) &&
            !text_equal(name, json_member_text(backup->index, "objects")))
            unlinkat(dirfd(dir), name, 0);
    }
    closedir(dir);
    return RC_OK;
}

/* A folder is this registry's from its first backup on, finished or not. Things are removed from it, so it may never
 * be anything else: least of all a data folder, which also has `blobs`. */
static enum rc claim_folder(const struct backup *backup, const char *marker, struct err *err)
{
    const char *path = path_in(backup, "backup-of.json");
    AUTO_BUF struct buf owner = { 0 };
    size_t entries = 0;
    enum rc rc = file_load(path, INDEX_MAX_BYTES, &owner, err);
    if (rc == RC_OK && text_equal(buf_text(&owner), marker))
        return RC_OK;
    if ((rc != RC_OK && rc != RC_NOT_FOUND) || tidy(backup, false, &entries, err))
        return err->code;
    if (entries) {
        err_set(err, RC_CONFLICT, "%s is neither empty nor a backup of this registry", backup->folder);
        return err_hint(err, "Name a new folder.");
    }
    err_clear(err);
    return file_replace(path, marker, strlen(marker), FILE_MODE, err);
}

static enum rc take_snapshot(struct sql *sql, void *context, struct err *err)
{
    struct backup *backup = context;
    if (db_inventory(sql, &backup->inventory, err))
        return err->code;
    return cluster_dump(sql, backup->recovery->postgres_dir, member_path(backup, "database"), err);
}

static enum rc write_list(const struct backup *backup, struct err *err)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < backup->inventory.count; i++) {
        const struct inventory_blob *blob = &backup->inventory.items[i];
        buf_printf(&text, "%s %" PRIu64 " %s %s\n", DIGEST_HEX(&blob->digest), blob->size, blob->key,
                   blob->damaged ? "damaged" : "ok");
    }
    return file_replace(member_path(backup, "objects"), buf_text(&text), text.length, FILE_MODE, err);
}

static enum rc write_index(const struct backup *backup, struct err *err)
{
    char dump_hash[DIGEST_HEX_SIZE];
    char list_hash[DIGEST_HEX_SIZE];
    if (hash_file(member_path(backup, "database"), dump_hash, err) ||
        hash_file(member_path(backup, "objects"), list_hash, err))
        return err->code;
    json_object_set_new(backup->index, "database_sha256", json_string(dump_hash));
    json_object_set_new(backup->index, "objects_sha256", json_string(list_hash));
    AUTO_BUF struct buf text = { 0 };
    json_write(&text, backup->index, 2);
    buf_putc(&text, '\n');
    if (failpoint("backup.before_index", err))
        return err->code;
    return file_replace(path_in(backup, INDEX_NAME), text.data, text.length, FILE_MODE, err);
}

static json_t *new_index(struct arena *arena, const char *marker, bool database_only)
{
    char stamp[STAMP_DIGITS + 1];
    random_hex(stamp, STAMP_DIGITS);
    return arena_json(arena, json_pack("{s:i, s:s, s:o, s:o, s:b, s:s, s:s}", "format", BACKUP_FORMAT, "release",
                                       ckptd_version, "marker", json_from_text(marker), "taken_at",
                                       json_from_time(clock_unix_us()), "database_only", database_only, "database",
                                       arena_printf(arena, DUMP_PREFIX "%s.dump", stamp), "objects",
                                       arena_printf(arena, LIST_PREFIX "%s.txt", stamp)));
}

static enum rc report_bad_copies(size_t count, const char *hint, struct err *err)
{
    if (count == 0)
        return RC_OK;
    err_set(err, RC_DAMAGED_BLOB, "all else is done, but %zu damaged or missing blob%s could not be copied", count,
            plural(count));
    return err_hint(err, "%s", hint);
}

enum rc recovery_backup(const struct recovery *recovery, const char *folder, bool database_only, struct err *err)
{
    struct backup backup = { .recovery = recovery, .folder = folder };
    struct sql sql = db_sql(recovery->db, recovery->arena);
    AUTO_FD int lock = -1;
    const char *marker = NULL;
    if (dir_make(folder, FOLDER_MODE, err) || open_backup(&backup, LOCK_EX, &lock, err) ||
        object_text(recovery->store, recovery->arena, MARKER_KEY, &marker, err) ||
        claim_folder(&backup, marker ? marker : "", err))
        return err->code;
    if (database_only && backup.index && !json_is_true(json_object_get(backup.index, "database_only"))) {
        err_set(err, RC_CONFLICT, "%s holds a full backup, which one of the database alone would spoil", folder);
        return err_hint(err, "Leave out --database-only, or name another folder.");
    }

    backup.index = new_index(recovery->arena, marker, database_only);
    struct copy_plan plan = {
        .inventory = &backup.inventory,
        .from = recovery->store,
        .to = backup.blobs,
        .spool_dir = path_in(&backup, "copying"),
        .out = recovery->out,
    };
    size_t bad_count = 0;
    size_t entries = 0;
    if ((!database_only && blobs_pause_removal(recovery->blobs, err)) ||
        db_snapshot(&sql, take_snapshot, &backup, err) || failpoint("backup.after_dump", err) ||
        write_list(&backup, err) || (!database_only && objects_copy(&plan, &bad_count, err)) ||
        write_index(&backup, err) || tidy(&backup, true, &entries, err) ||
        objects_prune(backup.blobs, &backup.inventory, err))
        return err->code;
    fprintf(recovery->out, "%s holds the %s as of %s.\n", folder, database_only ? "database" : "registry",
            json_member_text(backup.index, "taken_at"));
    return report_bad_copies(bad_count, "`ckptd fsck` names the checkpoints; uploading their files again heals them.",
                             err);
}

/* Restoring */

static enum rc check_file(const struct backup *backup, const char *member, struct err *err)
{
    char hash[DIGEST_HEX_SIZE];
    const char *expected = json_member_text(backup->index, arena_printf(backup->recovery->arena, "%s_sha256", member));
    if (hash_file(member_path(backup, member), hash, err))
        return err->code;
    if (text_equal(hash, expected))
        return RC_OK;
    return err_set(err, RC_BAD_CONTENT, "%s has changed since the backup was taken", member_path(backup, member));
}

static enum rc read_list(struct backup *backup, struct err *err)
{
    struct arena *arena = backup->recovery->arena;
    struct inventory *inventory = &backup->inventory;
    AUTO_BUF struct buf text = { 0 };
    if (file_load(member_path(backup, "objects"), SIZE_MAX / 2, &text, err))
        return err->code;
    char *rest = arena_strdup(arena, buf_text(&text));
    for (char *line; (line = strsep(&rest, "\n")) && line[0];) {
        inventory->items = arena_grow(arena, inventory->items, inventory->count, sizeof *inventory->items);
        struct inventory_blob *blob = &inventory->items[inventory->count++];
        const char *digest = strsep(&line, " ");
        const char *size = strsep(&line, " ");
        blob->key = strsep(&line, " ");
        blob->damaged = text_equal(line, "damaged");
        if (!line || !parse_u64(size, &blob->size) || digest_parse(digest, &blob->digest, err))
            return err_set(err, RC_BAD_CONTENT, "line %zu of %s makes no sense", inventory->count,
                           member_path(backup, "objects"));
    }
    return RC_OK;
}

static enum rc check_target(const struct backup *backup, bool *out_has_marker, struct err *err)
{
    const struct recovery *recovery = backup->recovery;
    const char *marker = NULL;
    struct listing present = { 0 };
    struct sql sql = db_sql(recovery->db, recovery->arena);
    struct identity_row identity = { 0 };
    bool is_empty = false;
    /* A server that was started on the empty database, and refused, has left tables but no registry. */
    if (db_is_empty(recovery->db, &is_empty, err) || (!is_empty && db_identity_get(&sql, &identity, err)) ||
        object_text(recovery->store, recovery->arena, MARKER_KEY, &marker, err) ||
        (!marker && listing_take(recovery->store, recovery->arena, BLOB_KEY_PREFIX, &present, err)))
        return err->code;
    if (identity.id) {
        err_set(err, RC_CONFLICT, "the database holds a registry already; nothing was changed");
        return err_hint(err, "Restore into a new --data folder, or an empty --database.");
    }
    if (marker ? !text_equal(marker, json_member_text(backup->index, "marker")) : present.count > 0) {
        err_set(err, RC_CONFLICT, "the store %s is another registry's; nothing was changed",
                store_address(recovery->store));
        return err_hint(err, "Restore into a new --data folder, or an empty --store prefix.");
    }
    if (!marker && json_is_true(json_object_get(backup->index, "database_only"))) {
        err_set(err, RC_CONFLICT, "this backup is of the database alone, and %s is empty",
                store_address(recovery->store));
        return err_hint(err, "Name the registry's own store, with --data or --store.");
    }
    *out_has_marker = marker != NULL;
    return RC_OK;
}

/* The marker comes first and the database last, so that no server starts on half a restore. */
enum rc recovery_restore(const struct recovery *recovery, const char *folder, const char *spool_dir, struct err *err)
{
    struct backup backup = { .recovery = recovery, .folder = folder };
    struct sql sql = db_sql(recovery->db, recovery->arena);
    AUTO_FD int lock = -1;
    if (open_backup(&backup, LOCK_SH, &lock, err))
        return err->code;
    if (!backup.index) {
        err_set(err, RC_NOT_FOUND, "%s holds no finished backup: it has no " INDEX_NAME, folder);
        return err_hint(err, "Name the folder that was given to `ckptd backup`.");
    }
    const char *marker = json_member_text(backup.index, "marker");
    bool with_blobs = !json_is_true(json_object_get(backup.index, "database_only"));
    struct copy_plan plan = { .inventory = &backup.inventory,
                              .from = backup.blobs,
                              .to = recovery->store,
                              .spool_dir = spool_dir,
                              .out = recovery->out };
    bool has_marker = false;
    size_t bad_count = 0;
    struct listing manifests;
    if (check_file(&backup, "database", err) || check_file(&backup, "objects", err) || read_list(&backup, err) ||
        check_target(&backup, &has_marker, err) ||
        (!has_marker && store_put(recovery->store, MARKER_KEY, marker, strlen(marker), true, err)) ||
        (with_blobs && objects_copy(&plan, &bad_count, err)) || failpoint("restore.before_database", err) ||
        listing_take(recovery->store, recovery->arena, MANIFEST_KEY_PREFIX, &manifests, err) ||
        cluster_undump(&sql, recovery->postgres_dir, member_path(&backup, "database"), err) ||
        db_migrate(recovery->db, err) || db_manifests_drop_claims(&sql, err) ||
        (manifests.count == 0 && db_manifests_mark_all_stale(&sql, err)) ||
        blobs_attach(recovery->blobs, ATTACH_EXISTING, err))
        return err->code;

    fprintf(recovery->out, "Restored the registry as of %s.\n", json_member_text(backup.index, "taken_at"));
    if (manifests.count)
        fputs("The store was in use before: `ckptd rebuild` brings back what was saved to it after the backup.\n",
              recovery->out);
    fputs("GC is off, and no manifest is written, until `ckptd adopt`.\n", recovery->out);
    return report_bad_copies(bad_count, "`ckptd fsck` marks them and names their checkpoints.", err);
}
