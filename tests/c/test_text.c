/* Strings, numbers, times and the containers they are built in. */
#include "tests/c/check.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/text.h"

TEST(doubles_print_as_people_write_them)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        { 0, "0" },
        { -0.0, "-0" },
        { 3, "3" },
        { 1200, "1200" },
        { 0.1, "0.1" },
        { -1.92, "-1.92" },
        { 0.1 + 0.2, "0.30000000000000004" },
        { 3e-4, "0.0003" },
        { 1e-5, "1e-05" },
        { 1.5e-20, "1.5e-20" },
        { 1e15, "1000000000000000" },
        { 1e16, "1e+16" },
        { 1e23, "1e+23" },
        { 5e-324, "5e-324" },
        { -0x1.fffffffffffffp1023, "-1.7976931348623157e+308" },
        { (double)0.1F, "0.10000000149011612" },
        { NAN, "NaN" },
        { -NAN, "NaN" },
        { INFINITY, "Infinity" },
        { -INFINITY, "-Infinity" },
    };
    char text[NUMBER_TEXT_SIZE];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(format_double(cases[i].value, text), cases[i].text);
}

static int significant_digits(const char *text)
{
    int count = 0;
    int trailing_zeros = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        if (*text != '.') {
            count++;
            trailing_zeros = *text == '0' ? trailing_zeros + 1 : 0;
        }
    }
    return count - trailing_zeros;
}

static void check_double(double value)
{
    char text[NUMBER_TEXT_SIZE];
    char rounded[64];
    if (strtod(format_double(value, text), NULL) != value)
        fail_msg("%a printed as %s", value, text);
    int digits = significant_digits(text);
    snprintf(rounded, sizeof rounded, "%.*e", digits - 2, value);
    if (digits > 1 && strtod(rounded, NULL) == value)
        fail_msg("%s is shorter than %s", rounded, text);
    snprintf(rounded, sizeof rounded, "%.*e", digits - 1, value);
    if (strtod(rounded, NULL) == value && strtold(rounded, NULL) != strtold(text, NULL))
        fail_msg("%s is closer than %s", rounded, text);
}

TEST(doubles_print_shortest_and_read_back_equal)
{
    for (int exponent = -1074; exponent <= 1023; exponent++) {
        check_double(ldexp(1, exponent));
        check_double(nextafter(ldexp(1, exponent), INFINITY));
        check_double(nextafter(ldexp(2, exponent), 0));
    }
    for (int round = 0; round < 20000; round++) {
        check_double(ldexp((double)(pick_u64() >> 11 | 1), (int)pick_below(130) - 115));
        check_double((double)(pick_below(100000) + 1) / pow(10, (double)pick_below(20)));
        check_double((float)ldexp((double)(pick_u64() >> 11 | 1), (int)pick_below(30) - 70));
    }
}

TEST(integers_are_read_whole_and_in_range)
{
    uint64_t unsigned_value;
    int64_t value;
    char text[NUMBER_TEXT_SIZE];
    assert_true(parse_u64("18446744073709551615", &unsigned_value) && unsigned_value == UINT64_MAX);
    assert_true(parse_u64("00000000000000000000001000", &unsigned_value) && unsigned_value == 1000);
    assert_true(parse_i64("-9223372036854775808", &value) && value == INT64_MIN);
    assert_string_equal(format_i64(INT64_MIN, text), "-9223372036854775808");
    assert_false(parse_u64("18446744073709551616", &unsigned_value) || parse_u64("-1", &unsigned_value));
    static const char *const bad[] = { "", "-", "+1", " 1", "1 ", "1.0", "0x1", "--1", "9223372036854775808" };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_i64(bad[i], &value));
    for (int round = 0; round < 1000; round++) {
        int64_t original = (int64_t)pick_u64() >> pick_below(64);
        assert_true(parse_i64(format_i64(original, text), &value) && value == original);
    }
}

TEST(reals_and_switches_are_strict)
{
    double real;
    assert_true(parse_double("1e+03", &real) && real == 1000);
    assert_true(parse_double("-INF", &real) && real == -INFINITY);
    assert_true(parse_double("nan", &real) && isnan(real));
    static const char *const bad[] = { "", " 1", "1 ", "1,5", "0x10", "nan(1)", "1e", ".", "infinit" };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_double(bad[i], &real));
    bool on;
    assert_true(parse_bool("True", &on) && on);
    assert_true(parse_bool("OFF", &on) && !on);
    assert_false(parse_bool("", &on) || parse_bool("2", &on));
}

