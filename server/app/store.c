/* Opens the store. */
#include "storage/store.h"
#include "server/app/features.h"

static enum rc start(struct app *app, struct err *err)
{
    return store_open_disk(app_data_path(app, "blobs"), &app->store, err);
}

static void stop(struct app *app)
{
    store_free(TAKE(app->store));
}

const struct feature store_feature = { .name = "store", .start = start, .stop = stop };
