/* The format readers against plain reference code, and against every cut and flipped bit of small samples. */
#include <libdeflate.h>
#include <math.h>

#include "common/files.h"
#include "common/text.h"
#include "server/formats/nan.h"
#include "server/formats/readers.h"
#include "server/formats/scan.h"
#include "server/layouts/families.h"
#include "server/layouts/layouts.h"
#include "tests/c/check.h"

#define SAMPLE(name) "tests/samples/formats/" name

static const char *const type_names[] = { "F64", "F32", "F16", "BF16", "F8_E5M2", "F8_E4M3", "F8_E4M3FNUZ", "F8_E8M0" };

static bool is_nan(enum nan_kind kind, const uint8_t *element)
{
    double wide;
    float narrow;
    switch (kind) {
    case NAN_F64:
        return isnan(*(double *)memcpy(&wide, element, sizeof(wide)));
    case NAN_F32:
        return isnan(*(float *)memcpy(&narrow, element, sizeof(narrow)));
    case NAN_F16:
        return (little_endian(element, 2) & 0x7fff) > 0x7c00;
    case NAN_BF16:
        return (little_endian(element, 2) & 0x7fff) > 0x7f80;
    case NAN_E5M2:
        return (*element & 0x7f) > 0x7c;
    case NAN_E4M3:
        return (*element & 0x7f) == 0x7f;
    default:
        return *element == (kind == NAN_FNUZ ? 0x80 : 0xff);
    }
}

static bool is_plus_infinity(const struct dtype *dtype, const uint8_t *element)
{
    static const uint64_t bits[] = { [NAN_F64] = 0x7ff0000000000000,
                                     [NAN_F32] = 0x7f800000,
                                     [NAN_F16] = 0x7c00,
                                     [NAN_BF16] = 0x7f80,
                                     [NAN_E5M2] = 0x7c };
    return dtype->nan < COUNT_OF(bits) && little_endian(element, dtype->block_bytes) == bits[dtype->nan];
}

static enum float_fault worst_of(const struct dtype *dtype, const uint8_t *bytes, size_t length)
{
    enum float_fault worst = FLOATS_FINITE;
    for (size_t at = 0; at < length; at += dtype->block_bytes) {
        if (is_nan(dtype->nan, bytes + at))
            return FLOATS_NAN;
        worst = is_plus_infinity(dtype, bytes + at) ? FLOATS_INFINITE : worst;
    }
    return worst;
}

/* The three lengths reach the three vector widths. */
TEST(every_sign_and_exponent_is_judged_right_at_every_vector_width)
{
    static const size_t lengths[] = { 56, 328, 2104 };
    uint8_t bytes[2104] = { 0 };
    for (size_t t = 0; t < COUNT_OF(type_names); t++) {
        const struct dtype *dtype = dtype_from_safetensors(type_names[t]);
        size_t width = dtype->block_bytes;
        for (uint64_t top = 0; top < 2 * 65536; top++) {
            uint64_t bits = (top / 2 << 48 | top % 2 << (64 - 8 * width)) >> (64 - 8 * width);
            size_t length = PICK_FROM(lengths);
            uint8_t *element = memcpy(bytes + pick_below(length / width) * width, &bits, width);
            assert_int_equal(nan_find(dtype->nan, bytes, length), is_nan(dtype->nan, element));
            if (!is_nan(dtype->nan, element))
                assert_int_equal(nan_find_infinity(dtype->nan, bytes, length), is_plus_infinity(dtype, element));
            memset(element, 0, width);
        }
    }
}

struct counted {
    struct source source;
    const uint8_t *bytes;
    uint64_t bytes_read;
    unsigned reads_left; /* 0: no limit */
};

static enum rc counted_read(struct source *source, uint64_t offset, void *out, size_t length, struct err *err)
{
    struct counted *counted = (struct counted *)source;
    if (counted->reads_left > 0 && --counted->reads_left == 0)
        return err_set(err, RC_IO, "the store went away");
    counted->bytes_read += length;
    memcpy(out, counted->bytes + offset, length);
    return RC_OK;
}

