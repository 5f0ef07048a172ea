/* Opens the store: DATA/blobs, or a bucket with a cache in DATA/cache. */
#include "server/app/store.h"

#include <string.h>

#include "common/files.h"
#include "server/app/features.h"
#include "storage/aws_chain.h"
#include "storage/s3.h"

#define SECRET_MAX_BYTES (64 * KIB)

static struct {
    const char *store;
    const char *endpoint;
    const char *region;
    const char *addressing;
    const char *checksum;
    const char *encryption;
    const char *kms_key;
    uint64_t part_bytes;
    int64_t retry_ms;
    int64_t stall_ms;
    uint64_t part_slots;
    uint64_t cache_bytes;
} settings;

static const struct flag flags[] = {
    { .name = "store",
      .type = FLAG_TEXT,
      .target = &settings.store,
      .initial = "disk",
      .value = "ADDRESS",
      .help = "Where the bytes are kept: disk, which is DATA/blobs, or s3://BUCKET/PREFIX." },
    { .name = "s3-endpoint",
      .type = FLAG_TEXT,
      .target = &settings.endpoint,
      .value = "URL",
      .help = "The S3 service, as a scheme, a host and a port. By default AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, or "
              "AWS itself. SSL_CERT_FILE names a private certificate authority, and the usual proxy variables apply." },
    { .name = "s3-region",
      .type = FLAG_TEXT,
      .target = &settings.region,
      .value = "NAME",
      .help = "The bucket's region; by default AWS_REGION, AWS_DEFAULT_REGION, or us-east-1. Garage's is `garage`. An "
              "AWS profile's region and endpoint are not read." },
    { .name = "s3-addressing",
      .type = FLAG_CHOICE,
      .target = &settings.addressing,
      .initial = "auto",
      .value = "auto|path|virtual",
      .help = "Whether the path or the host name carries the bucket. `auto` takes the host name on AWS, unless the "
              "bucket's name has a dot, and the path elsewhere." },
    { .name = "s3-checksum",
      .type = FLAG_CHOICE,
      .target = &settings.checksum,
      .initial = "crc32",
      .value = "crc32|sha256",
      .help = "How S3 checks what it receives. Choose sha256, which takes more CPU, if the service refuses "
              "x-amz-checksum-crc32." },
    { .name = "s3-encryption",
      .type = FLAG_CHOICE,
      .target = &settings.encryption,
      .initial = "bucket",
      .value = "bucket|AES256|aws:kms|aws:kms:dsse",
      .help = "The encryption that S3 is asked to give new objects; `bucket` asks for none, so the bucket's default "
              "applies. Give it to every server and command. The copies in DATA are not encrypted." },
    { .name = "s3-kms-key",
      .type = FLAG_TEXT,
      .target = &settings.kms_key,
      .value = "ARN",
      .help = "The key for --s3-encryption aws:kms; by default the one that AWS manages for S3. A key of your own "
              "needs the permissions kms:GenerateDataKey and kms:Decrypt." },
    { .name = "s3-part-size",
      .type = FLAG_SIZE,
      .target = &settings.part_bytes,
      .initial = "0",
      .help = "Makes all parts of an upload but the last equal, as Cloudflare R2 demands (5MiB to 5GiB). A file of "
              "unknown length may then have 10,000 parts, which is 625GiB with 64MiB. 0: parts have 8MiB, and grow for "
              "large files." },
    { .name = "s3-retry-for",
      .type = FLAG_DURATION,
      .target = &settings.retry_ms,
      .initial = "10s",
      .help = "How long a failing request to S3 is repeated before the client gets 503." },
    { .name = "s3-timeout",
      .type = FLAG_DURATION,
      .target = &settings.stall_ms,
      .initial = "20s",
      .min = 100,
      .max = (uint64_t)24 * 3600 * 1000,
      .help = "How long a request to S3 may go without moving a byte before it is repeated. Completing an upload may "
              "take ten times as long." },
    { .name = "s3-parallel-parts",
      .type = FLAG_COUNT,
      .target = &settings.part_slots,
      .initial = "32",
      .min = 1,
      .max = 1024,
      .help = "Parts on their way to S3 at once, over all uploads; one upload sends up to 8." },
    { .name = "cache-size",
      .type = FLAG_SIZE,
      .target = &settings.cache_bytes,
      .initial = "20GiB",
      .help = "The most that DATA/cache keeps of an S3 store; 0 turns the cache off. Make it at least as large as a "
              "checkpoint that many hosts pull, so that they share one read from S3. It leaves 1GiB of its disk free, "
              "and its files may be deleted at any time." },
    { 0 },
};

