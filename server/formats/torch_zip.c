/* torch.save's zip archive, alone or as one of the items that make up a .distcp. */
#include <inttypes.h>
#include <stdio.h>

#include "common/text.h"
#include "server/formats/facts.h"
#include "server/formats/nan_report.h"
#include "server/formats/readers.h"
#include "server/formats/torch.h"
#include "server/formats/zip.h"

enum {
    MAX_FOLDER_BYTES = 512,
    MIXED_SHARD_SEARCH_BYTES = 64 << 20,
};

struct archive {
    struct torch_file file; /* first, so that `locate` can get back here */
    struct zip zip;
    char folder[MAX_FOLDER_BYTES];          /* "archive/" */
    char data_folder[MAX_FOLDER_BYTES + 8]; /* "archive/data/" */
    bool by_torch;                          /* not repacked: nothing else may be in it or around it */
    bool scripted;
    bool verified; /* every entry's CRC-32 was compared */
    struct pickle pickle;
};

/* torch's writer starts every entry like this, and pads its header with an extra field named "FB". */
static const uint8_t torch_header[] = { 'P', 'K', 3, 4, 0, 0, 8, 8, 0, 0, 0, 0, 0, 0, 0, 0 };

static bool written_by_torch(struct reading *reading, uint64_t start)
{
    uint8_t header[ZIP_HEADER_BYTES];
    char field[2];
    return reading_fetch(reading, start, header, sizeof(header)) && memcmp(header, "PK\3\4", 4) == 0 &&
           little_endian(header + 10, 4) == 0 && little_endian(header + 28, 2) >= 4 &&
           reading_fetch(reading, start + sizeof(header) + little_endian(header + 26, 2), field, sizeof(field)) &&
           memcmp(field, "FB", 2) == 0;
}

static bool zip_failed(struct reading *reading, const struct zip *zip)
{
    return zip->problem[0] ? reading_damage(reading, "%s", zip->problem) : reading_over_budget(reading);
}

/* True if the entries are those of a torch file: one top folder, with data.pkl and a version in it. */
static bool find_folder(struct archive *archive)
{
    const struct zip *zip = &archive->zip;
    for (uint64_t i = 0; i < zip->count; i++) {
        const char *name = zip->entries[i].name;
        const char *slash = strchr(name, '/');
        if (!slash || !text_equal(slash, "/data.pkl") || slash - name >= MAX_FOLDER_BYTES - 1)
            continue;
        (void)snprintf(archive->folder, sizeof(archive->folder), "%.*s/", (int)(slash - name), name);
        (void)snprintf(archive->data_folder, sizeof(archive->data_folder), "%sdata/", archive->folder);
        archive->scripted = zip_lookup(zip, archive->folder, "constants.pkl") != NULL;
        return zip_lookup(zip, archive->folder, "version") || zip_lookup(zip, archive->folder, ".data/version");
    }
    return false;
}

static bool is_plain(const struct zip_entry *entry)
{
    return entry && entry->method == 0 && !entry->encrypted;
}

static uint64_t locate_storage(struct torch_file *file, const struct storage *storage)
{
    struct archive *archive = (struct archive *)file;
    struct zip_entry *entry = zip_lookup(&archive->zip, archive->data_folder, storage->key);
    if (!is_plain(entry) || entry->size < storage->bytes)
        return 0;
    if (file->locates_headers)
        return entry->header_offset;
    return zip_locate(file->reading, &archive->zip, entry) ? entry->data_offset : 0;
}

static bool check_storage(void *context, const struct value *id)
{
    struct archive *archive = context;
    struct reading *reading = archive->file.reading;
    struct storage storage;
    if (!torch_storage(id, &storage))
        return true;
    const struct zip_entry *entry = zip_lookup(&archive->zip, archive->data_folder, storage.key);
    if (!entry)
        reading_damage(reading, "data.pkl needs the entry data/%.100s, which is not there", storage.key);
    else if (is_plain(entry) && entry->size < storage.bytes)
        reading_damage(reading, "data/%.100s has %" PRIu64 " bytes, but data.pkl needs %" PRIu64, storage.key,
                       entry->size, storage.bytes);
    return true;
}

