/* What the handlers of the Hub's write routes share. */
#pragma once

#include "server/hub/repo.h"
#include "server/registry/push_tickets.h"
#include "server/registry/pushes.h"
#include "server/registry/upload.h"

/* Below these, clients send bytes with a ticket in place of their token. */
#define LFS_PATH "/-/lfs"
#define XET_PATH "/-/xet"

/* One write. It starts zeroed, and says whom to tell of a refusal once its target is known. */
struct hub_write {
    struct call call;
    struct push_target target;
    struct push_ticket ticket;
    int64_t noted_ms;
    void *state; /* the handler's own, between the pieces of a body */
};

/* The request's own, made at the first call. */
struct hub_write *hub_write_of(struct request *req);
/* The same, with the target that the path's {owner}, {name} and {revision} name. */
MUST_CHECK enum rc hub_write_begin(struct request *req, struct hub_write **out, struct err *err);
/* The same for a route that takes a ticket, which may be NULL. */
MUST_CHECK enum rc hub_write_redeem(struct request *req, const char *ticket, struct hub_write **out, struct err *err);
/* Call while bytes move: now and then, it keeps the pusher's open pushes from counting as quiet. */
MUST_CHECK enum rc hub_write_goes_on(struct hub_write *write, struct err *err);

/* The handlers, and what they need of each other. */
enum rc hub_preupload(struct request *req, struct err *err);
enum rc hub_commit_begin(struct request *req, struct err *err);
enum rc hub_commit_chunk(struct request *req, const void *bytes, size_t length, struct err *err);
enum rc hub_commit_end(struct request *req, struct err *err);
enum rc hub_lfs_batch(struct request *req, struct err *err);
enum rc hub_lfs_begin(struct request *req, struct err *err);
enum rc hub_lfs_chunk(struct request *req, const void *bytes, size_t length, struct err *err);
enum rc hub_lfs_end(struct request *req, struct err *err);
enum rc hub_xet_token(struct request *req, struct err *err);
enum rc hub_xorb_begin(struct request *req, struct err *err);
enum rc hub_shard_begin(struct request *req, struct err *err);
enum rc hub_xet_chunk(struct request *req, const void *bytes, size_t length, struct err *err);
enum rc hub_xorb_end(struct request *req, struct err *err);
enum rc hub_shard_end(struct request *req, struct err *err);
/* After a commit: removes the xorbs that the pusher's files were made of. */
void hub_drop_used_xorbs(struct hub_write *write);