TEST(durations_and_sizes_have_units)
{
    int64_t ms;
    assert_true(parse_duration_ms("250ms", &ms) && ms == 250);
    assert_true(parse_duration_ms("0s", &ms) && ms == 0);
    assert_true(parse_duration_ms("1.5h", &ms) && ms == 5400000);
    assert_true(parse_duration_ms("7d", &ms) && ms == 604800000);
    static const char *const bad_durations[] = { "", "90", "s", "-1s", "1.s", "1h30m", "99999999999999d" };
    for (size_t i = 0; i < COUNT_OF(bad_durations); i++)
        assert_false(parse_duration_ms(bad_durations[i], &ms));

    uint64_t bytes;
    assert_true(parse_size("512", &bytes) && bytes == 512);
    assert_true(parse_size("64K", &bytes) && bytes == 64 * KIB);
    assert_true(parse_size("10 MiB", &bytes) && bytes == 10 * MIB);
    assert_true(parse_size("2GB", &bytes) && bytes == 2000000000);
    assert_true(parse_size("1.5T", &bytes) && bytes == 3 * TIB / 2);
    static const char *const bad_sizes[] = { "", "K", "1.5", "1X", "1 ", "-1", "1KK", "20000P" };
    for (size_t i = 0; i < COUNT_OF(bad_sizes); i++)
        assert_false(parse_size(bad_sizes[i], &bytes));

    char text[NUMBER_TEXT_SIZE];
    assert_string_equal(format_size(812, text), "812 B");
    assert_string_equal(format_size(MIB - 1, text), "1.0 MiB");
    assert_string_equal(format_size(UINT64_MAX, text), "16.0 EiB");
}

TEST(utf8_is_judged_as_jansson_judges_it)
{
    static const uint8_t edges[] = { 0x41, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1,
                                     0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5, 0xFF };
    for (int round = 0; round < 100000; round++) {
        char text[5];
        size_t length = pick_below(sizeof text + 1);
        for (size_t i = 0; i < length; i++)
            text[i] = (char)PICK_FROM(edges);
        json_t *string = json_stringn(text, length);
        assert_int_equal(text_is_utf8(text, length), string != NULL);
        json_decref(string);
    }
}

TEST(encodings_round_trip)
{
    AUTO_ARENA struct arena *arena = arena_new();
    for (int round = 0; round < 2000; round++) {
        char bytes[41] = { 0 };
        size_t size = pick_below(sizeof bytes);
        pick_bytes(bytes, size);

        char text[2 * sizeof bytes];
        char back[sizeof bytes];
        hex_encode(bytes, size, text);
        assert_true(hex_decode(text, size, back) && memcmp(back, bytes, size) == 0);

        AUTO_BUF struct buf encoded = { 0 };
        AUTO_BUF struct buf decoded = { 0 };
        base64_encode(&encoded, bytes, size);
        EVP_EncodeBlock((unsigned char *)text, (unsigned char *)bytes, (int)size);
        assert_string_equal(buf_text(&encoded), text);
        assert_true(base64_decode(&decoded, text, round % 2 ? strlen(text) : strcspn(text, "=")));
        assert_true(decoded.length == size && memcmp(buf_text(&decoded), bytes, size) == 0);

        const char *escaped = percent_encode(arena, bytes, round % 2);
        assert_string_equal(percent_decode(arena, escaped, strlen(escaped)), bytes);
    }
}

TEST(encodings_refuse_what_is_malformed)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_BUF struct buf out = { 0 };
    static const char *const bad_base64[] = { "A", "====", "QQ=Q", "QUJD*A==", "QQ=" };
    for (size_t i = 0; i < COUNT_OF(bad_base64); i++)
        assert_true(!base64_decode(&out, bad_base64[i], strlen(bad_base64[i])) && out.length == 0);
    static const char *const bad_escapes[] = { "%", "a%4", "%zz", "%00" };
    for (size_t i = 0; i < COUNT_OF(bad_escapes); i++)
        assert_null(percent_decode(arena, bad_escapes[i], strlen(bad_escapes[i])));
    assert_string_equal(percent_encode(arena, "a/č +%", true), "a/%C4%8D%20%2B%25");
    assert_string_equal(shell_quote(arena, "a/b.pt"), "a/b.pt");
    assert_string_equal(shell_quote(arena, "it's $HOME"), "'it'\\''s $HOME'");
    assert_string_equal(shell_quote(arena, ""), "''");
}

