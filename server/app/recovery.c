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
      .help = "Leave out the stored files, for a store that is protected in another way." },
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
      .help = "Copy the database and the stored files to a folder, while servers run; again, only what is new.",
      .needs = "database store blobs identity",
      .data = DATA_SHARED,
      .flags = backup_flags,
      .run = backup },
    { .name = "restore",
      .arguments = "DIR",
      .help = "Bring a backup into an empty database, and a store that is empty or the same registry's.",
      .needs = "database store blobs recovery",
      .data = DATA_CREATE,
      .run = restore },
    { .name = "rebuild",
      .help = "Bring every checkpoint in the store back into a database that is empty or out of date.",
      .needs = "database store blobs",
      .data = DATA_CREATE,
      .run = rebuild },
    { .name = "fsck",
      .help = "Read every stored byte, and check the database and the manifests against the store.",
      .needs = "database store blobs identity",
      .data = DATA_SHARED,
      .flags = fsck_flags,
      .run = fsck },
    { .name = "migrate-store",
      .arguments = "s3://BUCKET/PREFIX",
      .help = "Move the registry from DATA/blobs to S3: once beside the server, then once more with it stopped.",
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
