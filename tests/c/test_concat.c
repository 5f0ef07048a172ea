/* A source made of segments, against the same bytes in one buffer. */
#include "tests/c/check.h"

#include "common/buf.h"
#include "server/export/concat.h"

enum {
    INPUTS = 5,
    INPUT_BYTES = 200,
    MAX_OPEN = 2,
};

static uint8_t inputs[INPUTS][INPUT_BYTES];

struct opener {
    size_t opened;
    bool failing;
};

static enum rc open_input(void *context, int64_t key, struct source **out, struct err *err)
{
    struct opener *opener = context;
    if (opener->failing)
        return err_set(err, RC_IO, "away");
    opener->opened++;
    *out = source_from_memory(inputs[key], INPUT_BYTES);
    return RC_OK;
}

static enum rc copy_of_input(struct concat *concat, void *key, uint64_t offset, void *out, size_t length,
                             struct err *err)
{
    return concat_read_input(concat, *(int64_t *)key, offset, out, length, err);
}

static void add_any_segment(struct concat *concat, struct buf *model)
{
    static const uint8_t zeros[INPUT_BYTES];
    int64_t *key = ARENA_NEW(concat_arena(concat), int64_t, 1);
    *key = (int64_t)pick_below(INPUTS);
    size_t offset = pick_below(INPUT_BYTES / 2);
    size_t size = pick_below(3) ? pick_below(INPUT_BYTES / 2) : 0;
    const uint8_t *expected = inputs[*key] + offset;
    switch (pick_below(3)) {
    case 0:
        concat_add_range(concat, *key, offset, size);
        break;
    case 1:
        concat_add_zeros(concat, size);
        expected = zeros;
        break;
    default:
        concat_add_generated(concat, copy_of_input, key, size);
        expected = inputs[*key];
    }
    buf_add(model, expected, size);
}

TEST(any_range_reads_as_the_model_does)
{
    for (int round = 0; round < 300; round++) {
        struct opener opener = { 0 };
        struct concat *concat = concat_new(open_input, &opener, MAX_OPEN);
        AUTO_SOURCE struct source *source = concat_source(concat);
        AUTO_BUF struct buf model = { 0 };
        for (size_t count = pick_below(40); count > 0; count--)
            add_any_segment(concat, &model);
        assert_true(source->size == model.length && opener.opened == 0);

        AUTO_ERR struct err err = { 0 };
        for (int read = 0; read < 20; read++) {
            size_t offset = pick_below(model.length + 1);
            size_t length = pick_below(model.length - offset + 1);
            AUTO_FREE char *out = xmalloc(length);
            assert_ok(source_read(source, offset, out, length, &err), err);
            assert_memory_equal(out, buf_text(&model) + offset, length);
        }
        assert_int_equal(source_read(source, model.length, (char[1]){ 0 }, 1, &err), RC_INTERNAL);
    }
}

TEST(the_least_recently_used_input_is_closed_and_a_failed_open_can_be_retried)
{
    struct opener opener = { 0 };
    struct concat *concat = concat_new(open_input, &opener, MAX_OPEN);
    AUTO_SOURCE struct source *source = concat_source(concat);
    AUTO_ERR struct err err = { 0 };
    static const int64_t keys[] = { 0, 1, 0, 2, 0, 1 };
    static const size_t opened[] = { 1, 2, 2, 3, 3, 4 };
    uint8_t byte;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_ok(concat_read_input(concat, keys[i], 0, &byte, 1, &err), err);
        assert_int_equal(opener.opened, opened[i]);
    }
    concat_add_range(concat, 3, 7, 1);
    opener.failing = true;
    assert_int_equal(source_read(source, 0, &byte, 1, &err), RC_IO);
    opener.failing = false;
    assert_ok(source_read(source, 0, &byte, 1, &err), err);
    assert_int_equal(byte, inputs[3][7]);
}

int main(void)
{
    pick_bytes(inputs, sizeof inputs);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_range_reads_as_the_model_does),
        cmocka_unit_test(the_least_recently_used_input_is_closed_and_a_failed_open_can_be_retried),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
