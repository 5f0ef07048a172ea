/* The requests that make up an upload. s3_write.c decides when each is sent. */
#include <arpa/inet.h>
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>

#include "common/digest.h"
#include "common/failpoint.h"
#include "common/files.h"
#include "common/stats.h"
#include "storage/s3_client.h"

#define CHECKSUM_CHUNK_BYTES (256 * KIB)

enum {
    COMPLETE_STALL_FACTOR = 10
};

STAT_COUNTER(bytes_written, "ckptd_s3_written_bytes_total", "Bytes of large objects written to S3.");

struct spool_source {
    struct source source;
    int fd; /* borrowed */
};

static enum rc read_spool(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    return file_read_at(((struct spool_source *)source)->fd, offset, out, length, err);
}

static bool is_wanted(void *context)
{
    return !atomic_load(&((struct s3_upload *)context)->cancelled);
}

static bool on_progress(void *context, uint64_t sent_bytes, uint64_t received_bytes)
{
    (void)sent_bytes, (void)received_bytes;
    return is_wanted(context);
}

static bool uses_crc(const struct s3_upload *upload)
{
    return upload->s3->checksum == S3_CHECKSUM_CRC32;
}

enum rc s3_upload_create(struct s3_upload *upload, bool *out_transient, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct s3_request request = {
        .method = "POST",
        .key = upload->key,
        .query = { { "uploads", "" } },
        .headers = { { "content-type", S3_CONTENT_TYPE },
                     { "x-amz-checksum-algorithm", uses_crc(upload) ? "CRC32" : NULL } },
        .makes_object = true,
        .fetch = { .body = "", .context = upload },
        .result_name = "InitiateMultipartUploadResult",
        .may_retry = is_wanted,
    };
    struct s3_reply reply;
    enum rc rc = s3_call(upload->s3, arena, &request, &reply, err);
    *out_transient = reply.transient;
    upload->repeated |= rc != RC_OK || reply.tries > 1;
    if (rc != RC_OK)
        return rc;
    const char *id = xml_text(reply.xml, "UploadId");
    if (!id || !id[0])
        return err_set(err, RC_IO, "S3 began an upload of %s without giving its id", upload->key);
    upload->id = xstrdup(id);
    return RC_OK;
}

/* Sets the part's CRC, or else `hash`. */
static enum rc checksum_part(const struct s3_upload *upload, struct s3_part *part, char hash[DIGEST_HEX_SIZE],
                             struct err *err)
{
    AUTO_FREE char *chunk = xmalloc(CHECKSUM_CHUNK_BYTES);
    struct sha256 *sha = uses_crc(upload) ? NULL : sha256_new();
    uint32_t crc = 0;
    enum rc rc = RC_OK;
    for (uint64_t done = 0; done < part->length; done += CHECKSUM_CHUNK_BYTES) {
        size_t length = min_u64(CHECKSUM_CHUNK_BYTES, part->length - done);
        rc = file_read_at(upload->spool, part->offset + done, chunk, length, err);
        if (rc != RC_OK)
            break;
        if (sha)
            sha256_update(sha, chunk, length);
        else
            crc = libdeflate_crc32(crc, chunk, length);
    }
    if (sha) {
        struct digest digest = sha256_finish(sha);
        digest_hex(&digest, hash);
        sha256_free(sha);
    } else {
        AUTO_BUF struct buf text = { 0 };
        crc = htonl(crc);
        base64_encode(&text, &crc, sizeof crc);
        memcpy(part->crc, text.data, sizeof part->crc);
    }
    return rc;
}

enum rc s3_upload_send(struct s3_upload *upload, struct s3_part *part, bool *out_transient, struct err *err)
{
    *out_transient = false;
    char hash[DIGEST_HEX_SIZE] = "UNSIGNED-PAYLOAD";
    if (checksum_part(upload, part, hash, err))
        return err->code;