static struct format_scan *scan_in_pieces(const uint8_t *bytes, size_t size)
{
    struct format_scan *scan = format_scan_new();
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = min_u64(size - at, 1 + pick_below(at < 32 ? 5 : 70000));
        format_scan_update(scan, bytes + at, piece);
    }
    return scan;
}

/* The size makes the table merge its blocks once. */
TEST(the_table_agrees_with_reading_everything_and_reads_little)
{
    enum {
        SIZE = 17 << 20,
        SPOTS = 200
    };
    AUTO_FREE uint8_t *bytes = xmalloc(SIZE);
    pick_bytes(bytes, SIZE);
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] &= 0x3f;
    size_t spots[SPOTS];
    for (size_t i = 0; i < SPOTS; i++) {
        spots[i] = (16 + pick_below(SIZE / 2048 - 32)) * 2048 - pick_below(4); /* around the edges of blocks */
        memset(bytes + spots[i], i % 4 ? 0xff : 0x80, 1 + pick_below(3));
        if (i % 8 == 0)
            memcpy(bytes + spots[i], (const uint8_t[]){ 0, 0, 0x80, 0x7f, 0, 0x7c }, 6);
    }
    memcpy(bytes, "PK\3\4", 5);

    AUTO_ERR struct err err = { 0 };
    struct counted counted = { .source = { .size = SIZE, .read = counted_read }, .bytes = bytes };
    struct format_scan *scan = scan_in_pieces(bytes, SIZE);
    AUTO_READING struct reading *reading = reading_new(&counted.source, scan, &err);
    assert_int_equal(scan_crc32(reading, 5, SIZE - 5), libdeflate_crc32(0, bytes + 5, SIZE - 5));
    assert_in_range(counted.bytes_read, 0, 4096);

    unsigned with_nan = 0;
    unsigned with_infinity = 0;
    for (unsigned round = 0; round < 6000; round++) {
        const struct dtype *dtype = dtype_from_safetensors(PICK_FROM(type_names));
        size_t reach = round % 2 ? 12 : 9000;
        size_t offset = PICK_FROM(spots) - pick_below(reach);
        size_t length = pick_below(2 * reach / dtype->block_bytes + 1) * dtype->block_bytes;
        enum float_fault expected = worst_of(dtype, bytes + offset, length);
        with_nan += expected == FLOATS_NAN;
        with_infinity += expected == FLOATS_INFINITE;
        assert_int_equal(scan_floats(reading, dtype, offset, length), expected);
        assert_int_equal(scan_crc32(reading, offset, length), libdeflate_crc32(0, bytes + offset, length));
    }
    assert_in_range(with_nan, 600, 5400);
    assert_in_range(with_infinity, 10, 5400);
    format_scan_free(scan);
}

static struct buf load(const char *path)
{
    AUTO_ERR struct err err = { 0 };
    struct buf content = { 0 };
    assert_ok(file_load(path, MIB, &content, &err), err);
    return content;
}

static bool is_refused(const char *path, const void *bytes, size_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    AUTO_SOURCE struct source *source = source_from_memory(bytes, size);
    AUTO_JSON json_t *report = NULL;
    assert_ok(formats_inspect(source, NULL, &report, &err), err);
    return layouts_judge_file(&(struct layout_file){ path, size, json_text(arena, report) }, &err) != RC_OK;
}