static bool is_big_endian(struct reading *reading, struct archive *archive)
{
    struct zip_entry *entry = zip_lookup(&archive->zip, archive->folder, "byteorder");
    char text[3];
    return is_plain(entry) && entry->size == sizeof(text) && zip_locate(reading, &archive->zip, entry) &&
           reading_fetch(reading, entry->data_offset, text, sizeof(text)) && memcmp(text, "big", sizeof(text)) == 0;
}

static bool verify_entries(struct reading *reading, struct archive *archive)
{
    /* With torch.serialization.set_crc32_options(False), every CRC is 0. */
    bool has_crcs = false;
    bool all_plain = true;
    for (uint64_t i = 0; i < archive->zip.count; i++) {
        has_crcs |= archive->zip.entries[i].crc != 0;
        all_plain &= is_plain(&archive->zip.entries[i]);
    }
    archive->verified = has_crcs && all_plain;
    return zip_verify(reading, &archive->zip, archive->by_torch, has_crcs) || zip_failed(reading, &archive->zip);
}

/* Reads an archive whose directory is loaded and whose folder is found. False if its tensors could not be listed. */
static bool read_archive(struct reading *reading, struct archive *archive)
{
    archive->file = (struct torch_file){ .reading = reading,
                                         .locate = locate_storage,
                                         .big_endian = is_big_endian(reading, archive) };
    if (reading->scan && !verify_entries(reading, archive))
        return false;
    struct zip_entry *entry = zip_lookup(&archive->zip, archive->folder, "data.pkl");
    if (!is_plain(entry))
        return reading_limit(reading, "it was repacked with compression");
    if (!zip_locate(reading, &archive->zip, entry))
        return zip_failed(reading, &archive->zip);
    archive->file.locates_headers = reading->trusted && entry->header_offset == 0; /* so no storage is at 0 */
    if (archive->file.big_endian)
        reading_limit(reading, "it is big-endian");

    cursor_open(reading, entry->data_offset, entry->data_offset + entry->size);
    archive->pickle =
        (struct pickle){ .hooks = { .on_persistent = check_storage, .fold = torch_fold }, .context = archive };
    pickle_read(reading, &archive->pickle);
    return pickle_usable(reading, &archive->pickle, "data.pkl") && !json_object_get(reading->report, "damage") &&
           torch_list_tensors(&archive->file, &archive->pickle.root);
}

static bool read_item(struct reading *reading, uint64_t end, struct archive *out)
{
    *out = (struct archive){ .by_torch = true };
    if (!zip_find(reading, end, &out->zip) || !zip_read_directory(reading, &out->zip))
        return zip_failed(reading, &out->zip);
    if (!find_folder(out))
        return reading_limit(reading, "the archive at byte %" PRIu64 " is not a torch file", out->zip.start);
    return read_archive(reading, out);
}

bool read_torch_item(struct reading *reading, uint64_t offset, uint64_t length)
{
    struct archive archive;
    uint64_t size = reading->source->size;
    return offset <= size && length <= size - offset && read_item(reading, offset + length, &archive) &&
           archive.zip.start == offset;
}

/* Sizes are known only from an archive's end, so the items are found backwards. Their names are in `.metadata`. */
static void read_items(struct reading *reading)
{
    reading_set(reading, "format", "distcp");
    bool verified = true;
    uint64_t count = 0;
    for (uint64_t end = reading->source->size; end > 0 && reading->scan; count++) {
        struct archive archive;
        read_item(reading, end, &archive);
        nan_report_note_item(reading, archive.zip.start, end);
        reading_forget_tensors(reading);
        region_clear(reading->region);
        if (reading->failed || json_object_get(reading->report, "damage"))
            return;
        verified &= archive.verified;
        end = archive.zip.start;
    }
    reading_set_count(reading, "items", count);
    reading_set(reading, "checked", verified ? "checksums" : "structure");
    reading_suspect(reading, "torch", "it is %" PRIu64 " torch files, one after another", count);
}