    AUTO_ARENA struct arena *arena = arena_new();
    struct spool_source spool = { { .size = part->offset + part->length, .read = read_spool }, upload->spool };
    struct s3_request request = {
        .method = "PUT",
        .key = upload->key,
        .query = { { "partNumber", part->number ? arena_printf(arena, "%u", part->number) : NULL },
                   { "uploadId", part->number ? upload->id : NULL } },
        .headers = { { "content-type", S3_CONTENT_TYPE },
                     { "x-amz-checksum-crc32", uses_crc(upload) ? part->crc : NULL } },
        .makes_object = part->number == 0,
        .fetch = { .body_source = &spool.source,
                   .body_offset = part->offset,
                   .body_length = part->length,
                   .on_progress = on_progress,
                   .context = upload },
        .payload_hash = hash,
        .may_retry = is_wanted,
    };
    struct s3_reply reply;
    if (s3_call(upload->s3, arena, &request, &reply, err)) {
        *out_transient = reply.transient;
        return err->code;
    }
    const char *etag = fetch_header(&reply.response, "ETag");
    if (!etag)
        return err_set(err, RC_IO, "S3 took bytes of %s without giving their ETag", upload->key);
    part->etag = xstrdup(etag);
    stat_add(&bytes_written, (int64_t)part->length);
    return RC_OK;
}

static void write_part_list(const struct s3_upload *upload, const struct s3_part *parts, size_t count, struct buf *out)
{
    buf_puts(out, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (size_t i = 0; i < count; i++) {
        buf_printf(out, "<Part><PartNumber>%u</PartNumber>", parts[i].number);
        xml_write(out, "ETag", parts[i].etag);
        if (uses_crc(upload))
            xml_write(out, "ChecksumCRC32", parts[i].crc);
        buf_puts(out, "</Part>");
    }
    buf_puts(out, "</CompleteMultipartUpload>");
}

enum rc s3_upload_complete(struct s3_upload *upload, const struct s3_part *parts, size_t count, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_BUF struct buf list = { 0 };
    write_part_list(upload, parts, count, &list);
    struct s3_request request = {
        .method = "POST",
        .key = upload->key,
        .query = { { "uploadId", upload->id } },
        .headers = { { "content-type", "application/xml" } },
        .fetch = { .body = list.data,
                   .body_length = list.length,
                   .stall_timeout_ms = COMPLETE_STALL_FACTOR * upload->s3->stall_ms },
        .result_name = "CompleteMultipartUploadResult",
    };
    if (failpoint("s3.before_complete", err))
        return err->code;
    struct s3_reply reply;
    if (s3_call(upload->s3, arena, &request, &reply, err) == RC_OK)
        return RC_OK;

    /* A try whose reply was lost may have succeeded, and then the next finds no such upload. The key is ours alone,
     * so an object of the right size is the one we sent. */
    AUTO_ERR struct err probe_err = { 0 };
    struct store_range probe = { .key = upload->key, .size = parts[count - 1].offset + parts[count - 1].length };
    if (s3_stream(&upload->s3->store, &probe, NULL, NULL, &probe_err))
        return err->code;
    err_clear(err);
    return RC_OK;
}

static bool never(void *context)
{
    (void)context;
    return false;
}

enum rc s3_upload_abort(struct s3 *s3, const char *key, const char *id, bool once, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct s3_request request = {
        .method = "DELETE",
        .key = key,
        .query = { { "uploadId", id } },
        .may_retry = once ? never : NULL,
    };
    struct s3_reply reply;
    if (s3_call(s3, arena, &request, &reply, err) && !text_equal(reply.error_code, "NoSuchUpload"))
        return err->code;
    err_clear(err);
    return RC_OK;
}

/* One page is enough: a key has one writer, which leaves at most an upload for each of its tries. */
enum rc s3_discard_staged(struct store *store, const char *key, struct err *err)
{
    struct s3 *s3 = (struct s3 *)store;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *full_key = arena_printf(arena, "%s%s", s3->prefix, key);
    struct s3_request request = {
        .method = "GET",
        .query = { { "uploads", "" }, { "prefix", full_key } },
        .result_name = "ListMultipartUploadsResult",
    };
    struct s3_reply reply;
    if (s3_call(s3, arena, &request, &reply, err))
        return err->code;
    for (const struct xml *upload = reply.xml->children; upload; upload = upload->next) {
        const char *id = xml_text(upload, "UploadId");
        if (id && id[0] && text_equal(xml_text(upload, "Key"), full_key) && s3_upload_abort(s3, key, id, false, err))
            return err->code;
    }
    return RC_OK;
}