TEST(a_cut_is_refused_wherever_it_falls_after_the_first_bytes)
{
    static const struct {
        const char *path;
        size_t recognised_from;
    } samples[] = {
        { SAMPLE("views.pt"), 8 },
        { SAMPLE("legacy.pt"), 15 },
        { SAMPLE("dtypes.safetensors"), 9 },
        { SAMPLE("dcp_nan/.metadata"), 61 },
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        AUTO_BUF struct buf file = load(samples[i].path);
        assert_false(is_refused(samples[i].path, file.data, file.length));
        for (size_t size = samples[i].recognised_from; size < file.length; size++)
            if (!is_refused(samples[i].path, file.data, size))
                fail_msg("%s passed when cut to %zu bytes", samples[i].path, size);
    }
}

/* The digest of all that a loader would get: names, types, shapes and bytes. */
static uint32_t loaded_crc(const struct buf *file)
{
    AUTO_ERR struct err err = { 0 };
    AUTO_SOURCE struct source *source = source_from_memory(file->data, file->length);
    AUTO_READING struct reading *reading = reading_new(source, NULL, &err);
    formats_read(reading);
    uint32_t crc = 0;
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next) {
        uint64_t span;
        assert_true(tensor->placed && tensor_span(tensor, &span));
        crc = libdeflate_crc32(crc, tensor->name, strlen(tensor->name));
        crc = libdeflate_crc32(crc, tensor->shape, tensor->rank * sizeof(uint64_t));
        crc = libdeflate_crc32(crc, file->data + tensor->offset, span * tensor->dtype->block_bytes);
    }
    return crc;
}

TEST(a_flipped_bit_in_a_torch_file_is_refused_or_changes_nothing)
{
    AUTO_BUF struct buf file = load(SAMPLE("views.pt"));
    uint32_t sound = loaded_crc(&file);
    assert_int_not_equal(sound, 0);
    for (size_t at = 0; at < file.length; at++) {
        uint8_t bit = (uint8_t)(1U << pick_below(8));
        ((uint8_t *)file.data)[at] ^= bit;
        if (!is_refused("views.pt", file.data, file.length) && loaded_crc(&file) != sound)
            fail_msg("the flip of bit 0x%02x at byte %zu went unseen", bit, at);
        ((uint8_t *)file.data)[at] ^= bit;
    }
}

TEST(a_failed_read_is_an_error_and_never_damage)
{
    static const char *const paths[] = { SAMPLE("scalars.pt"), SAMPLE("legacy.pt"), SAMPLE("dtypes.safetensors"),
                                         SAMPLE("dcp_nan/.metadata"), SAMPLE("dcp_nan/__1_0.distcp") };
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO_BUF struct buf file = load(paths[i]);
        for (unsigned nth = 1, left = 0; left == 0; nth++) {
            AUTO_ERR struct err err = { 0 };
            AUTO_JSON json_t *report = NULL;
            struct counted counted = { { .size = file.length, .read = counted_read }, (uint8_t *)file.data, 0, nth };
            enum rc rc = formats_inspect(&counted.source, NULL, &report, &err);
            left = counted.reads_left;
            assert_int_equal(rc, left == 0 ? RC_IO : RC_OK);
            assert_null(json_object_get(report, "damage"));
        }
    }
}

TEST(every_family_has_a_pattern_even_for_an_empty_path)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const char *const paths[] = { "", "", "part[1]-07.pt", "part[2]-08.pt" };
    struct model_families families = layouts_find_families(arena, paths, COUNT_OF(paths));
    assert_int_equal(families.count, 2);
    assert_string_equal(families.items[0].pattern, "");
    assert_string_equal(families.items[1].pattern, "part?*]-*.pt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sign_and_exponent_is_judged_right_at_every_vector_width),
        cmocka_unit_test(the_table_agrees_with_reading_everything_and_reads_little),
        cmocka_unit_test(a_cut_is_refused_wherever_it_falls_after_the_first_bytes),
        cmocka_unit_test(a_flipped_bit_in_a_torch_file_is_refused_or_changes_nothing),
        cmocka_unit_test(a_failed_read_is_an_error_and_never_damage),
        cmocka_unit_test(every_family_has_a_pattern_even_for_an_empty_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
