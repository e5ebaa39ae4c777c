#include "cache/remote/http.h"

#include "base/clock.h"
#include "base/rng.h"
#include "base/text.h"

#include <curl/curl.h>
#include <math.h>

enum { PARALLEL = 16, SLOWEST_BYTES_PER_S = 256 };

struct http_timing {
    int attempts;
    long connect_ms, stall_s;
    long first_answer_ms; /* on a request, until the server has answered one; 0 is none */
    double first_pause_ms, longest_pause_ms, total_ms;
};

static const struct http_timing timing_by_patience[] = {
    [PATIENCE_FULL] = {6, 10000, 30, 30000, 100, 30000, INFINITY},
    [PATIENCE_BRIEF] = {4, 3000, 5, 3000, 50, 1000, 60000},
};

struct http_slot {
    enum { SLOT_FREE, SLOT_WAITING, SLOT_ACTIVE } state;
    struct http_request request;
    size_t limit_bytes;
    int attempts;
    double due_ms;
    CURL *easy;
    struct curl_slist *headers;
    char cause[CURL_ERROR_SIZE];
};

struct http {
    struct http_options options;
    const struct http_timing *timing;
    CURLM *multi;
    struct http_slot slots[PARALLEL];
    bool answered;
    double deadline_ms;
    struct rng jitter;
};

static const char *ca_file_from_environment(void) {
    return getenv_or("TUNECTL_REMOTE_CA",
                     getenv_or("CURL_CA_BUNDLE", getenv_or("SSL_CERT_FILE", NULL)));
}

bool http_new(const struct http_options *options, struct http **out, struct error *err) {
    /* Older ones leave the x-amz- headers out of the signature. */
    if (options->sigv4 && curl_version_info(CURLVERSION_NOW)->version_num < 0x075600) {
        error_set(err, ERROR_SYSTEM, "signing requests needs libcurl 7.86 or later");
        return error_hint(err, "upgrade it, or use an https:// remote or a folder");
    }
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(err, ERROR_SYSTEM, "libcurl cannot start");
    struct http *http = xcalloc(1, sizeof *http);
    http->options = *options;
    if (!options->ca_file)
        http->options.ca_file = ca_file_from_environment();
    http->timing = &timing_by_patience[options->patience];
    http->multi = curl_multi_init();
    http->deadline_ms = clock_ms() + http->timing->total_ms;
    http->jitter.state = rng_entropy();
    *out = http;
    return true;
}

void http_free(struct http *http) {
    if (http)
        curl_multi_cleanup(http->multi);
    free(http);
}

static size_t receive(char *bytes, size_t size, size_t count, void *context) {
    struct http_slot *slot = context;
    size_t length = size * count;
    slot->request.reply_too_large = slot->request.reply.length + length > slot->limit_bytes;
    if (slot->request.reply_too_large)
        return 0;
    buf_append(&slot->request.reply, bytes, length);
    return length;
}

static void set_headers(const struct http *http, struct http_slot *slot) {
    AUTO_STRINGS struct strings added = {0};
    if (!http->options.sigv4)           /* libcurl would sign the header that this takes away */
        strings_add(&added, "Expect:"); /* saves a round trip on each upload */
    if (http->options.authorize)
        http->options.authorize(http->options.context, &slot->request, &added);
    const struct strings *lists[] = {&slot->request.headers, &added};
    for (size_t list = 0; list < ARRAY_LEN(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            slot->headers = curl_slist_append(slot->headers, lists[list]->items[i]);
    curl_easy_setopt(slot->easy, CURLOPT_HTTPHEADER, slot->headers);
}

static void set_connection(const struct http *http, CURL *easy, const char *url) {
    const struct http_timing *timing = http->timing;
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "tunectl/" TUNECTL_VERSION);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, timing->connect_ms);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, http->answered ? 0 : timing->first_answer_ms);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, (long)SLOWEST_BYTES_PER_S);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, timing->stall_s);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* or a timeout would wait for the resolver */
#endif
    if (url_is_loopback(url)) /* libcurl would show even this request's token to a proxy */
        curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (http->options.ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, http->options.ca_file);
    if (http->options.login)
        curl_easy_setopt(easy, CURLOPT_USERPWD, http->options.login);
    if (http->options.sigv4)
        curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, http->options.sigv4);
    if (http->options.use_netrc)
        curl_easy_setopt(easy, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
}

static void start(struct http *http, struct http_slot *slot) {
    struct http_request *request = &slot->request;
    CURL *easy = slot->easy = curl_easy_init();
    buf_truncate(&request->reply, 0);
    request->reply_too_large = false;
    slot->limit_bytes = http->options.limit_bytes;
    slot->cause[0] = '\0';
    slot->state = SLOT_ACTIVE;
    slot->attempts++;
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body.length) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.data);
    }
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, slot);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, slot->cause);
    set_headers(http, slot);
    set_connection(http, easy, request->url);
    if (curl_multi_add_handle(http->multi, easy) != CURLM_OK)
        abort(); /* out of memory, here or in making the handle */
}

static void stop(struct http *http, struct http_slot *slot) {
    if (!slot->easy)
        return;
    curl_multi_remove_handle(http->multi, slot->easy);
    curl_easy_cleanup(TAKE(slot->easy));
    curl_slist_free_all(TAKE(slot->headers));
}

