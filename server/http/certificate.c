#include "server/http/certificate.h"

#include <gnutls/x509.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/stats.h"
#include "common/text.h"

enum {
    SECOND_US = 1000 * 1000
};

STAT_GAUGE(expiry, "ckptd_tls_certificate_expiry_seconds",
           "When the TLS certificate in use expires, in Unix time; 0 without TLS.");

/* Not in the server's struct, since libmicrohttpd gives the callback no context. */
static struct {
    pthread_rwlock_t lock;
    gnutls_certificate_credentials_t pair;
} in_use = { .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP };

struct validity {
    int64_t from_s;
    int64_t until_s;
};

struct chain {
    gnutls_x509_crt_t *items;
    unsigned count;
};

static void chain_free(struct chain *chain)
{
    for (unsigned i = 0; i < chain->count; i++)
        gnutls_x509_crt_deinit(chain->items[i]);
    gnutls_free(chain->items);
}

static int chain_copy(gnutls_certificate_credentials_t pair, struct chain *out)
{
    struct chain chain = { 0 };
    int result = gnutls_certificate_get_x509_crt(pair, 0, &chain.items, &chain.count);
    if (result >= 0)
        *out = chain;
    return result;
}

static void pair_free(gnutls_certificate_credentials_t *pair)
{
    if (*pair)
        gnutls_certificate_free_credentials(*pair);
}

#define AUTO_CHAIN __attribute__((cleanup(chain_free)))
#define AUTO_PAIR __attribute__((cleanup(pair_free)))

static gnutls_datum_t pem_datum(const char *text)
{
    return (gnutls_datum_t){ .data = (unsigned char *)text, .size = (unsigned)strlen(text) };
}

static enum rc refuse(const char *reason, struct err *err)
{
    err_set(err, RC_BAD_REQUEST, "cannot use the TLS certificate and key: %s", reason);
    return err_hint(err, "--tls-cert takes a PEM chain, the server's own certificate first, and --tls-key its "
                         "unencrypted PEM key.");
}

/* Ahead of gnutls_certificate_set_x509_key_mem, which leaks a certificate that it cannot parse, at every reading. */
static int chain_try(const gnutls_datum_t *text)
{
    struct chain chain = { 0 };
    int result = gnutls_x509_crt_list_import2(&chain.items, &chain.count, text, GNUTLS_X509_FMT_PEM, 0);
    if (result >= 0)
        chain_free(&chain);
    return result;
}

/* GnuTLS also checks that the key is the certificate's. */
static enum rc pair_parse(const char *chain_pem, const char *key_pem, gnutls_certificate_credentials_t *out,
                          struct validity *out_validity, struct err *err)
{
    AUTO_CHAIN struct chain chain = { 0 };
    const gnutls_datum_t chain_text = pem_datum(chain_pem);
    const gnutls_datum_t key_text = pem_datum(key_pem);
    int result = chain_try(&chain_text);
    if (result >= 0)
        result = gnutls_certificate_allocate_credentials(out);
    if (result >= 0)
        result = gnutls_certificate_set_x509_key_mem(*out, &chain_text, &key_text, GNUTLS_X509_FMT_PEM);
    if (result >= 0)
        result = chain_copy(*out, &chain);
    if (result < 0)
        return refuse(gnutls_strerror(result), err);
    *out_validity = (struct validity){ .from_s = gnutls_x509_crt_get_activation_time(chain.items[0]),
                                       .until_s = gnutls_x509_crt_get_expiration_time(chain.items[0]) };
    return RC_OK;
}

/* GnuTLS refuses a certificate that has begun and does not end, but takes a part of a BEGIN line for a comment. */
static enum rc check_ending(const char *chain_pem, struct err *err)
{
    const char *line_break = strrchr(chain_pem, '\n');
    const char *last_line = line_break ? line_break + 1 : chain_pem;
    if (*last_line && text_starts("-----BEGIN CERTIFICATE", last_line))
        return refuse("the chain is cut short.", err);
    return RC_OK;
}

