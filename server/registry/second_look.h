/* A checkpoint is not passed over for damage until its marked files have been looked at again. */
#pragma once

#include "server/registry/registry.h"

/* Clears `checkpoint->damaged` if its files are whole after all. RC_BUSY while they are being read through.
 * In a transaction it does nothing, since no bytes are read there: a write looks before it takes the run's lock. */
MUST_CHECK enum rc checkpoint_look_again(struct call *call, struct checkpoint *checkpoint, struct err *err);
