/* The write side of Xet, as far as a client needs it: it sends xorbs, then a shard that makes files of them.
 *
 * A client remembers for weeks which xorbs an address has. So each upload gets an address of its own, and its xorbs can
 * go as soon as its files are stored. */
#include <string.h>

#include "common/clock.h"
#include "common/random.h"
#include "server/blobs/pieces.h"
#include "server/hub/shard.h"
#include "server/hub/writes.h"
#include "server/hub/xorb.h"
#include "server/registry/projects.h"
#include "server/registry/push_ending.h"

#define INDEX_SUFFIX ".index"

enum {
    UPLOAD_DIGITS = 32,
    PREFIX_DIGITS = 16,
    /* A client whose reply was lost sends its shard again, and a large upload sends several. */
    USED_IDLE_MS = 10 * 60 * 1000,
    UNUSED_IDLE_MS = 60 * 60 * 1000,
};

enum rc hub_xet_token(struct request *req, struct err *err)
{
    struct hub_write *write = NULL;
    const char *ticket = NULL;
    char upload[UPLOAD_DIGITS + 1];
    if (hub_write_begin(req, &write, err) || ticket_issue(&write->call, write->target.name, &ticket, err))
        return err->code;
    const char *url = arena_printf(req->arena, "%s" XET_PATH "/%s", req->base_url, random_hex(upload, UPLOAD_DIGITS));
    const json_int_t expiry_s = clock_unix_us() / 1000000 + TICKET_LIFETIME_S;
    reply_header(req, "X-Xet-Cas-Url", "%s", url);
    reply_header(req, "X-Xet-Access-Token", "%s", ticket);
    reply_header(req, "X-Xet-Token-Expiration", "%" JSON_INTEGER_FORMAT, expiry_s);
    reply_header(req, "Cache-Control", "no-store");
    return reply_json(req, 200, json_pack("{s:s, s:s, s:I}", "casUrl", url, "accessToken", ticket, "exp", expiry_s));
}

/* An upload's name starts with its project and its pusher, so that nobody else can make files of its xorbs. */
static const char *prefix_of(struct arena *arena, const char *outer, const char *text)
{
    const struct digest digest = digest_of(text, strlen(text));
    return arena_printf(arena, "%s%.*s-", outer, PREFIX_DIGITS, DIGEST_HEX(&digest));
}

static const char *project_prefix(const struct hub_write *write)
{
    return prefix_of(write->call.sql.arena, "", write->target.name.project);
}

static const char *pusher_prefix(const struct hub_write *write)
{
    struct arena *arena = write->call.sql.arena;
    return prefix_of(arena, project_prefix(write),
                     arena_printf(arena, "%lld %s", (long long)write->ticket.run_id, push_pusher(write->call.caller)));
}

void hub_drop_used_xorbs(struct hub_write *write)
{
    pieces_sweep(write->call.registry->blobs, pusher_prefix(write), INT64_MIN, INT64_MAX);
}

void hub_sweep_xorbs(const struct hub *hub)
{
    uint64_t most_ms = (uint64_t)push_lifetime_ms(hub->registry);
    pieces_sweep(hub->registry->blobs, "", (int64_t)min_u64(USED_IDLE_MS, most_ms),
                 (int64_t)min_u64(UNUSED_IDLE_MS, most_ms));
}

struct transfer {
    const char *upload;
    struct piece *piece;
    uint64_t room; /* for what is still to come */
};

static enum rc refuse_size(struct err *err)
{
    err_set(err, RC_TOO_LARGE, "a xorb is limited to %d bytes, and a shard to %d", XORB_MAX_BYTES, SHARD_MAX_BYTES);
    return err_hint(err, "Set HF_HUB_DISABLE_XET=1, and push again.");
}

static enum rc check_hex(const char *text, size_t digits, struct err *err)
{
    if (text_is_lower_hex(text, digits))
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "'%.100s' in the address is not %zu hex digits", text, digits);
    return err_hint(err, "Use the casUrl that xet-write-token gives.");
}

/* Xorbs count on no quota, but those of one project never take more than all of it. */
static enum rc check_quota(struct hub_write *write, struct err *err)
{
    struct project project;
    if (project_find(&write->call, write->target.name.project, SCOPE_WRITE, &project, err) || project.quota_bytes < 0)
        return err->code;
    uint64_t waiting = pieces_bytes(write->call.registry->blobs, project_prefix(write));
    return waiting > (uint64_t)project.quota_bytes + XORB_MAX_BYTES ? quota_refuse(&write->call, &project, err) : RC_OK;
}

static enum rc begin_transfer(struct request *req, uint64_t most_bytes, struct err *err)
{
    const char *ticket = request_credentials(req, "Bearer");
    struct hub_write *write = NULL;
    uint64_t size = request_body_size(req);
    if (hub_write_redeem(req, ticket, &write, err) || check_hex(request_param(req, "upload"), UPLOAD_DIGITS, err) ||
        check_quota(write, err))
        return err->code;
    if (size != SIZE_UNKNOWN && size > most_bytes)
        return refuse_size(err);
    struct transfer *transfer = write->state = ARENA_NEW(req->arena, struct transfer, 1);
    transfer->upload = arena_printf(req->arena, "%s%s", pusher_prefix(write), request_param(req, "upload"));
    transfer->room = most_bytes;
    return piece_begin(write->call.registry->blobs, req->arena, transfer->upload, size == SIZE_UNKNOWN ? 0 : size,
                       &transfer->piece, err);
}

