/* Xet's shards. */
#include "server/hub/shard.h"
#include "server/hub/xorb.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_ERR struct err err = { 0 };
    AUTO_SOURCE struct source *shard = source_from_memory(data, size);
    struct shard_file file;
    bool found = false;
    uint64_t before = 0;
    for (uint64_t offset = 0; shard_next_file(shard, &offset, &file, &found, &err) == RC_OK && found; before = offset) {
        uint64_t total = 0;
        REQUIRE(offset > before);
        for (uint32_t i = 0; i < file.term_count; i++) {
            struct shard_term term;
            REQUIRE(shard_read_term(shard, &file, i, &term, &err) == RC_OK);
            REQUIRE(term.first_chunk < term.end_chunk && term.end_chunk <= XORB_MOST_CHUNKS);
            REQUIRE(strspn(term.xorb, "0123456789abcdef") == DIGEST_HEX_SIZE - 1);
            total += term.size;
        }
        REQUIRE(total == file.size);
    }
    REQUIRE(err.code == RC_OK || err.code == RC_BAD_CONTENT);
    return 0;
}
