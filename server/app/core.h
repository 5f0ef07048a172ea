/* The data folder's lock, as it passes from one server to the next. */
#pragma once

/* From now on, a ckptd that needs the folder waits for this process to end, instead of being refused. */
void core_announce_leaving(void);
