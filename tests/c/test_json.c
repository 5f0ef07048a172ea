/* Reading and writing JSON, and reading objects by a table of fields. */
#include "tests/c/check.h"

#include "common/fields.h"
#include "common/json_scan.h"
#include "common/memory.h"

static void assert_rewritten(const char *text, const char *expected)
{
    AUTO_ERR struct err err = { 0 };
    AUTO_JSON json_t *value = NULL;
    AUTO_BUF struct buf out = { 0 };
    assert_ok(json_parse(text, strlen(text), JSON_DEFAULT_MAX_DEPTH, &value, &err), err);
    json_write(&out, value, 0);
    assert_string_equal(out.data, expected);
}

static void assert_refused(const char *text, const char *part)
{
    AUTO_ERR struct err err = { 0 };
    json_t *value = NULL;
    assert_int_equal(json_parse(text, strlen(text), 3, &value, &err), RC_BAD_JSON);
    assert_contains(err.message, part);
    assert_true(!value && *err.hint);
}

TEST(what_python_writes_is_accepted)
{
    assert_rewritten("\xEF\xBB\xBF{\"b\": NaN, \"a\": [Infinity,-Infinity]}",
                     "{\"b\":\"NaN\",\"a\":[\"Infinity\",\"-Infinity\"]}");
    assert_rewritten("[1e999, -1.5E+400, 1e-999, 1e308]", "[\"Infinity\",\"-Infinity\",0.0,1e+308]");
    assert_rewritten("[9223372036854775807,9223372036854775808,-9223372036854775809]",
                     "[9223372036854775807,9223372036854775808,-9223372036854775809]");
    assert_rewritten("[0.1, 3.0, 3, -0.0, 100000000000000000000.0]", "[0.1,3.0,3,-0.0,1e+20]");
    assert_rewritten("\"\\ud83d \\ude00 \\ud83d\\ud83d\\ude00\"", "\"\uFFFD \uFFFD \uFFFD😀\"");
    assert_rewritten("NaN", "\"NaN\"");
}

TEST(strings_are_left_alone)
{
    const char *text = "[\"NaN\",\"\\\" NaN [[[[\",\"\\\\\",\"\\\\u0000\",\"18446744073709551615\",\"\\n\\u0001\"]";
    assert_rewritten(text, text);
}

TEST(refusals_name_the_place_in_the_text_that_was_sent)
{
    assert_refused("{\"a\": NaN,\n \"č\": [NaN, Infinity, x]}", "line 2, column 23");
    assert_refused("[\"\\u000012345\"]", "column 3: a string holds \\u0000");
    assert_refused("[[[[]]]]", "column 4: nested too deep");
    static const char *const bad[] = { "",
                                       "{NaN: 1}",
                                       "[-NaN]",
                                       "[nan]",
                                       "[NaNa]",
                                       "[1] 2",
                                       "\"\\",
                                       "\"\xFF\"",
                                       "[1e999",
                                       "[099999999999999999999]",
                                       "[+1e999]",
                                       "[1.e999]",
                                       "{99999999999999999999:1}" };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(bad[i], "line 1");
}

TEST(a_big_integer_is_a_number_and_cannot_be_forged)
{
    AUTO_ARENA struct arena *arena = arena_new();
    json_t *object = json_parse_stored(arena, "{\"seed\": 18446744073709551616}");
    double number;
    assert_true(json_to_double(json_object_get(object, "seed"), &number) && number == 0x1p64);
    assert_null(json_member_text(object, "seed"));
    assert_string_equal(json_text(arena, arena_json(arena, json_from_bytes("\0"
                                                                           "123",
                                                                           4))),
                        "\"\uFFFD123\"");
    assert_string_equal(json_text(arena, arena_json(arena, json_stringn("\0"
                                                                        "1,2",
                                                                        4))),
                        "\"\\ufffd1,2\"");
    assert_false(json_to_double(arena_json(arena, json_string("1.5")), &number));
}