/* From the variable `name`, or from the file that NAME_FILE names. */
static enum rc read_secret(struct arena *arena, const char *name, const char **out, struct err *err)
{
    const char *path = aws_variable(arena_printf(arena, "%s_FILE", name), NULL);
    *out = aws_variable(name, NULL);
    if (*out || !path)
        return RC_OK;
    AUTO_BUF struct buf text = { 0 };
    if (file_load(path, SECRET_MAX_BYTES, &text, err))
        return err_prefix(err, "%s_FILE", name);
    *out = arena_strndup(arena, buf_text(&text), strcspn(buf_text(&text), "\r\n"));
    return RC_OK;
}

static enum s3_addressing chosen_addressing(void)
{
    if (text_equal(settings.addressing, "auto"))
        return S3_ADDRESS_AUTO;
    return text_equal(settings.addressing, "path") ? S3_ADDRESS_PATH : S3_ADDRESS_VIRTUAL;
}

static enum rc make_config(struct app *app, const char *address, struct s3_config *out, struct err *err)
{
    const char *usual_endpoint = aws_variable("AWS_ENDPOINT_URL_S3", aws_variable("AWS_ENDPOINT_URL", NULL));
    const char *usual_region = aws_variable("AWS_REGION", aws_variable("AWS_DEFAULT_REGION", "us-east-1"));
    struct s3_config config = {
        .address = address,
        .endpoint = settings.endpoint ? settings.endpoint : usual_endpoint,
        .region = settings.region ? settings.region : usual_region,
        .addressing = chosen_addressing(),
        .checksum = text_equal(settings.checksum, "crc32") ? S3_CHECKSUM_CRC32 : S3_CHECKSUM_SHA256,
        .encryption = text_equal(settings.encryption, "bucket") ? NULL : settings.encryption,
        .kms_key = settings.kms_key && settings.kms_key[0] ? settings.kms_key : NULL,
        .part_bytes = settings.part_bytes,
        .retry_ms = settings.retry_ms,
        .stall_ms = settings.stall_ms,
        .part_slots = (unsigned)settings.part_slots,
    };
    if (read_secret(app->arena, "AWS_ACCESS_KEY_ID", &config.keys.access_key, err) ||
        read_secret(app->arena, "AWS_SECRET_ACCESS_KEY", &config.keys.secret_key, err) ||
        read_secret(app->arena, "AWS_SESSION_TOKEN", &config.keys.session_token, err))
        return err->code;
    *out = config;
    return RC_OK;
}

enum rc app_open_s3(struct app *app, const char *address, struct store **out, struct err *err)
{
    struct s3_config config;
    return make_config(app, address, &config, err) ? err->code : store_open_s3(&config, out, err);
}

static bool on_disk(void)
{
    return text_equal(settings.store, "disk");
}

/* A mistake in the settings is caught before a database is made. A role is asked only at the start: its failure may
 * pass, and so must not end ckptd with the status of such a mistake. */
static enum rc configure(struct app *app, struct err *err)
{
    struct s3_config config;
    if (on_disk())
        return RC_OK;
    return make_config(app, settings.store, &config, err) ? err->code : s3_config_check(&config, err);
}

static enum rc start(struct app *app, struct err *err)
{
    if (on_disk())
        return store_open_disk(app_data_path(app, "blobs"), &app->store, err);
    struct store *s3 = NULL;
    if (app_open_s3(app, settings.store, &s3, err))
        return err->code;
    /* Commands may run beside the server, whose cache it is. */
    if (!app->serving) {
        app->store = s3;
    } else if (store_open_cache(s3, app_data_path(app, "cache"), settings.cache_bytes, &app->store, err)) {
        store_free(s3);
        return err->code;
    }
    return RC_OK;
}

static void stop(struct app *app)
{
    store_free(TAKE(app->store));
}

const struct feature store_feature = {
    .name = "store",
    .title = "Store",
    .flags = flags,
    .configure = configure,
    .start = start,
    .stop = stop,
};
