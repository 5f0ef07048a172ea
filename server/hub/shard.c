#include "server/hub/shard.h"

#include <endian.h>
#include <string.h>

#include "server/hub/xorb.h"

#define HAS_PROOFS (UINT32_C(1) << 31)
#define HAS_DIGEST (UINT32_C(1) << 30)

enum {
    SHARD_VERSION = 2,
};

/* Every part of a shard has this form. */
struct record {
    uint8_t hash[DIGEST_BYTES];
    uint32_t words[4];
};

static enum rc refuse(const char *fault, struct err *err)
{
    err_set(err, RC_BAD_CONTENT, "the Xet shard %s", fault);
    return err_hint(err, "Push again. If that fails too, set HF_HUB_DISABLE_XET=1.");
}

static enum rc read_record(struct source *shard, uint64_t offset, struct record *out, struct err *err)
{
    if (offset > shard->size || shard->size - offset < sizeof *out)
        return refuse("is cut short", err);
    if (source_read(shard, offset, out, sizeof *out, err))
        return err->code;
    for (size_t i = 0; i < COUNT_OF(out->words); i++)
        out->words[i] = le32toh(out->words[i]);
    return RC_OK;
}

/* Xet stores a hash, even a SHA-256, as four little-endian numbers. */
static struct digest hash_of(const struct record *record)
{
    struct digest digest;
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        digest.bytes[i] = record->hash[i ^ (sizeof(uint64_t) - 1)];
    return digest;
}

static bool ends_files(const struct record *record)
{
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        if (record->hash[i] != UINT8_MAX)
            return false;
    return true;
}

enum rc shard_read_term(struct source *shard, const struct shard_file *file, uint32_t index, struct shard_term *out,
                        struct err *err)
{
    struct record record = { 0 };
    if (read_record(shard, file->terms_offset + (uint64_t)index * sizeof record, &record, err))
        return err->code;
    *out = (struct shard_term){ .size = record.words[1], .first_chunk = record.words[2], .end_chunk = record.words[3] };
    const struct digest xorb = hash_of(&record);
    digest_hex(&xorb, out->xorb);
    if (out->first_chunk >= out->end_chunk || out->end_chunk > XORB_MOST_CHUNKS)
        return refuse("names chunks that no xorb can have", err);
    return RC_OK;
}

enum rc shard_next_file(struct source *shard, uint64_t *offset, struct shard_file *out, bool *out_found,
                        struct err *err)
{
    struct record record = { 0 };
    if (*offset == 0) {
        if (read_record(shard, 0, &record, err))
            return err->code;
        if (record.words[0] != SHARD_VERSION || record.words[1] != 0)
            return refuse("has a version that this server does not know", err);
        *offset = sizeof record;
    }
    if (read_record(shard, *offset, &record, err))
        return err->code;
    *out_found = !ends_files(&record);
    if (!*out_found)
        return RC_OK;
    const uint32_t flags = record.words[0];
    *out = (struct shard_file){ .has_digest = flags & HAS_DIGEST,
                                .term_count = record.words[1],
                                .terms_offset = *offset + sizeof record };
    for (uint32_t i = 0; i < out->term_count; i++) {
        struct shard_term term = { 0 };
        if (shard_read_term(shard, out, i, &term, err))
            return err->code;
        out->size += term.size;
    }
    *offset = out->terms_offset + (uint64_t)out->term_count * (flags & HAS_PROOFS ? 2 : 1) * sizeof record;
    if (!out->has_digest || read_record(shard, *offset, &record, err))
        return err->code;
    out->digest = hash_of(&record);
    *offset += sizeof record;
    return RC_OK;
}