TEST(a_counted_key_is_all_of_its_bytes_and_no_more)
{
    AUTO_JSON json_t *object = json_object();
    assert_true(json_set_counted(object, "a/b", 1, json_integer(7)));
    assert_int_equal(json_integer_value(json_object_get(object, "a")), 7);
    assert_int_equal(json_integer_value(json_get_counted(object, "a=1", 1)), 7);
    assert_null(json_get_counted(object, "a/b", 3));
    assert_null(json_get_counted(object, "a\0b", 3));
    assert_false(json_set_counted(object, "a\0b", 3, json_integer(8)));
    assert_false(json_set_counted(object, "\xff", 1, json_integer(8)));
    assert_int_equal(json_object_size(object), 1);
}

TEST(indented_output)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_BUF struct buf out = { 0 };
    json_write(&out, json_parse_stored(arena, "{\"a\":[1,{}],\"b\":[]}"), 2);
    assert_string_equal(out.data, "{\n  \"a\": [\n    1,\n    {}\n  ],\n  \"b\": []\n}");
}

/* Whatever jansson accepts, we read the same; whatever we accept, we write so that it reads back equal. */
TEST(random_documents)
{
    static const char *const pieces[] = {
        "[",        "]",
        "[",        "]",
        "{\"k\":",  "}",
        ",",        ",",
        ":",        " ",
        "\"",       "\"",
        "\\",       "\\u",
        "d83d",     "\\ude00",
        "\\ud83d",  "0000",
        "NaN",      "-",
        "Infinity", "1",
        "0.25",     "e",
        "999",      "9223372036854775807",
        "null",     "true",
        "č",        "\xC4",
    };
    size_t accepted = 0;
    for (int round = 0; round < 60000; round++) {
        AUTO_ARENA struct arena *arena = arena_new();
        AUTO_BUF struct buf text = { 0 };
        for (size_t count = 1 + pick_below(7); count > 0; count--)
            buf_puts(&text, PICK_FROM(pieces));
        AUTO_FREE char *unterminated = memcpy(xmalloc(text.length), text.data, text.length);

        AUTO_ERR struct err err = { 0 };
        AUTO_JSON json_t *ours = NULL;
        AUTO_JSON json_t *theirs = json_loads(text.data, JSON_DECODE_ANY, NULL);
        enum rc rc = json_parse(unterminated, text.length, JSON_DEFAULT_MAX_DEPTH, &ours, &err);
        if (theirs && !json_equal(ours, theirs))
            fail_msg("read differently: %s", text.data);
        if (rc == RC_OK && !json_equal(ours, json_parse_stored(arena, json_text(arena, ours))))
            fail_msg("does not read back: %s", text.data);
        accepted += rc == RC_OK;
    }
    assert_true(accepted > 1000);
}

struct settings {
    const char *attempt;
    const char *notes;
    int64_t files;
    double lease_s;
    bool force;
    struct strings tags;
    json_t *meta;
    json_t *keep;
};

static enum rc read_settings(struct arena *arena, const char *text, struct settings *out, struct err *err)
{
    const struct field fields[] = {
        { .name = "attempt", .type = FIELD_NAME, .target = &out->attempt, .required = true },
        { .name = "notes", .type = FIELD_TEXT, .target = &out->notes },
        { .name = "files", .type = FIELD_INT, .target = &out->files, .min = 1, .max = 10 },
        { .name = "lease_s", .type = FIELD_NUMBER, .target = &out->lease_s },
        { .name = "force", .type = FIELD_BOOL, .target = &out->force },
        { .name = "tags", .type = FIELD_STRINGS, .target = &out->tags },
        { .name = "meta", .type = FIELD_OBJECT, .target = &out->meta },
        { .name = "keep", .type = FIELD_ANY, .target = &out->keep },
        { 0 },
    };
    return fields_read(arena, json_parse_stored(arena, text), "the body", fields, err);
}