TEST(lists_globs_and_near_words)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct strings list = strings_split(arena, " sha256 ,, files,draft , ", ',');
    assert_int_equal(list.count, 3);
    assert_string_equal(text_nearest("file", list.items, list.count), "files");
    assert_string_equal(text_nearest("SHA-256", list.items, list.count), "sha256");
    assert_true(strings_contain(&list, "draft") && !strings_contain(&list, ""));
    assert_true(text_glob("*.pt", "a/.b.pt") && text_glob("rank[0-3]?", "rank2x") && !text_glob("*.pt", "a.pth"));
}

TEST(times_round_trip_and_bad_dates_are_refused)
{
    char text[TIME_TEXT_SIZE];
    int64_t us;
    assert_string_equal(clock_format(1769860800123999, text), "2026-01-31T12:00:00.123Z");
    assert_true(clock_parse("2026-01-31 14:30:00.123999777+02:30", &us) && us == 1769860800123999);
    for (int round = 0; round < 2000; round++) {
        int64_t original = ((int64_t)pick_below(1ULL << 43) - (1LL << 41)) * 1000;
        assert_true(clock_parse(clock_format(original, text), &us) && us == original);
    }
    static const char *const bad[] = { "",
                                       "2026-01-31",
                                       "2026-01-31T12:00:00",
                                       "2026-02-29T00:00:00Z",
                                       "2026-00-10T00:00:00Z",
                                       "2026-01-00T00:00:00Z",
                                       "2026-01-31T24:00:00Z",
                                       "2026-01-31T12:00:00.Z",
                                       "2026-01-31T12:00:00Zx",
                                       "2026-01-31T12:00:00+2" };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(clock_parse(bad[i], &us));
    assert_in_range(clock_backoff_ms(3, 100, 5000), 200, 400);
    assert_in_range(clock_backoff_ms(500, 100, 5000), 2500, 5000);
}

static void note_call(void *log)
{
    buf_putc(log, 'a');
}

static void note_other_call(void *log)
{
    buf_putc(log, 'b');
}

TEST(arenas_keep_arrays_and_release_last_first)
{
    AUTO_BUF struct buf calls = { 0 };
    struct arena *arena = arena_new();
    size_t *items = NULL;
    for (size_t i = 0; i < 3000; i++) {
        items = arena_grow(arena, items, i, sizeof *items);
        items[i] = i;
        size_t size = pick_below(3000) + 1;
        char *piece = arena_alloc(arena, size, 1);
        assert_true((uintptr_t)piece % _Alignof(max_align_t) == 0 && !piece[0] && !piece[size - 1]);
        memset(piece, 0xFF, size);
    }
    for (size_t i = 0; i < 3000; i++)
        assert_int_equal(items[i], i);
    arena_defer(arena, note_call, &calls);
    arena_defer(arena, note_other_call, &calls);
    arena_free(arena);
    assert_string_equal(calls.data, "ba");
}

TEST(errors_may_quote_themselves_and_are_cut_between_characters)
{
    AUTO_ERR struct err err = { 0 };
    err_set(&err, RC_IO, "disk");
    err_detail(&err, "offset", json_integer(3));
    assert_int_equal(err_set(&err, RC_BUSY, "the %s", err.message), RC_BUSY);
    assert_null(err.detail);
    err_prefix(&err, "save");
    err_prefix(&err, "first, ");
    assert_string_equal(err.message, "first, save: the disk");
    AUTO_BUF struct buf long_text = { 0 };
    for (int round = 0; round < 600; round++)
        buf_puts(&long_text, "模");
    err_set(&err, RC_BUSY, "%s", long_text.data);
    assert_true(text_is_utf8(err.message, strlen(err.message)) && text_ends(err.message, "模..."));
    assert_int_equal(rc_from_name(rc_name(RC_NO_SPACE)), RC_NO_SPACE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_print_as_people_write_them),
        cmocka_unit_test(doubles_print_shortest_and_read_back_equal),
        cmocka_unit_test(integers_are_read_whole_and_in_range),
        cmocka_unit_test(reals_and_switches_are_strict),
        cmocka_unit_test(durations_and_sizes_have_units),
        cmocka_unit_test(utf8_is_judged_as_jansson_judges_it),
        cmocka_unit_test(encodings_round_trip),
        cmocka_unit_test(encodings_refuse_what_is_malformed),
        cmocka_unit_test(lists_globs_and_near_words),
        cmocka_unit_test(times_round_trip_and_bad_dates_are_refused),
        cmocka_unit_test(arenas_keep_arrays_and_release_last_first),
        cmocka_unit_test(errors_may_quote_themselves_and_are_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