enum rc hub_xorb_begin(struct request *req, struct err *err)
{
    if (check_hex(request_param(req, "hash"), DIGEST_HEX_SIZE - 1, err))
        return err->code;
    return begin_transfer(req, XORB_MAX_BYTES, err);
}

enum rc hub_shard_begin(struct request *req, struct err *err)
{
    return begin_transfer(req, SHARD_MAX_BYTES, err);
}

enum rc hub_xet_chunk(struct request *req, const void *bytes, size_t length, struct err *err)
{
    struct hub_write *write = hub_write_of(req);
    struct transfer *transfer = write->state;
    if (length > transfer->room)
        return refuse_size(err);
    transfer->room -= length;
    return hub_write_goes_on(write, err) ? err->code : piece_write(transfer->piece, bytes, length, err);
}

enum rc hub_xorb_end(struct request *req, struct err *err)
{
    struct hub_write *write = hub_write_of(req);
    const struct transfer *transfer = write->state;
    const char *name = request_param(req, "hash");
    uint32_t *offsets = ARENA_NEW(req->arena, uint32_t, XORB_MOST_CHUNKS);
    size_t count = 0;
    struct source *xorb = NULL;
    struct piece *index = NULL;
    if (piece_read(transfer->piece, &xorb, err) || xorb_index(xorb, offsets, &count, err) ||
        piece_begin(write->call.registry->blobs, req->arena, transfer->upload, 0, &index, err) ||
        piece_write(index, offsets, count * sizeof *offsets, err) || piece_keep(transfer->piece, name, err) ||
        piece_keep(index, arena_printf(req->arena, "%s" INDEX_SUFFIX, name), err))
        return err->code;
    return reply_json(req, 200, json_pack("{s:b}", "was_inserted", true));
}

struct assembly {
    struct request *req;
    struct hub_write *write;
    struct source *shard;
    struct xorb_reader *reader;
};

static enum rc open_term(const struct assembly *assembly, const struct shard_term *term, struct source **out_xorb,
                         uint64_t *out_offset, struct err *err)
{
    struct blobs *blobs = assembly->write->call.registry->blobs;
    const char *upload = ((const struct transfer *)assembly->write->state)->upload;
    AUTO_FREE char *index_name = xasprintf("%s" INDEX_SUFFIX, term->xorb);
    AUTO_SOURCE struct source *index = NULL;
    uint32_t offset = 0;
    if ((piece_open(blobs, upload, index_name, &index, err) || piece_open(blobs, upload, term->xorb, out_xorb, err)) &&
        err->code != RC_NOT_FOUND)
        return err->code;
    if (err->code || index->size / sizeof offset < term->end_chunk) {
        err_set(err, RC_BAD_CONTENT, "a Xet shard names chunks that this server has not received");
        return err_hint(err,
                        "Push again. With several servers, the proxy must send all of a client's requests to one.");
    }
    enum rc rc = source_read(index, term->first_chunk * sizeof offset, &offset, sizeof offset, err);
    *out_offset = offset;
    return rc;
}

static enum rc copy_term(const struct assembly *assembly, const struct shard_term *term, struct upload *upload,
                         struct err *err)
{
    AUTO_SOURCE struct source *xorb = NULL;
    uint64_t offset = 0;
    if (!request_is_wanted(assembly->req))
        return err_set(err, RC_BUSY, "the client has left, or the server is stopping");
    if (hub_write_goes_on(assembly->write, err) || open_term(assembly, term, &xorb, &offset, err))
        return err->code;
    for (uint32_t chunk = term->first_chunk; chunk < term->end_chunk; chunk++) {
        const uint8_t *bytes = NULL;
        size_t length = 0;
        if (xorb_read_chunk(assembly->reader, xorb, &offset, &bytes, &length, err) ||
            upload_write(upload, bytes, length, err))
            return err->code;
    }
    return RC_OK;
}

/* The ingest holds it to its size and its digest. */
static enum rc store_file(const struct assembly *assembly, const struct shard_file *file, struct err *err)
{
    AUTO_ARENA struct arena *scratch = arena_new();
    struct call call = assembly->write->call;
    call.sql.arena = scratch;
    const struct incoming incoming = { .digest = file->has_digest ? &file->digest : NULL,
                                       .size = file->size,
                                       .skippable = true };
    struct upload *upload = NULL;
    struct blob blob;
    bool repeat = false;
    if (upload_begin_pushed(&call, assembly->write->target.name.project, &incoming, &upload, err))
        return err->code;
    for (uint32_t i = 0; i < file->term_count && upload_needs_body(upload); i++) {
        struct shard_term term;
        if (shard_read_term(assembly->shard, file, i, &term, err) || copy_term(assembly, &term, upload, err))
            return err->code;
    }
    return upload_finish_blob(upload, &blob, &repeat, err);
}

enum rc hub_shard_end(struct request *req, struct err *err)
{
    struct assembly assembly = { .req = req, .write = hub_write_of(req), .reader = xorb_reader_new(req->arena) };
    const struct transfer *transfer = assembly.write->state;
    uint64_t offset = 0;
    if (piece_read(transfer->piece, &assembly.shard, err))
        return err->code;
    for (bool found = true; found;) {
        struct shard_file file;
        if (shard_next_file(assembly.shard, &offset, &file, &found, err) ||
            (found && store_file(&assembly, &file, err)))
            return err->code;
    }
    if (pieces_mark_used(assembly.write->call.registry->blobs, transfer->upload, err))
        return err->code;
    return reply_json(req, 200, json_pack("{s:i}", "result", 1));
}
