#include "server/registry/second_look.h"

#include "server/blobs/review.h"
#include "server/db/damage.h"

enum rc checkpoint_look_again(struct call *call, struct checkpoint *checkpoint, struct err *err)
{
    if (!checkpoint->damaged || call->sql.connection)
        return RC_OK;
    struct blob_ids marked;
    bool whole = false;
    if (db_damage_in_checkpoint(&call->sql, checkpoint->pk, &marked, err) ||
        blobs_review(call->registry->blobs, marked.items, marked.count, &whole, err))
        return err->code;
    checkpoint->damaged = !whole;
    return RC_OK;
}
