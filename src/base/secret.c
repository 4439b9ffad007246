#include "base/secret.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/file.h"

static const char MASK[] = "***";
enum { PASSWORD_FILE_LIMIT = 1 << 16, SHORTEST_MASKED_INSIDE_WORDS = 6 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct strings secrets;

void secret_register(const char *secret)
{
    if (!secret || !*secret)
        return;
    pthread_mutex_lock(&lock);
    size_t known = 0;
    while (known < secrets.count && strcmp(secrets.items[known], secret) != 0)
        known++;
    if (known == secrets.count)
        strings_add(&secrets, secret);
    pthread_mutex_unlock(&lock);
}

/* A very short secret is masked only as a whole word: masking "a" everywhere would spell it out. */
static size_t secret_length_at(const char *text, const char *at)
{
    size_t longest = 0;
    for (size_t i = 0; i < secrets.count; i++) {
        size_t length = strlen(secrets.items[i]);
        if (strncmp(at, secrets.items[i], length) != 0)
            continue;
        bool inside_word =
            (at > text && isalnum((unsigned char)at[-1])) || isalnum((unsigned char)at[length]);
        if (length >= SHORTEST_MASKED_INSIDE_WORDS || !inside_word)
            longest = size_max(longest, length);
    }
    return longest;
}

char *secret_mask(const char *text)
{
    struct buffer masked = {0};
    pthread_mutex_lock(&lock);
    for (const char *at = text; *at;) {
        size_t length = secret_length_at(text, at);
        if (length)
            buffer_add_text(&masked, MASK);
        else
            buffer_add_char(&masked, *at);
        at += size_max(length, 1);
    }
    pthread_mutex_unlock(&lock);
    return buffer_take(&masked);
}

/* Whether the setting whose "=" is at `equals` has a name that ends like a secret's. */
static bool names_a_secret(const char *start, const char *equals)
{
    static const char *const endings[] = {"word",   "pass",  "pwd",        "passwd",
                                          "secret", "token", "access_key", "signature"};
    while (equals > start && equals[-1] == ' ')
        equals--;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i]);
        if ((size_t)(equals - start) >= length &&
            strncasecmp(equals - length, endings[i], length) == 0)
            return true;
    }
    return false;
}

static const char *end_of_setting(const char *value, const char *separators)
{
    value += strspn(value, " ");
    if (*value == '{' || *value == '"' || *value == '\'') {
        int closer = *value == '{' ? '}' : *value;
        for (value++; *value; value++) {
            if (*value == closer && *++value != closer)
                break;
        }
    }
    return value + strcspn(value, separators);
}

static void strip_settings(struct buffer *out, const char *text, const char *separators)
{
    for (const char *at = text; *at;) {
        buffer_add_char(out, *at);
        if (*at == '=' && names_a_secret(text, at)) {
            buffer_add_text(out, MASK);
            at = end_of_setting(at + 1, separators);
        } else {
            at++;
        }
    }
}

/* Removes the password from USER:PASSWORD@ or, as Oracle has it, USER/PASSWORD@. The last "@" ends
 * it, even if it holds an unescaped "@" or "/". */
static void strip_user_part(char *user)
{
    char *host = strrchr(user, '@'), *password = user + strcspn(user, ":/");
    if (host && password < host && (*password == ':' || password > user))
        memmove(password, host, strlen(host) + 1);
}

static enum endpoint_form (*endpoint_form_of)(const char *endpoint);

void secret_set_endpoint_forms(enum endpoint_form (*form_of)(const char *endpoint))
{
    endpoint_form_of = form_of;
}

char *secret_strip_endpoint(const char *endpoint)
{
    enum endpoint_form form = endpoint_form_of ? endpoint_form_of(endpoint) : ENDPOINT_OTHER;
    if (form == ENDPOINT_PATH || access(endpoint, F_OK) == 0)
        return mem_string(endpoint);
    size_t scheme_length = strcspn(endpoint, ":=;/");
    bool is_url = strncmp(endpoint + scheme_length, "://", 3) == 0;
    const char *user = is_url ? endpoint + scheme_length + 3 : endpoint;
    const char *host = is_url ? memrchr(user, '@', strcspn(user, "/?")) : NULL;
    const char *settings = host ? host : user;
    struct buffer stripped = {0};
    buffer_add(&stripped, endpoint, (size_t)(settings - endpoint));
    strip_settings(&stripped, settings, is_url ? "&" : ";");
    char *text = buffer_take(&stripped);
    bool has_only_settings = form == ENDPOINT_SETTINGS && strcspn(text, "=") < strcspn(text, "@");
    if (!has_only_settings)
        strip_user_part(text + (user - endpoint));
    return text;
}

bool secret_is_in_endpoint(const char *endpoint)
{
    char *stripped = secret_strip_endpoint(endpoint);
    bool is_in = strcmp(stripped, endpoint) != 0;
    free(stripped);
    return is_in;
}

bool secret_read(const char *variable, const char *path, char **password, struct error *err)
{
    *password = NULL;
    if (variable && path)
        return error_set(err, ERROR_USAGE,
                         "a password is given both by variable and by file; keep one");
    if (variable) {
        *password = mem_string(getenv(variable));
        /* The name is not repeated: it may be the password itself, typed in the wrong place. */
        if (!*password)
            return error_set(err, ERROR_USAGE,
                             "the password's environment variable is not set; pass the name of "
                             "an exported variable, without a $");
    } else if (path) {
        struct buffer contents = {0};
        if (!file_read(path, PASSWORD_FILE_LIMIT, &contents, err)) {
            buffer_free(&contents);
            return false;
        }
        *password = buffer_take(&contents);
        (*password)[strcspn(*password, "\r\n")] = '\0';
    }
    secret_register(*password);
    return true;
}
