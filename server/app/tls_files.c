/* Contents are compared, not times or inodes, and the paths are opened anew each time. So it makes no difference
 * whether a file was rewritten, renamed into place, or reached through a link that has moved. */
#include "server/app/tls_files.h"

#include <pthread.h>
#include <sys/stat.h>

#include "common/digest.h"
#include "common/files.h"
#include "common/log.h"
#include "common/stats.h"
#include "server/http/certificate.h"

enum {
    PEM_MAX_BYTES = 1 << 20
};

STAT_GAUGE(refusing, "ckptd_tls_renewal_refused",
           "1 while the files of the TLS certificate and key cannot be used, and an earlier pair is.");

/* Each digest stands for what one reading found. */
static struct {
    pthread_mutex_t lock;
    const char *chain_path;
    const char *key_path;
    struct digest in_use;
    struct digest last_read;
    struct digest refused;
} files = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct reading {
    struct buf chain;
    struct buf key;
    struct digest digest;
};

static void reading_free(struct reading *reading)
{
    buf_free(&reading->chain);
    buf_free(&reading->key);
}

#define AUTO_READING __attribute__((cleanup(reading_free)))

/* A pipe gives its bytes once, and opening it again could block for good. */
static bool is_pipe(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

static enum rc load_pem(const char *path, bool again, struct buf *out, struct err *err)
{
    if (again && is_pipe(path)) {
        err_set(err, RC_BAD_REQUEST, "%s is a pipe, which is read only at the start", path);
        return err_hint(err, "Restart the server, or name a file.");
    }
    if (file_load(path, PEM_MAX_BYTES, out, err))
        return err_hint(err, "--tls-cert and --tls-key name PEM files that this user can read.");
    return RC_OK;
}

/* Sets the digest even if it fails, so that one failure can be told from another. */
static enum rc read_files(bool again, struct reading *out, struct err *err)
{
    bool failed =
        load_pem(files.chain_path, again, &out->chain, err) || load_pem(files.key_path, again, &out->key, err);
    AUTO_BUF struct buf all = { 0 };
    buf_printf(&all, "%zu:%s%s%s", out->chain.length, buf_text(&out->chain), buf_text(&out->key),
               failed ? err->message : "");
    out->digest = digest_of(all.data, all.length);
    return failed ? err->code : RC_OK;
}

static void log_in_use(enum log_level level, const char *message, const struct err *err)
{
    json_t *fields = json_pack("{s:o}", "expires", json_from_time(certificate_expiry_unix_us()));
    if (err) {
        json_object_set_new(fields, "reason", json_from_text(err->message));
        json_object_set_new(fields, "hint", json_from_text(err->hint));
    }
    log_event(level, message, fields);
}

/* Unless `at_once`, a change counts only when two readings in a row agree. A renewal writes two files, and a chain
 * that is caught between two of its certificates looks whole. Returns whether it logged anything. */
static bool look(bool at_once)
{
    AUTO_READING struct reading reading = { 0 };
    AUTO_ERR struct err err = { 0 };
    bool unreadable = read_files(true, &reading, &err) != RC_OK;
    bool settled = at_once || digest_equal(&reading.digest, &files.last_read);
    files.last_read = reading.digest;
    if (digest_equal(&reading.digest, &files.in_use)) {
        stat_set(&refusing, 0);
        return false;
    }
    if (!settled)
        return false;

    if (!unreadable && certificate_renew(buf_text(&reading.chain), buf_text(&reading.key), &err) == RC_OK) {
        files.in_use = reading.digest;
        stat_set(&refusing, 0);
        log_in_use(LOG_LEVEL_INFO, "renewed the TLS certificate", NULL);
        return true;
    }
    if (stat_get(&refusing) && digest_equal(&reading.digest, &files.refused))
        return false;
    files.refused = reading.digest;
    stat_set(&refusing, 1);
    log_in_use(LOG_LEVEL_WARN, "refused the new TLS files; the earlier certificate stays in use", &err);
    return true;
}

static enum rc watch(struct app *app, struct arena *arena, struct err *err)
{
    (void)app;
    (void)arena;
    (void)err;
    pthread_mutex_lock(&files.lock);
    look(false);
    pthread_mutex_unlock(&files.lock);
    return RC_OK;
}

void tls_files_reload(void)
{
    pthread_mutex_lock(&files.lock);
    if (!look(true))
        log_in_use(LOG_LEVEL_INFO, "the TLS files have not changed", NULL);
    pthread_mutex_unlock(&files.lock);
}

enum rc tls_files_open(struct app *app, const char *chain_path, const char *key_path, int64_t every_ms, struct err *err)
{
    AUTO_READING struct reading reading = { 0 };
    files.chain_path = chain_path;
    files.key_path = key_path;
    if (read_files(false, &reading, err) || certificate_use(buf_text(&reading.chain), buf_text(&reading.key), err))
        return err->code;
    files.in_use = reading.digest;
    if (!is_pipe(chain_path) && !is_pipe(key_path))
        app_add_job(app, "watch the TLS files", every_ms, every_ms, watch);
    return RC_OK;
}
