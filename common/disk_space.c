#include "common/disk_space.h"

#include <sys/statvfs.h>

enum rc disk_space_measure(const char *folder, uint64_t min_free_bytes, struct disk_space *out, struct err *err)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0)
        return err_errno(err, "measure %s", folder);
    out->total_bytes = (uint64_t)disk.f_blocks * disk.f_frsize;
    out->free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    out->reserve_bytes = min_u64(min_free_bytes, out->total_bytes / 4);
    return RC_OK;
}
