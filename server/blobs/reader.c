#include "server/blobs/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/failpoint.h"
#include "common/log.h"
#include "common/stats.h"
#include "server/blobs/block_sums.h"
#include "server/db/blobs.h"
#include "server/db/damage.h"

#define NO_BLOCK UINT64_MAX
/* A stored mark is read back for these words, by which a second look finds the place of the damage. */
#define BEFORE_CHANGED_PLACE "bytes from "
#define BEFORE_UNSUMMED_PLACE "for byte "
#define DIGEST_CHANGED "its SHA-256 has changed"

STAT_COUNTER(bytes_out, "ckptd_verified_bytes_total", "Stored bytes read and found to match their block checksums.");
STAT_COUNTER(marks, "ckptd_damage_found_total", "Blobs that this server found lost or changed.");
STAT_COUNTER(recoveries, "ckptd_damage_cleared_total", "Marked blobs that this server found whole again.");

struct reader {
    struct source source;
    struct blobs *blobs;
    int64_t id;
    enum store_read how;

    struct arena *arena; /* of `row` and `page` */
    struct blob_row row;
    struct sums_page page;
    struct source *object; /* the bytes under `row.key`; NULL until opened */

    uint8_t *buffer; /* for reads of less than a block */
    uint64_t buffered_block;
};

static void close_object(struct reader *reader)
{
    source_free(TAKE(reader->object));
}

/* Reads the row again, with a page of checksums. `*out_moved` tells that healing has given it another key. */
static enum rc load(struct reader *reader, int64_t page_number, bool *out_moved, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(reader->blobs, arena);
    struct blob_row row;
    struct sums_page page = { .number = page_number };
    if (db_blob_get(&sql, reader->id, &row, &page, err))
        return err->code;
    if (!row.id)
        return err_set(err, RC_NO_FILE, "the file has just been deleted for good");
    if (row.format != BLOB_FORMAT)
        return err_set(err, RC_UNSUPPORTED, "the file was stored by a later release, in format %" PRId64, row.format);
    *out_moved = !text_equal(row.key, reader->row.key);
    if (*out_moved)
        close_object(reader);
    arena_free(reader->arena);
    reader->arena = TAKE(arena);
    reader->row = row;
    reader->page = page;
    return RC_OK;
}

static enum rc refuse_damaged(const struct reader *reader, const char *what, struct err *err)
{
    err_set(err, RC_DAMAGED_BLOB, "the stored copy of sha256:%s is damaged: %s", DIGEST_HEX(&reader->row.digest), what);
    err_detail(err, "sha256", json_string(DIGEST_HEX(&reader->row.digest)));
    return err_hint(err,
                    "Ask for `latest` or `best` again, which now pass over it. Uploading the same bytes heals it.");
}

/* A store that is not mounted has lost nothing, so the marker must be there. */
static enum rc mark(struct reader *reader, const char *what, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(reader->blobs, arena);
    const char *damage = arena_strdup(arena, what);
    bool changed = false;
    if (blobs_check_store(reader->blobs, err) || failpoint("damage.before_mark", err) ||
        db_blob_set_damage(&sql, reader->id, reader->row.key, damage, &changed, err))
        return err->code;
    if (!changed && !text_equal(reader->row.damage, damage) &&
        db_damage_restate(&sql, reader->id, reader->row.key, damage, err))
        return err->code;
    if (changed) {
        stat_add(&marks, 1);
        log_error("blob sha256:%s under %s is damaged: %s", DIGEST_HEX(&reader->row.digest), reader->row.key, damage);
    }
    return refuse_damaged(reader, damage, err);
}

static size_t block_length(const struct reader *reader, uint64_t block)
{
    return min_u64(BLOCK_BYTES, reader->row.size - block * BLOCK_BYTES);
}

/* RC_NOT_FOUND and RC_DAMAGED_BLOB are suspicions here. NO_BLOCK only opens the object. */
static enum rc try_block(struct reader *reader, uint64_t block, void *out, struct err *err)
{
    if (!reader->object &&
        store_open(reader->blobs->config.store, reader->row.key, reader->row.size, reader->how, &reader->object, err))
        return err->code == RC_DAMAGED_BLOB ? err_set(err, RC_DAMAGED_BLOB, "its size has changed") : err->code;
    if (block == NO_BLOCK)
        return RC_OK;
    size_t length = block_length(reader, block);
    if (source_read(reader->object, block * BLOCK_BYTES, out, length, err))
        return err->code == RC_DAMAGED_BLOB ? err_set(err, RC_DAMAGED_BLOB, "its size has changed") : err->code;
    size_t place = block % PAGE_BLOCKS * SUM_BYTES;
    if (place + SUM_BYTES > reader->page.size)
        return err_set(err, RC_DAMAGED_BLOB, "the database has no checksum " BEFORE_UNSUMMED_PLACE "%" PRIu64,
                       block * BLOCK_BYTES);
    if (!block_sums_match(out, length, (const uint8_t *)reader->page.bytes + place))
        return err_set(err, RC_DAMAGED_BLOB, "the %zu " BEFORE_CHANGED_PLACE "%" PRIu64 " have changed", length,
                       block * BLOCK_BYTES);
    stat_add(&bytes_out, (int64_t)length);
    return RC_OK;
}

