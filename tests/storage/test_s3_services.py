"""What particular buckets and services demand: encryption headers, and equal parts."""

import pytest
from sample_registry import settle

from harness import random_bytes
from harness.stores import S3Store

pytestmark = pytest.mark.own_store

MIB = 1 << 20
KEY = "arn:aws:kms:us-east-1:123456789012:key/1234abcd"


@pytest.mark.parametrize(("mode", "key"), [("aws:kms", KEY), ("AES256", None)])
def test_every_object_is_written_with_the_encryption_that_the_bucket_demands(s3, make_server, mode, key):
    s3.demanded_encryption = (mode, key)
    server = make_server("--cache-size", "0", store=S3Store(s3), start=False)
    assert "--s3-encryption" in server.refuses_to_start()

    server.env.update(CKPTD_S3_ENCRYPTION=mode, CKPTD_S3_KMS_KEY=key)
    run = server.start().run()
    for step, data in enumerate([b"small", random_bytes(9 * MIB)]):
        run.save(step, data)
        assert run.load() == data
    settle(server)
    assert (s3.count("create"), len(server.store.keys("manifests/checkpoints"))) == (1, 2)


@pytest.mark.parametrize("length_is_known", [True, False])
def test_parts_have_the_size_that_was_chosen(s3, make_server, length_is_known):
    s3.demands_equal_parts = True
    run = make_server("--s3-part-size", "5MiB", store=S3Store(s3)).run()
    data = random_bytes(11 * MIB)
    run.save(1, data if length_is_known else iter([data]))
    assert list(s3.part_sizes.values()) == [[5 * MIB, 5 * MIB, MIB]]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_eight_gib_of_unknown_length_need_a_part_size_where_parts_must_be_equal(s3, make_server):
    s3.demands_equal_parts = True
    s3.keeps_parts = False
    server = make_server("--cache-size", "0", store=S3Store(s3))
    run, block = server.run(), random_bytes(MIB)
    run.put("checkpoints/1/files/model.bin", (block for _ in range(8192)), files=1).fails(503)
    assert "InvalidPart" in server.log

    server.flags += ["--s3-part-size", "16MiB"]
    server.restart()
    run.save(1, (block for _ in range(8192)))
    assert list(s3.part_sizes.values()) == [[16 * MIB] * 512]
