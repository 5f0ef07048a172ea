/* Which redirects the mirror follows. Nothing here opens a connection. */
#include "tests/c/check.h"

#include "common/url.h"

static bool follows(const char *upstream_text, const char *hosts_text, const char *location)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct strings hosts = strings_split(arena, hosts_text, ',');
    struct url upstream;
    struct url target;
    assert_true(url_parse(arena, NULL, upstream_text, &upstream));
    return url_parse(arena, upstream.text, location, &target) && url_may_follow(&upstream, &hosts, &target);
}

static void a_listed_host_covers_its_subdomains_and_nothing_else(void **state)
{
    (void)state;
    static const char *const allowed[] = { "/a/b", "https://HUB.test:8443/a", "https://cdn.test/a",
                                           "https://eu.aws.CDN.test/a?b=c" };
    static const char *const refused[] = { "https://notcdn.test/",
                                           "https://cdn.test.other.test/",
                                           "https://sub.hub.test/",
                                           "//other.test/a",
                                           "https://cdn.test@other.test/",
                                           "https://other.test/#.cdn.test",
                                           "https://other.test?.cdn.test",
                                           "http://cdn.test/a",
                                           "http://hub.test/a",
                                           "file:///a" };
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (!follows("https://hub.test", "cdn.test", allowed[i]))
            fail_msg("refused %s", allowed[i]);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (follows("https://hub.test", "cdn.test", refused[i]))
            fail_msg("followed %s", refused[i]);
}

static void ports_and_globs(void **state)
{
    (void)state;
    assert_true(follows("http://hub.test", "cdn.test:9000", "http://cdn.test:9000/a"));
    assert_false(follows("http://hub.test", "cdn.test:9000", "http://cdn.test/a"));
    assert_true(follows("http://hub.test", "cdn.test:443", "https://cdn.test/a"));
    assert_true(follows("http://hub.test", "other.test,cdn-*.test", "http://cdn-1.test/a"));
    assert_false(follows("http://hub.test", "*.cdn.test", "http://cdn.test/a"));
}

static void an_origin_is_scheme_host_and_port(void **state)
{
    (void)state;
    static const char *const others[] = { "http://hub.test:443/", "https://hub.test:444/", "https://a.hub.test/" };
    AUTO_ARENA struct arena *arena = arena_new();
    struct url origin;
    struct url url;
    assert_true(url_parse(arena, NULL, "https://hub.test", &origin));
    assert_true(url_parse(arena, NULL, "https://Hub.test:443/a", &url) && url_same_origin(&origin, &url));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_true(url_parse(arena, NULL, others[i], &url) && !url_same_origin(&origin, &url));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listed_host_covers_its_subdomains_and_nothing_else),
        cmocka_unit_test(ports_and_globs),
        cmocka_unit_test(an_origin_is_scheme_host_and_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
