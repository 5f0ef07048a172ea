/* The S3 driver, and the local cache that goes in front of it. */
#pragma once

#include "storage/s3_keys.h"
#include "storage/store.h"

enum s3_addressing {
    S3_ADDRESS_AUTO,    /* by host name on AWS, where the bucket's name allows it; by path elsewhere */
    S3_ADDRESS_PATH,    /* https://host/bucket/key */
    S3_ADDRESS_VIRTUAL, /* https://bucket.host/key */
};

/* How the service checks that a large body arrived as it was sent. Small ones are always signed. */
enum s3_checksum {
    S3_CHECKSUM_CRC32,
    S3_CHECKSUM_SHA256, /* the signed payload: slower, but every service knows it */
};

struct s3_config {
    const char *address;  /* s3://BUCKET or s3://BUCKET/PREFIX */
    const char *endpoint; /* NULL: AWS, by region */
    const char *region;
    enum s3_addressing addressing;
    enum s3_checksum checksum;
    const char *encryption; /* the value of x-amz-server-side-encryption; NULL: as the bucket has it */
    const char *kms_key;    /* NULL: the service's own */
    uint64_t part_bytes;    /* 0: chosen for each object */

    struct s3_keys keys; /* if `access_key` is NULL, AWS's other sources are tried: see aws_chain.h */

    int64_t retry_ms;    /* how long a request that keeps failing is tried again */
    int64_t stall_ms;    /* how long a request may go without moving a byte */
    unsigned part_slots; /* parts in flight, over all uploads */
};

/* Finds what mistakes it can without running or sending anything. */
MUST_CHECK enum rc s3_config_check(const struct s3_config *config, struct err *err);
/* Checks and copies the settings, and gets the first keys. Sends nothing to the bucket. */
MUST_CHECK enum rc store_open_s3(const struct s3_config *config, struct store **out, struct err *err);

/* Keeps up to `capacity_bytes` of an S3 store's large objects in `folder`, which one process uses at a time.
 * Takes over `inner` if it succeeds. The copies are not synced and may be wrong after a power cut: a reader that
 * finds wrong bytes reads again with STORE_READ_DIRECT. The files may be removed at any time. */
MUST_CHECK enum rc store_open_cache(struct store *inner, const char *folder, uint64_t capacity_bytes,
                                    struct store **out, struct err *err);

enum {
    S3_MAX_PARTS = 10000
};

/* The size of part `index` (from 0) of an object that is expected to have `size` bytes, or SIZE_UNKNOWN.
 * Unless `chosen_bytes` is 0 all parts are equal, and have that size if the object then fits. */
uint64_t s3_part_bytes(uint64_t chosen_bytes, uint64_t size, unsigned index);