/* A suspicion is confirmed only if the row still has that key and the store itself, not a cache, gave the answer. */
static enum rc read_block(struct reader *reader, uint64_t block, void *out, struct err *err)
{
    int64_t page_number = block == NO_BLOCK ? reader->page.number : (int64_t)(block / PAGE_BLOCKS);
    bool moved = false;
    if (page_number != reader->page.number && load(reader, page_number, &moved, err))
        return err->code;
    for (;;) {
        enum rc rc = try_block(reader, block, out, err);
        if (rc != RC_NOT_FOUND && rc != RC_DAMAGED_BLOB)
            return rc;
        AUTO_FREE char *what = xstrdup(rc == RC_NOT_FOUND ? "it is missing from the store" : err->message);
        err_clear(err);
        close_object(reader);
        if (load(reader, page_number, &moved, err))
            return err->code;
        if (!moved && reader->how == STORE_READ_DIRECT)
            return mark(reader, what, err);
        if (!moved)
            reader->how = STORE_READ_DIRECT;
    }
}

static enum rc buffer_block(struct reader *reader, uint64_t block, struct err *err)
{
    if (reader->buffered_block == block)
        return RC_OK;
    if (!reader->buffer)
        reader->buffer = xmalloc(block_length(reader, 0));
    reader->buffered_block = NO_BLOCK;
    if (read_block(reader, block, reader->buffer, err))
        return err->code;
    reader->buffered_block = block;
    return RC_OK;
}

static enum rc reader_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    struct reader *reader = (struct reader *)source;
    for (size_t done = 0; done < length;) {
        uint64_t block = (offset + done) / BLOCK_BYTES;
        size_t skip = (offset + done) % BLOCK_BYTES;
        size_t piece = min_u64(length - done, block_length(reader, block) - skip);
        bool whole = piece == block_length(reader, block) && block != reader->buffered_block;
        if (whole ? read_block(reader, block, (char *)out + done, err) : buffer_block(reader, block, err))
            return err->code;
        if (!whole)
            memcpy((char *)out + done, reader->buffer + skip, piece);
        done += piece;
    }
    return RC_OK;
}

static void reader_free(struct source *source)
{
    struct reader *reader = (struct reader *)source;
    close_object(reader);
    arena_free(reader->arena);
    free(reader->buffer);
    free(reader);
}

static struct reader *reader_new(struct blobs *blobs, int64_t blob_id, enum store_read how)
{
    struct reader *reader = xcalloc(1, sizeof *reader);
    reader->source = (struct source){ .read = reader_read, .free = reader_free };
    reader->blobs = blobs;
    reader->id = blob_id;
    reader->how = how;
    reader->buffered_block = NO_BLOCK;
    return reader;
}

static enum rc reader_start(struct reader *reader, bool despite_mark, struct err *err)
{
    bool moved = false;
    if (load(reader, 0, &moved, err))
        return err->code;
    if (reader->row.damaged && !despite_mark)
        return refuse_damaged(reader, "an earlier read found it lost or changed", err);
    reader->source.size = reader->row.size;
    return failpoint("read.before_open", err) ? err->code : read_block(reader, NO_BLOCK, NULL, err);
}

enum rc reader_sample(struct blobs *blobs, int64_t blob_id, struct err *err)
{
    struct reader *reader = reader_new(blobs, blob_id, STORE_READ_SAMPLE);
    AUTO_SOURCE struct source *source = &reader->source;
    if (reader_start(reader, false, err))
        return err->code;
    return source->size ? buffer_block(reader, (source->size - 1) / BLOCK_BYTES, err) : RC_OK;
}

enum rc blobs_open(struct blobs *blobs, int64_t blob_id, struct source **out, struct err *err)
{
    struct reader *reader = reader_new(blobs, blob_id, STORE_READ_CACHED);
    AUTO_SOURCE struct source *source = &reader->source;
    if (reader_start(reader, false, err))
        return err->code;
    *out = TAKE(source);
    return RC_OK;
}

/* A reading of a whole blob, which can pause between blocks. */
struct reading_through {
    struct reader *reader;
    uint64_t next_block;
    struct sha256 *hash; /* NULL: the blocks' checksums will do */
    char *marked_key;    /* of a mark from before this reading, which is the only kind that it may clear */
};

void reading_through_free(struct reading_through *reading)
{
    if (!reading)
        return;
    reader_free(&reading->reader->source);
    if (reading->hash)
        sha256_free(reading->hash);
    free(reading->marked_key);
    free(reading);
}

static void reading_through_cleanup(struct reading_through **reading)
{
    reading_through_free(*reading);
}
#define AUTO_READING __attribute__((cleanup(reading_through_cleanup)))