/* A DCP writer that is set to safetensors puts the plain values first, as torch archives, and the tensors last. */
static bool is_mixed_shard(struct reading *reading)
{
    enum {
        END_BYTES = 22,
        SEAM_BYTES = END_BYTES + 10
    };
    uint64_t end = min_u64(reading->source->size, MIXED_SHARD_SEARCH_BYTES);
    for (uint64_t at = 0; at + SEAM_BYTES <= end; at += CURSOR_WINDOW_BYTES - SEAM_BYTES) {
        cursor_open(reading, at, end);
        size_t length;
        const uint8_t *piece = cursor_piece(reading, &length);
        for (size_t i = 0; piece && i + SEAM_BYTES <= length; i++)
            if (piece[i] == 'P' && memcmp(piece + i, "PK\5\6", 4) == 0 &&
                formats_sniff(piece + i + END_BYTES, SEAM_BYTES - END_BYTES) == FAMILY_SAFETENSORS)
                return true;
    }
    return false;
}

static bool starts_with_pickle_entry(struct reading *reading)
{
    uint8_t header[ZIP_HEADER_BYTES];
    char tail[9];
    return reading_fetch(reading, 0, header, sizeof(header)) && memcmp(header, "PK\3\4", 4) == 0 &&
           little_endian(header + 26, 2) >= sizeof(tail) &&
           reading_fetch(reading, sizeof(header) + little_endian(header + 26, 2) - sizeof(tail), tail, sizeof(tail)) &&
           memcmp(tail, "/data.pkl", sizeof(tail)) == 0;
}

/* The file has no directory that can be read. That is damage only if it is plainly torch's. */
static void judge_unreadable(struct reading *reading, const struct archive *archive)
{
    uint8_t head[sizeof(torch_header)];
    size_t length = min_u64(reading->source->size, sizeof(head));
    if (archive->by_torch && is_mixed_shard(reading)) {
        reading_set(reading, "format", "distcp_mixed");
        reading_limit(reading, "it mixes torch archives and safetensors");
        reading_suspect(reading, "torch", "%s", archive->zip.problem);
    } else if (archive->by_torch) {
        reading_set(reading, "format", "torch");
        zip_failed(reading, &archive->zip);
    } else if (archive->zip.problem[0] &&
               (starts_with_pickle_entry(reading) ||
                (length >= 8 && reading_fetch(reading, 0, head, length) && memcmp(head, torch_header, length) == 0))) {
        reading_suspect(reading, "torch", "%s", archive->zip.problem);
    } else {
        zip_judge_without_directory(reading, &archive->zip);
    }
}

/* Any zip that is not from torch.save. Torch writes some of those too, such as a package or an exported program. */
static void read_other_archive(struct reading *reading, struct archive *archive)
{
    reading_set(reading, "format", "zip");
    if (archive->by_torch)
        json_object_set_new(reading->report, "by_torch", json_true());
    if (reading->scan && verify_entries(reading, archive))
        reading_set(reading, "checked", archive->verified ? "checksums" : "structure");
}

void read_zip_file(struct reading *reading)
{
    struct archive archive = { .by_torch = written_by_torch(reading, 0) };
    bool found = zip_find(reading, reading->source->size, &archive.zip);
    if (found && archive.zip.start > 0) {
        if (archive.by_torch)
            read_items(reading);
        else if (written_by_torch(reading, archive.zip.start))
            reading_suspect(reading, "distcp", "it ends with a torch archive, but its start is zeroed or overwritten");
        return;
    }
    if (!found || !zip_read_directory(reading, &archive.zip)) {
        judge_unreadable(reading, &archive);
        return;
    }
    if (!find_folder(&archive)) {
        read_other_archive(reading, &archive);
        return;
    }

    reading_set(reading, "format", archive.scripted ? "torchscript" : "torch");
    bool listed = read_archive(reading, &archive);
    if (archive.verified || listed)
        reading_set(reading, "checked", archive.verified ? "checksums" : "structure");
    if (listed)
        facts_note(reading, &archive.pickle.root, &archive.file);
}