TEST(fields_are_converted)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct settings settings = { .notes = "unchanged" };
    const char *text = "{\"attempt\": 4711, \"notes\": null, \"files\": 3.0, \"lease_s\": 2, \"force\": true, "
                       "\"tags\": \"one\", \"keep\": null}";
    assert_ok(read_settings(arena, text, &settings, &err), err);
    assert_string_equal(settings.attempt, "4711");
    assert_string_equal(settings.notes, "unchanged");
    assert_true(settings.files == 3 && settings.lease_s == 2 && settings.force && settings.tags.count == 1);
    assert_true(!settings.meta && json_is_null(settings.keep));
}

TEST(wrong_fields_are_explained)
{
    static const char *const cases[][2] = {
        { "[]", "must be a JSON object" },
        { "{}", "lacks \"attempt\"" },
        { "{\"atempt\": 1}", "the nearest is \"attempt\"" },
        { "{\"attempt\": 1.5}", "a string or a whole number, not 1.5" },
        { "{\"attempt\": 1, \"files\": 11}", "from 1 to 10, not 11" },
        { "{\"attempt\": 1, \"files\": 1e30}", "from 1 to 10" },
        { "{\"attempt\": 1, \"notes\": 99999999999999999999}", "must be a string" },
        { "{\"attempt\": 1, \"lease_s\": NaN}", "must be a number" },
        { "{\"attempt\": 1, \"force\": 1}", "true or false" },
        { "{\"attempt\": 1, \"tags\": [\"a\", 1]}", "a list of strings" },
        { "{\"attempt\": 1, \"meta\": []}", "an object" },
    };
    AUTO_ARENA struct arena *arena = arena_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ERR struct err err = { 0 };
        assert_int_equal(rc_status(read_settings(arena, cases[i][0], &(struct settings){ 0 }, &err)), 400);
        assert_contains(err.message, cases[i][1]);
        assert_true(*err.hint);
    }
}

TEST(the_cost_of_parsing_is_known_beforehand)
{
    static const char *const items[] = {
        "{}", "[]", "0", "\"\"", "NaN", "1e999", "[1, 2.5]", "18446744073709551616", "{\"a\" : null, \"b\": \"\\\"\"}",
    };
    for (size_t i = 0; i < COUNT_OF(items); i++) {
        AUTO_BUF struct buf text = { 0 };
        AUTO_ERR struct err err = { 0 };
        AUTO_JSON json_t *value = NULL;
        for (int count = 0; count < 3000; count++)
            buf_printf(&text, "%c%s", count ? ',' : '[', items[i]);
        buf_putc(&text, ']');
        int64_t before = memory_taken();
        assert_ok(json_parse(text.data, text.length, JSON_DEFAULT_MAX_DEPTH, &value, &err), err);
        uint64_t taken = (uint64_t)(memory_taken() - before);
        assert_in_range(json_parse_cost(text.data, text.length), taken * 9 / 10, taken * 2);
    }
}

TEST(only_an_objects_own_array_is_found)
{
    const char *text = "{\"a\": {\"k\": [1]}, \"s\": \"\\\"k\\\": [2]\", \"k\" : [3], \"kk\": [4]}";
    assert_true(text_starts(json_find_array(text, "k"), "[3]"));
    assert_null(json_find_array("{\"k\": [1], \"k\": 2}", "k"));
    assert_null(json_find_array("[\"k\", [1]]", "k"));
    assert_null(json_find_array("{\"k", "k"));
}

int main(void)
{
    memory_count_json();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_python_writes_is_accepted),
        cmocka_unit_test(the_cost_of_parsing_is_known_beforehand),
        cmocka_unit_test(only_an_objects_own_array_is_found),
        cmocka_unit_test(strings_are_left_alone),
        cmocka_unit_test(refusals_name_the_place_in_the_text_that_was_sent),
        cmocka_unit_test(a_big_integer_is_a_number_and_cannot_be_forged),
        cmocka_unit_test(a_counted_key_is_all_of_its_bytes_and_no_more),
        cmocka_unit_test(indented_output),
        cmocka_unit_test(random_documents),
        cmocka_unit_test(fields_are_converted),
        cmocka_unit_test(wrong_fields_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