static struct reading_through *reading_through_new(struct blobs *blobs, int64_t blob_id)
{
    struct reading_through *reading = xcalloc(1, sizeof *reading);
    reading->reader = reader_new(blobs, blob_id, STORE_READ_DIRECT);
    return reading;
}

static enum rc start_reading(struct reading_through *reading, bool full, struct err *err)
{
    const struct blob_row *row = &reading->reader->row;
    if (reader_start(reading->reader, full, err))
        return err->code;
    reading->hash = full ? sha256_new() : NULL;
    reading->marked_key = row->damaged ? xstrdup(row->key) : NULL;
    return RC_OK;
}

static bool has_blocks_left(const struct reading_through *reading)
{
    return reading->next_block * BLOCK_BYTES < reading->reader->row.size;
}

static enum rc read_next_block(struct reading_through *reading, struct err *err)
{
    struct reader *reader = reading->reader;
    if (reader->blobs->interrupted)
        return err_set(err, RC_BUSY, "the server is stopping");
    if (buffer_block(reader, reading->next_block, err))
        return err->code;
    if (reading->hash)
        sha256_update(reading->hash, reader->buffer, block_length(reader, reading->next_block));
    reading->next_block++;
    return RC_OK;
}

static enum rc conclude(struct reading_through *reading, bool *out_recovered, struct err *err)
{
    struct reader *reader = reading->reader;
    struct digest actual = sha256_finish(reading->hash);
    if (!digest_equal(&actual, &reader->row.digest))
        return mark(reader, DIGEST_CHANGED, err);
    struct sql sql = blobs_sql(reader->blobs, reader->arena);
    *out_recovered = false;
    if (reading->marked_key && db_blob_set_damage(&sql, reader->id, reading->marked_key, NULL, out_recovered, err))
        return err->code;
    if (*out_recovered) {
        stat_add(&recoveries, 1);
        log_info("blob sha256:%s under %s is whole again", DIGEST_HEX(&reader->row.digest), reader->row.key);
    }
    return RC_OK;
}

enum rc reader_verify(struct blobs *blobs, int64_t blob_id, struct verification *full, struct err *err)
{
    AUTO_READING struct reading_through *reading = reading_through_new(blobs, blob_id);
    if (start_reading(reading, full != NULL, err))
        return err->code;
    while (has_blocks_left(reading)) {
        size_t length = block_length(reading->reader, reading->next_block);
        if (read_next_block(reading, err) || (full && full->on_read && full->on_read(full->context, length, err)))
            return err->code;
    }
    return full ? conclude(reading, &full->recovered, err) : RC_OK;
}

/* The block in which the mark says that the damage lies, or NO_BLOCK if it concerns the object as a whole. */
static uint64_t marked_block(const struct blob_row *row)
{
    static const char *const leads[] = { BEFORE_CHANGED_PLACE, BEFORE_UNSUMMED_PLACE };
    for (size_t i = 0; row->damage && i < COUNT_OF(leads); i++) {
        const char *lead = strstr(row->damage, leads[i]);
        uint64_t offset = lead ? strtoull(lead + strlen(leads[i]), NULL, 10) : UINT64_MAX;
        if (offset < row->size)
            return offset / BLOCK_BYTES;
    }
    return NO_BLOCK;
}

enum rc reader_revisit(struct blobs *blobs, int64_t blob_id, struct reading_through **out, struct err *err)
{
    AUTO_READING struct reading_through *reading = reading_through_new(blobs, blob_id);
    struct reader *reader = reading->reader;
    if (start_reading(reading, true, err))
        return err->code;
    /* Every block matched its checksum, so there is no place to look at. A scrub or an upload clears such a mark. */
    if (text_equal(reader->row.damage, DIGEST_CHANGED))
        return refuse_damaged(reader, DIGEST_CHANGED, err);
    uint64_t block = marked_block(&reader->row);
    if (block != NO_BLOCK && buffer_block(reader, block, err))
        return err->code;
    *out = reading->marked_key ? TAKE(reading) : NULL;
    return RC_OK;
}

enum rc reading_through_advance(struct reading_through *reading, int64_t until_ms, bool *out_whole, struct err *err)
{
    while (has_blocks_left(reading)) {
        if (failpoint("review.before_block", err) || read_next_block(reading, err))
            return err->code;
        if (has_blocks_left(reading) && clock_monotonic_ms() >= until_ms) {
            close_object(reading->reader);
            *out_whole = false;
            return RC_OK;
        }
    }
    bool recovered = false;
    if (conclude(reading, &recovered, err))
        return err->code;
    *out_whole = true;
    return RC_OK;
}

/* An open file on a disk outlives its name, and its first page of checksums is loaded with it. */
bool blobs_may_reopen(const struct blobs *blobs, uint64_t size)
{
    return size > (blobs->store_place == STORE_REMOTE ? BLOCK_BYTES : (uint64_t)PAGE_BLOCKS * BLOCK_BYTES);
}