static enum rc check_validity(const struct validity *validity, struct err *err)
{
    char when[TIME_TEXT_SIZE];
    int64_t now_s = clock_unix_us() / SECOND_US;
    if (now_s < validity->from_s) {
        err_set(err, RC_BAD_REQUEST, "the new certificate is not valid before %s",
                clock_format(validity->from_s * SECOND_US, when));
        return err_hint(err, "Check this machine's clock, or wait until then.");
    }
    if (now_s > validity->until_s) {
        err_set(err, RC_BAD_REQUEST, "the new certificate expired at %s",
                clock_format(validity->until_s * SECOND_US, when));
        return err_hint(err, "Renew it, or check this machine's clock.");
    }
    return RC_OK;
}

/* Leaves the earlier pair in `pair`. */
static void swap_in(gnutls_certificate_credentials_t *pair, const struct validity *validity)
{
    pthread_rwlock_wrlock(&in_use.lock);
    gnutls_certificate_credentials_t earlier = in_use.pair;
    in_use.pair = *pair;
    stat_set(&expiry, validity->until_s);
    pthread_rwlock_unlock(&in_use.lock);
    *pair = earlier;
}

enum rc certificate_use(const char *chain, const char *key, struct err *err)
{
    AUTO_PAIR gnutls_certificate_credentials_t pair = NULL;
    struct validity validity = { 0 };
    if (pair_parse(chain, key, &pair, &validity, err))
        return err->code;
    swap_in(&pair, &validity);
    return RC_OK;
}

enum rc certificate_renew(const char *chain, const char *key, struct err *err)
{
    AUTO_PAIR gnutls_certificate_credentials_t pair = NULL;
    struct validity validity = { 0 };
    if (check_ending(chain, err) || pair_parse(chain, key, &pair, &validity, err) || check_validity(&validity, err))
        return err->code;
    swap_in(&pair, &validity);
    return RC_OK;
}

int64_t certificate_expiry_unix_us(void)
{
    return stat_get(&expiry) * SECOND_US;
}

static int key_wrap(gnutls_x509_privkey_t key, gnutls_privkey_t *out)
{
    if (gnutls_privkey_init(out) < 0)
        abort();
    int result = gnutls_privkey_import_x509(*out, key, GNUTLS_PRIVKEY_IMPORT_AUTO_RELEASE);
    if (result < 0) {
        gnutls_privkey_deinit(*out);
        gnutls_x509_privkey_deinit(key);
    }
    return result;
}

int certificate_present(gnutls_session_t session, const struct gnutls_cert_retr_st *request,
                        gnutls_pcert_st **out_chain, unsigned *out_count, gnutls_ocsp_data_st **out_ocsp,
                        unsigned *out_ocsp_count, gnutls_privkey_t *out_key, unsigned *out_flags)
{
    (void)session;
    (void)request;
    AUTO_CHAIN struct chain chain = { 0 };
    gnutls_x509_privkey_t key = NULL;
    pthread_rwlock_rdlock(&in_use.lock);
    bool copied = chain_copy(in_use.pair, &chain) >= 0 && gnutls_certificate_get_x509_key(in_use.pair, 0, &key) >= 0;
    pthread_rwlock_unlock(&in_use.lock);
    if (!copied || key_wrap(key, out_key) < 0)
        return -1;

    *out_count = chain.count;
    *out_chain = gnutls_calloc(chain.count, sizeof **out_chain);
    if (!*out_chain || gnutls_pcert_import_x509_list(*out_chain, chain.items, out_count, 0) < 0) {
        gnutls_free(*out_chain);
        gnutls_privkey_deinit(*out_key);
        return -1;
    }
    *out_ocsp = NULL;
    *out_ocsp_count = 0;
    *out_flags = GNUTLS_CERT_RETR_DEINIT_ALL;
    return 0;
}
