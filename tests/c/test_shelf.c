/* The shelf: what it shares, what it lets go, and when it refuses. */
#include "tests/c/check.h"

#include "server/export/shelf.h"

struct maker {
    uint64_t bytes;
    unsigned made;
    unsigned freed;
    bool failing;
};

static void note_freed(void *maker)
{
    ((struct maker *)maker)->freed++;
}

static enum rc make(void *context, struct shelf_item *item, struct err *err)
{
    struct maker *maker = context;
    maker->made++;
    arena_defer(item->arena, note_freed, maker);
    item->value = maker;
    item->bytes = maker->bytes;
    return maker->failing ? err_set(err, RC_IO, "it cannot be read") : RC_OK;
}

static enum rc take(struct arena *holder, uint8_t name, struct maker *maker)
{
    AUTO_ERR struct err err = { 0 };
    const void *value = NULL;
    enum rc rc = shelf_take(holder, &(struct digest){ .bytes = { name } }, make, maker, &value, &err);
    assert_ptr_equal(value, rc == RC_OK ? maker : NULL);
    return rc;
}

TEST(a_held_item_stays_and_an_idle_one_makes_room)
{
    static struct maker first = { .bytes = SHELF_BYTES * 2 / 3 };
    static struct maker second = { .bytes = SHELF_BYTES * 2 / 3 };
    struct arena *one = arena_new();
    struct arena *other = arena_new();
    AUTO_ARENA struct arena *last = arena_new();
    assert_int_equal(take(one, 1, &first), RC_OK);
    assert_int_equal(take(other, 1, &first), RC_OK);
    assert_int_equal(first.made, 1);

    arena_free(one);
    assert_int_equal(take(last, 2, &second), RC_BUSY);
    assert_int_equal(second.freed, 1);
    assert_int_equal(first.freed, 0);

    arena_free(other);
    assert_int_equal(first.freed, 0);
    assert_int_equal(take(last, 2, &second), RC_OK);
    assert_int_equal(first.freed, 1);
}

TEST(a_failure_is_not_kept)
{
    static struct maker maker = { .bytes = 1, .failing = true };
    AUTO_ARENA struct arena *holder = arena_new();
    assert_int_equal(take(holder, 3, &maker), RC_IO);
    assert_int_equal(maker.freed, 1);
    maker.failing = false;
    assert_int_equal(take(holder, 3, &maker), RC_OK);
    assert_int_equal(maker.made, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_held_item_stays_and_an_idle_one_makes_room),
        cmocka_unit_test(a_failure_is_not_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
