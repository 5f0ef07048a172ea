/* Hashes many streams side by side, with few switches between their threads.
 *
 * A stream leaves its bytes in a backlog and goes on. Only when that is full does its thread hash, and then it takes
 * other streams' backlogs along in the other lanes. */
#pragma once

#include "common/sha256/kernel.h"

struct backlog;

/* Whether enough threads hash now for lanes to pay. Counts the caller among them. */
bool lanes_pay(void);

/* Goes on from `state`, which stands between two blocks. NULL if too many streams have one already. */
struct backlog *backlog_new(const uint32_t state[SHA256_STATE_WORDS]);
void backlog_add(struct backlog *backlog, const uint8_t *bytes, size_t size);
/* Hashes every whole block, and frees the backlog. Returns how many bytes were added in all. What is left of them,
 * which is less than a block, goes to `out_rest`. */
uint64_t backlog_end(struct backlog *backlog, uint32_t out_state[SHA256_STATE_WORDS],
                     uint8_t out_rest[SHA256_BLOCK_BYTES]);

uint64_t sha256_lanes_bytes(void);