static void vacate(struct http *http, struct http_slot *slot) {
    stop(http, slot);
    free(slot->request.url);
    strings_release(&slot->request.headers);
    buf_release(&slot->request.body);
    buf_release(&slot->request.reply);
    *slot = (struct http_slot){0};
}

static bool status_may_pass(long status) {
    /* 423 is a WebDAV server that lets one writer at a file at a time. */
    return status == 408 || status == 423 || status == 429 || status == 500 ||
           (status >= 502 && status <= 504);
}

static bool failure_may_pass(const struct http *http, CURLcode code) {
    switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
        return http->answered || http->options.patience == PATIENCE_FULL;
    case CURLE_OPERATION_TIMEDOUT:
        return http->answered && http->options.patience == PATIENCE_FULL;
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_PARTIAL_FILE:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return true;
    default:
        return false;
    }
}

static bool describe_failure(const struct http_slot *slot, CURLcode code, struct error *err) {
    error_set(err, ERROR_TRANSIENT, "%s", *slot->cause ? slot->cause : curl_easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return error_hint(err, "if the server has its own authority, name that certificate's file "
                               "in TUNECTL_REMOTE_CA");
    return false;
}

/* Jitter keeps many clients from coming back at once. */
static void pause_slot(struct http *http, struct http_slot *slot, double asked_ms) {
    double pause_ms =
        ldexp(http->timing->first_pause_ms, slot->attempts - 1) * (1 + rng_unit(&http->jitter));
    slot->due_ms = clock_ms() + fmin(fmax(pause_ms, asked_ms), http->timing->longest_pause_ms);
    slot->state = SLOT_WAITING;
}

static bool conclude(struct http *http, const struct http_batch *batch, struct http_slot *slot,
                     CURLcode code, struct error *err) {
    struct http_request *request = &slot->request;
    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(slot->easy, CURLINFO_RESPONSE_CODE, &request->status);
    curl_easy_getinfo(slot->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    stop(http, slot);
    bool answered = code == CURLE_OK || request->reply_too_large;
    http->answered |= answered;
    if (slot->attempts < http->timing->attempts &&
        (answered ? status_may_pass(request->status) : failure_may_pass(http, code))) {
        pause_slot(http, slot, 1e3 * (double)retry_after_s);
        return true;
    }
    if (!answered)
        return describe_failure(slot, code, err);
    enum http_next next = batch->finish(batch->context, request, err);
    if (next == HTTP_AGAIN)
        slot->state = SLOT_WAITING, slot->attempts = 0, slot->due_ms = 0;
    else
        vacate(http, slot);
    return next != HTTP_FAILED;
}

/* Starts what is due. Gives when to look again, or NAN once all is done. */
static double fill_slots(struct http *http, const struct http_batch *batch, size_t *next) {
    double wake_ms = NAN;
    for (struct http_slot *slot = http->slots; slot < http->slots + PARALLEL; slot++) {
        while (slot->state == SLOT_FREE && *next < batch->count) {
            slot->request.number = (*next)++;
            if (batch->prepare(batch->context, &slot->request))
                slot->state = SLOT_WAITING;
            else
                vacate(http, slot);
        }
        if (slot->state == SLOT_WAITING && slot->due_ms <= clock_ms())
            start(http, slot);
        if (slot->state != SLOT_FREE)
            wake_ms = fmin(wake_ms, slot->state == SLOT_WAITING ? slot->due_ms : clock_ms() + 1000);
    }
    return wake_ms;
}

static bool drive(struct http *http, const struct http_batch *batch, struct error *err) {
    size_t next = 0;
    for (double wake_ms; !isnan(wake_ms = fill_slots(http, batch, &next));) {
        int count = 0;
        if (clock_ms() > http->deadline_ms)
            return error_set(err, ERROR_TRANSIENT, "it has taken more than %s",
                             text_of_seconds(http->timing->total_ms / 1e3).text);
        if (curl_multi_poll(http->multi, NULL, 0, clock_timeout_until(wake_ms), NULL) ||
            curl_multi_perform(http->multi, &count))
            return error_set(err, ERROR_SYSTEM, "libcurl cannot go on");
        for (const CURLMsg *news; (news = curl_multi_info_read(http->multi, &count));) {
            struct http_slot *slot = http->slots;
            while (slot->easy != news->easy_handle)
                slot++;
            if (!conclude(http, batch, slot, news->data.result, err))
                return false;
        }
    }
    return true;
}

bool http_run(struct http *http, const struct http_batch *batch, struct error *err) {
    bool done = drive(http, batch, err);
    for (size_t i = 0; i < PARALLEL; i++)
        vacate(http, &http->slots[i]);
    return done;
}

bool http_succeeded(const struct http_request *request) {
    return request->status / 100 == 2;
}

enum http_next http_refusal(const struct http_request *request, struct error *err) {
    long status = request->status;
    error_set(err, status_may_pass(status) ? ERROR_TRANSIENT : ERROR_HOST,
              "the server answered %s with HTTP %ld", request->method, status);
    if (status / 100 == 3)
        error_hint(err, "redirects are not followed; give the URL that it leads to");
    else if (status == 413)
        error_hint(err, "let the server accept larger files; in nginx, client_max_body_size");
    else if (status_may_pass(status))
        error_hint(err, "try again later; what was copied stays");
    return HTTP_FAILED;
}
