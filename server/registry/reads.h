/* Keeps a checkpoint that is being read from leaving the trash. That never fails a read. */
#pragma once

#include "server/registry/registry.h"

/* Call before sending any of its bytes: it then does not leave the trash early for an hour. */
void checkpoint_note_read(struct call *call, const struct checkpoint *checkpoint);
/* For a download that will open stored bytes as it goes on. Unless a person deletes the checkpoint, it stays until the
 * call's arena is freed. */
void checkpoint_pin(struct call *call, const struct checkpoint *checkpoint);
/* Opens one of its files, and pins it if that is needed. */
MUST_CHECK enum rc checkpoint_open_file(struct call *call, const struct checkpoint *checkpoint, const struct file *file,
                                        struct source **out, struct err *err);
