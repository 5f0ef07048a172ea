/* The addresses at which keys are asked for, as strings. Nothing is sent. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "storage/aws_addresses.h"

#define REFUSED "refused"

static void assert_container(const char *relative_uri, const char *full_uri, const char *expected)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    const char *url = NULL;
    assert_string_equal(aws_container_url(arena, relative_uri, full_uri, &url, &err) ? REFUSED : url, expected);
}

static void a_relative_uri_stays_on_the_host_of_ecs(void **state)
{
    (void)state;
    assert_container("/v2/credentials/id?a=b", NULL, "http://169.254.170.2/v2/credentials/id?a=b");
    assert_container("/id", "https://example.com/", "http://169.254.170.2/id");
    assert_container("//example.com/id", NULL, "http://169.254.170.2//example.com/id");
    const char *refused[] = { "@example.com/", ".example.com/", "3/id", ":81/id", "http://example.com/" };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_container(refused[i], NULL, REFUSED);
}

static void plain_http_goes_only_to_this_machine(void **state)
{
    (void)state;
    const char *allowed[] = {
        "http://127.0.0.1:81/id",  "http://127.8.9.10/id",     "http://localhost/id",      "http://[::1]:81/id",
        "http://169.254.170.2/id", "http://169.254.170.23/id", "http://[fd00:ec2::23]/id", "https://example.com/id",
    };
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        assert_container(NULL, allowed[i], allowed[i]);
    const char *refused[] = {
        "http://example.com/",
        "http://10.0.0.1/",
        "http://169.254.169.254/",
        "http://169.254.170.24/",
        "http://[fd00:ec2::24]/",
        "http://127.0.0.1.example.com/",
        "http://localhost.example.com/",
        "http://127.0.0.1@example.com/",
        "http://example.com/#@127.0.0.1/",
        "ftp://127.0.0.1/",
        "127.0.0.1/id",
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_container(NULL, refused[i], REFUSED);
}

static void assert_instance(const char *endpoint, const char *mode, const char *expected)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    const char *url = NULL;
    assert_string_equal(aws_instance_url(arena, endpoint, mode, &url, &err) ? REFUSED : url, expected);
}

static void the_other_addresses_are_those_of_aws(void **state)
{
    (void)state;
    assert_instance(NULL, NULL, "http://169.254.169.254");
    assert_instance(NULL, "ipv6", "http://[fd00:ec2::254]");
    assert_instance("http://127.0.0.1:81/", "IPv6", "http://127.0.0.1:81");
    assert_instance(NULL, "IPv5", REFUSED);
    assert_instance("127.0.0.1", NULL, REFUSED);
    AUTO_ARENA struct arena *arena = arena_new();
    assert_string_equal(aws_service_url(arena, "sts", "eu-west-1"), "https://sts.eu-west-1.amazonaws.com");
    assert_string_equal(aws_service_url(arena, "s3", "cn-north-1"), "https://s3.cn-north-1.amazonaws.com.cn");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_relative_uri_stays_on_the_host_of_ecs),
        cmocka_unit_test(plain_http_goes_only_to_this_machine),
        cmocka_unit_test(the_other_addresses_are_those_of_aws),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
