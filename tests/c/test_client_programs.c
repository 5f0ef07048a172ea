/* Which pg_dump is chosen. The versions are far ahead of any that the system may have. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/files.h"
#include "common/text.h"
#include "server/cluster/programs.h"

static void the_oldest_that_is_new_enough_is_chosen(void **state)
{
    (void)state;
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    const char *temporary = getenv("TMPDIR");
    const char *root = mkdtemp(arena_printf(arena, "%s/ckptd-clients-XXXXXX", temporary ? temporary : "/tmp"));
    assert_non_null(root);
    struct strings folders = { 0 };
    const int majors[] = { 90, 96, 92, 94 };
    for (size_t i = 0; i < COUNT_OF(majors); i++) {
        const char *folder = arena_printf(arena, "%s/%d", root, majors[i]);
        const char *script = arena_printf(arena, "#!/bin/sh\necho 'pg_dump (PostgreSQL) %dbeta1'\n", majors[i]);
        assert_int_equal(dir_make(folder, 0700, &err), RC_OK);
        assert_int_equal(file_replace(arena_printf(arena, "%s/pg_dump", folder), script, strlen(script), 0700, &err),
                         RC_OK);
        strings_add(arena, &folders, folder);
    }
    setenv("PATH", strings_join(arena, &folders, ":"), true);

    assert_string_equal(cluster_find_client(arena, NULL, "pg_dump", 94).path,
                        arena_printf(arena, "%s/94/pg_dump", root));
    assert_int_equal(cluster_find_client(arena, NULL, "pg_dump", 91).major, 92);
    assert_int_equal(cluster_find_client(arena, NULL, "pg_dump", 97).major, 96);
    assert_int_equal(cluster_find_client(arena, folders.items[0], "pg_dump", 94).major, 90);
    assert_null(cluster_find_client(arena, root, "pg_dump", 94).path);
    assert_int_equal(dir_remove_tree(root, &err), RC_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(the_oldest_that_is_new_enough_is_chosen) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
