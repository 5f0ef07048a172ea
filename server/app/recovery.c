/* The commands that check, copy and bring back a registry. */
#include "server/recovery/recovery.h"
#include "server/app/features.h"
#include "server/app/store.h"

static bool database_only;
static bool quick;
static bool repair;

static struct recovery recovery_of(struct app *app)
{
    /* So that its lines and the log's come out in order. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    return (struct recovery){
        .arena = app->arena,
        .db = app->db,
        .store = app->store,
        .blobs = app->blobs,
        .postgres_dir = app->postgres_dir,
        .out = stdout,
    };
}

static enum rc backup(struct app *app, const struct strings *arguments, struct err *err)
{
    struct recovery recovery = recovery_of(app);
    return recovery_backup(&recovery, arguments->items[0], database_only, err);
}

static enum rc restore(struct app *app, const struct strings *arguments, struct err *err)
{
    struct recovery recovery = recovery_of(app);
    return recovery_restore(&recovery, arguments->items[0], app_data_path(app, "restoring"), err);
}

static enum rc rebuild(struct app *app, const struct strings *arguments, struct err *err)
{
    (void)arguments;
    struct recovery recovery = recovery_of(app);
    return recovery_rebuild(&recovery, err);
}

static enum rc fsck(struct app *app, const struct strings *arguments, struct err *err)
{
    (void)arguments;
    struct recovery recovery = recovery_of(app);
    return recovery_fsck(&recovery, quick, repair, err);
}

static enum rc migrate_store(struct app *app, const struct strings *arguments, struct err *err)
{
    /* The source is the disk whatever --store says, which may name the target already. */
    struct recovery recovery = recovery_of(app);
    struct store *target = NULL;
    recovery.store = NULL;
    bool failed = store_open_disk(app_data_path(app, "blobs"), &recovery.store, err) ||
                  app_open_s3(app, arguments->items[0], &target, err) ||
                  recovery_migrate_store(&recovery, target, app->owns_data, err);
    store_free(target);
    store_free(recovery.store);
    return failed ? err->code : RC_OK;
}

static const struct flag backup_flags[] = {
    { .name = "database-only",
      .type = FLAG_BOOL,
      .target = &database_only,
      .no_variable = true,
      .help = "Leave out the stored files, for a bucket that is versioned or replicated." },
    { 0 },
};

static const struct flag fsck_flags[] = {
    { .name = "quick",
      .type = FLAG_BOOL,
      .target = &quick,
      .no_variable = true,
      .help = "Check only that each stored file is there and has its size." },
    { .name = "repair",
      .type = FLAG_BOOL,
      .target = &repair,
      .no_variable = true,
      .help = "Write the manifests that are missing or wrong again, from the database." },
    { 0 },
};

static const struct command commands[] = {
    { .name = "backup",
      .arguments = "DIR",
      .help = "Copy the database and the stored files to a folder, while servers go on working.",
      .details = "The backup is of one instant. Each copy is checked against its SHA-256. A damaged file is left out, "
                 "and is named unless the registry has marked it already.\n"
                 "A folder holds one backup. Running the command again copies only the new files, switches to the new "
                 "backup, and then removes what that no longer needs. Until the switch, the old backup is whole. Files "
                 "that are there already are not read again.\n"
                 "It needs a pg_dump that is as new as the database server, and names the package if there is none.",
      .needs = "database store blobs identity",
      .data = DATA_SHARED,
      .flags = backup_flags,
      .run = backup },
    { .name = "restore",
      .arguments = "DIR",
      .help = "Bring a backup into an empty database.",
      .details = "For the embedded database, use a new --data folder or move DATA/postgres away. The store must be "
                 "empty or this registry's own, and gets only the files that it lacks. A backup of a disk can be "
                 "restored to S3, and the other way round.\n"
                 "No server starts on a restore that is half done. If the store has survived, run `ckptd rebuild` "
                 "next, to add what was saved after the backup. Then run `ckptd adopt`.",
      .needs = "database store blobs recovery",
      .data = DATA_CREATE,
      .run = restore },
    { .name = "rebuild",
      .help = "Bring every checkpoint in the store back into a database that is empty or out of date.",
      .details =
          "Stop the server that uses the data folder first. A rebuild reads every file that the database does not "
          "know, so it takes as long as downloading them. It writes "
          "nothing to the store, and no server starts until it has finished. Run `ckptd adopt` afterwards.\n"
          "Where the two differ the store wins, except for changes that the database has not written there yet. A "
          "checkpoint whose bytes are lost comes back as damaged. One that was purged after the backup stays, also as "
          "damaged: delete it again.",
      .needs = "database store blobs",
      .data = DATA_CREATE,
      .run = rebuild },
    { .name = "fsck",
      .help = "Read every stored byte, and check the database and the manifests against the store.",
      .details = "It runs beside servers, and removes nothing that the registry uses. It marks lost and changed files "
                 "as damaged, and names their checkpoints. An object that the database does not know is named too, but "
                 "is left alone and is no failure.\n"
                 "A manifest that is missing or wrong is mended by --repair, and one that the database does not know "
                 "is brought back by `ckptd rebuild`. If totals disagree with their rows, restore a backup or rebuild "
                 "into an empty database.",
      .needs = "database store blobs identity",
      .data = DATA_SHARED,
      .flags = fsck_flags,
      .run = fsck },
    { .name = "migrate-store",
      .arguments = "s3://BUCKET/PREFIX",
      .help = "Move the registry's files from DATA/blobs to S3.",
      .details =
          "Run it beside the server, to copy what is there now. Then stop every server and run it again, which copies "
          "the rest and switches. From then on, start the servers with --store s3://BUCKET/PREFIX.\n"
          "The prefix must be empty at first. Each file is checked against its SHA-256, and no free disk space is "
          "needed. The files also stay on the disk: delete DATA/blobs once `ckptd fsck` passes on the bucket.",
      .needs = "database store",
      .data = DATA_SHARED,
      .run = migrate_store },
    { 0 },
};

static enum rc configure(struct app *app, struct err *err)
{
    (void)err;
    app->no_schema = app->command->run == restore;
    return RC_OK;
}

const struct feature recovery_feature = { .name = "recovery", .commands = commands, .configure = configure };
