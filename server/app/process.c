#include "server/app/process.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"

static int64_t started_us;

__attribute__((constructor)) static void note_start(void)
{
    started_us = clock_unix_us();
}

static void write_stat(struct buf *out, const char *name, const char *type, const char *help, double value)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n%s %.15g\n", name, help, name, type, name, value);
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void write_memory(struct buf *out)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO_ERR struct err err = { 0 };
    const char *resident_pages = file_load("/proc/self/statm", KIB, &text, &err) ? NULL : strchr(buf_text(&text), ' ');
    if (resident_pages)
        write_stat(out, "process_resident_memory_bytes", "gauge", "Resident memory.",
                   strtod(resident_pages, NULL) * (double)sysconf(_SC_PAGESIZE));
}

static void write_descriptors(struct buf *out)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    unsigned count = 0;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        count += entry->d_name[0] != '.';
    closedir(folder);
    write_stat(out, "process_open_fds", "gauge", "Open file descriptors.", count);
    write_stat(out, "process_max_fds", "gauge", "The limit on open file descriptors.", (double)sysconf(_SC_OPEN_MAX));
}

void process_write_stats(struct buf *out)
{
    buf_printf(out,
               "# HELP ckptd_build_info The release.\n# TYPE ckptd_build_info gauge\n"
               "ckptd_build_info{version=\"%s\"} 1\n",
               ckptd_version);
    write_stat(out, "process_start_time_seconds", "gauge", "When the process started.", (double)started_us / 1e6);
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0)
        write_stat(out, "process_cpu_seconds_total", "counter", "User and system CPU time.",
                   seconds(usage.ru_utime) + seconds(usage.ru_stime));
    write_memory(out);
    write_descriptors(out);
}
