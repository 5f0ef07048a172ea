/* The pure parts of the S3 driver: signatures, part sizes and XML. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "storage/s3.h"
#include "storage/sigv4.h"
#include "storage/xml.h"

#define EMPTY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define STAMP "20130524T000000Z"
#define MAY_24_2013_US (1369353600LL * 1000000)
#define NONE ((struct sigv4_pair[]){ { 0 } })

/* The four examples of "Signature Calculations for the Authorization Header" in the Amazon S3 API Reference share this
 * host, time and pair of made-up keys. */
static void assert_signed(const char *method, const char *path, const struct sigv4_pair *query,
                          const struct sigv4_pair *extra, const char *payload_hash, const char *expected)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sigv4_pair headers[6] = {
        { "x-amz-date", STAMP },
        { "host", "examplebucket.s3.amazonaws.com" },
        { "x-amz-content-sha256", payload_hash },
    };
    for (size_t i = 0; extra[i].name; i++)
        headers[3 + i] = extra[i];
    char stamp[SIGV4_STAMP_SIZE];
    struct sigv4_request request = {
        .method = method,
        .path = percent_encode(arena, path, true),
        .query = sigv4_query(arena, query),
        .headers = headers,
        .payload_hash = payload_hash,
        .stamp = sigv4_stamp(MAY_24_2013_US, stamp),
        .region = "us-east-1",
        .access_key = "AKIAIOSFODNN7EXAMPLE",
        .secret_key = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
    };
    const char *start = "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request";
    assert_string_equal(sigv4_authorization(arena, &request), arena_printf(arena, "%s,%s", start, expected));
}

static void signatures_match_the_aws_examples(void **state)
{
    (void)state;
    assert_signed("GET", "/test.txt", NONE, (struct sigv4_pair[]){ { "range", "bytes=0-9" }, { 0 } }, EMPTY_HASH,
                  "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,"
                  "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    struct sigv4_pair put_headers[] = {
        { "x-amz-storage-class", "REDUCED_REDUNDANCY" },
        { "date", "Fri, 24 May 2013 00:00:00 GMT" },
        { 0 },
    };
    assert_signed("PUT", "/test$file.text", NONE, put_headers,
                  "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072",
                  "SignedHeaders=date;host;x-amz-content-sha256;x-amz-date;x-amz-storage-class,"
                  "Signature=98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
    assert_signed("GET", "/", (struct sigv4_pair[]){ { "lifecycle", "" }, { 0 } }, NONE, EMPTY_HASH,
                  "SignedHeaders=host;x-amz-content-sha256;x-amz-date,"
                  "Signature=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
    assert_signed("GET", "/", (struct sigv4_pair[]){ { "prefix", "J" }, { "max-keys", "2" }, { 0 } }, NONE, EMPTY_HASH,
                  "SignedHeaders=host;x-amz-content-sha256;x-amz-date,"
                  "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

static void queries_are_sorted_and_escaped(void **state)
{
    (void)state;
    AUTO_ARENA struct arena *arena = arena_new();
    struct sigv4_pair query[] = { { "uploads", "" }, { "token", NULL }, { "prefix", "a/b c+d=é~" }, { 0 } };
    assert_string_equal(sigv4_query(arena, query), "prefix=a%2Fb%20c%2Bd%3D%C3%A9~&uploads=");
}

static void assert_fits(uint64_t announced, uint64_t size)
{
    unsigned count = 0;
    for (uint64_t total = 0; total < size; count++) {
        uint64_t part = s3_part_bytes(0, announced, count);
        assert_in_range(part, 5 * MIB, 5 * GIB);
        total += part;
    }
    assert_in_range(count, 1, S3_MAX_PARTS);
}

static void every_size_fits_in_the_parts_allowed(void **state)
{
    (void)state;
    for (uint64_t size = 5 * TIB; size; size = size / 10 * 9) {
        assert_fits(size, size);
        assert_fits(size, size + size / 200); /* with block checksums after the announced bytes */
        assert_fits(SIZE_UNKNOWN, size + size / 200);
    }
    assert_int_equal(s3_part_bytes(0, GIB, 0), 8 * MIB);
    assert_int_equal(s3_part_bytes(0, SIZE_UNKNOWN, 0), 8 * MIB);
}

static void a_chosen_size_makes_all_parts_equal(void **state)
{
    (void)state;
    for (unsigned index = 0; index < S3_MAX_PARTS; index++) {
        assert_int_equal(s3_part_bytes(64 * MIB, SIZE_UNKNOWN, index), 64 * MIB);
        assert_int_equal(s3_part_bytes(5 * MIB, GIB, index), 5 * MIB);
        assert_int_equal(s3_part_bytes(64 * MIB, 5 * TIB, index), 530 * MIB);
    }
}

static const struct xml *parse(struct arena *arena, const char *text)
{
    return xml_parse(arena, text, strlen(text));
}

static void xml_is_read_whole_or_not_at_all(void **state)
{
    (void)state;
    AUTO_ARENA struct arena *arena = arena_new();
    const struct xml *root =
        parse(arena, " \n <?xml version=\"1.0\"?> <s3:R xmlns:s3=\"x\"><A><B>1</B></A><C>&quot;a&amp;b</C><D/></s3:R>");
    assert_string_equal(root->name, "R");
    assert_string_equal(xml_text(root->children, "B"), "1");
    assert_string_equal(xml_text(root, "C"), "\"a&b");
    assert_string_equal(xml_text(root, "D"), "");
    assert_null(xml_text(root, "B"));

    assert_null(parse(arena, "   "));
    assert_null(parse(arena, "<R><A>1</A>"));
    assert_null(parse(arena, "<!DOCTYPE R [<!ENTITY a \"b\">]><R>&a;</R>"));
    AUTO_BUF struct buf deep = { 0 };
    for (int i = 0; i < 200; i++)
        buf_puts(&deep, i < 100 ? "<a>" : "</a>");
    assert_null(parse(arena, deep.data));
}

static void xml_text_survives_writing(void **state)
{
    (void)state;
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_BUF struct buf text = { 0 };
    xml_write(&text, "ETag", "\"</ETag>&amp;\"");
    assert_string_equal(parse(arena, text.data)->text, "\"</ETag>&amp;\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signatures_match_the_aws_examples),    cmocka_unit_test(queries_are_sorted_and_escaped),
        cmocka_unit_test(every_size_fits_in_the_parts_allowed), cmocka_unit_test(a_chosen_size_makes_all_parts_equal),
        cmocka_unit_test(xml_is_read_whole_or_not_at_all),      cmocka_unit_test(xml_text_survives_writing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
