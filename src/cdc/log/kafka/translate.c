/* The Java client's properties, as librdkafka spells them. */
#include <stdlib.h>

#include "base/secret.h"
#include "base/text.h"
#include "cdc/connector/truststore.h"
#include "cdc/log/kafka/client.h"

/* Names, or the starts of names, that concern only Java or another part of a pipeline. */
static const char *const irrelevant[] = {
    "ssl.truststore.",
    "ssl.keystore.type",
    "ssl.protocol",
    "ssl.enabled.protocols",
    "ssl.provider",
    "ssl.keymanager.",
    "ssl.trustmanager.",
    "ssl.secure.random.",
    "client.dns.lookup",
    "max.poll.",
    "schema.registry.",
    "basic.auth.",
    "bearer.auth.",
    "key.",
    "value.",
    "default.api.timeout.ms",
    "receive.buffer.bytes",
    "send.buffer.bytes",
    "buffer.memory",
    "max.block.ms",
    "max.request.size",
    "metric.",
    "metrics.",
    "interceptor.classes",
    "partition.assignment.strategy",
    "group.",
    "sasl.jaas.config",
    "exclude.internal.topics",
    "socket.connection.setup.timeout.max.ms",
    "retry.backoff.max.ms",
    "enable.metrics.push",
    "metadata.recovery.",
    "auto.commit.interval.ms",
    "auto.include.jmx.reporter",
};

static const struct renaming {
    const char *java, *native;
} renamings[] = {
    {"ssl.truststore.certificates", "ssl.ca.pem"},
    {"ssl.keystore.key", "ssl.key.pem"},
    {"ssl.keystore.certificate.chain", "ssl.certificate.pem"},
    {"compression.type", "compression.codec"},
    {"fetch.max.wait.ms", "fetch.wait.max.ms"},
};

/* The value of NAME=VALUE or NAME="VALUE" in a login module's options; the caller frees it. */
static char *jaas_option(const char *jaas, const char *wanted)
{
    struct buffer value = {0};
    for (const char *at = jaas + strspn(jaas, " \t;"); *at; at += strspn(at, " \t;")) {
        struct slice name = {at, strcspn(at, "= \t;")};
        at += name.length;
        at += strspn(at, " \t");
        if (*at != '=')
            continue;
        at += 1 + strspn(at + 1, " \t");
        char quote = *at == '"' || *at == '\'' ? *at++ : '\0';
        for (value.length = 0; *at && (quote ? *at != quote : !strchr(" \t;", *at)); at++) {
            at += quote && *at == '\\' && at[1];
            buffer_add_char(&value, *at);
        }
        at += quote && *at;
        if (slice_equal(name, slice_of(wanted)))
            return buffer_take(&value);
    }
    buffer_free(&value);
    return NULL;
}

static bool translate_jaas(const char *jaas, struct properties *native, struct error *err)
{
    static const struct renaming options[] = {{"username", "sasl.username"},
                                              {"password", "sasl.password"},
                                              {"keyTab", "sasl.kerberos.keytab"},
                                              {"principal", "sasl.kerberos.principal"}};
    if (!strstr(jaas, "PlainLoginModule") && !strstr(jaas, "ScramLoginModule") &&
        !strstr(jaas, "Krb5LoginModule"))
        return error_set(err, ERROR_USAGE,
                         "sasl.jaas.config names a login module that only Java has; cutover signs "
                         "in with PLAIN, SCRAM, Kerberos or a client certificate");
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        char *value = jaas_option(jaas, options[i].java);
        properties_set(native, options[i].native, value);
        free(value);
    }
    return true;
}

static bool translate_stores(const struct properties *given, struct properties *native,
                             struct error *err)
{
    const char *trusted = properties_get(given, "ssl.truststore.location", "");
    const char *keys = properties_get(given, "ssl.keystore.location", "");
    struct buffer bytes = {0};
    bool ok = !*keys || properties_load(keys, &bytes, err);
    if (ok && slice_starts_with(buffer_slice(&bytes), "\xfe\xed\xfe\xed")) {
        ok = error_set(
            err, ERROR_USAGE,
            "%s is a JKS key store, which only Java reads; convert it with keytool "
            "-importkeystore -srckeystore %s -destkeystore client.p12 -deststoretype PKCS12",
            keys, keys);
    } else if (ok && strstr(buffer_text(&bytes), "-----BEGIN")) {
        json_remove(native->members, "ssl.keystore.location");
        properties_set(native, "ssl.key.location", keys);
        properties_set(native, "ssl.certificate.location", keys);
    }
    bytes.length = 0;
    if (ok && *trusted) {
        const char *password = properties_get(given, "ssl.truststore.password", "");
        ok = truststore_read(trusted, password, &bytes, err);
        properties_set(native, "ssl.ca.pem", buffer_text(&bytes));
    }
    buffer_free(&bytes);
    return ok;
}

static const char *native_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(renamings); i++) {
        if (strcmp(name, renamings[i].java) == 0)
            return renamings[i].native;
    }
    for (size_t i = 0; i < COUNT_OF(irrelevant); i++) {
        if (slice_starts_with(slice_of(name), irrelevant[i]))
            return NULL;
    }
    return name;
}

/* librdkafka has no such settings. It speaks TLS 1.2 and 1.3, with OpenSSL's own algorithms. */
static bool is_usable(const struct json *member)
{
    static const struct {
        const char *name, *harmless; /* some value of the list must be among these */
    } fixed[] = {{"ssl.enabled.protocols", "TLSv1.2"},
                 {"ssl.protocol", "TLS TLSv1.2 TLSv1.3"},
                 {"ssl.provider", ""},
                 {"ssl.keymanager.algorithm", "SunX509 PKIX"},
                 {"ssl.trustmanager.algorithm", "SunX509 PKIX"},
                 {"ssl.secure.random.implementation", ""},
                 {"ssl.truststore.type", "JKS PKCS12 PEM"},
                 {"ssl.keystore.type", "JKS PKCS12 PEM"}};
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (strcmp(member->name, fixed[i].name) != 0)
            continue;
        struct strings words = {0};
        strings_split(&words, member->text, ',');
        bool is_harmless = false;
        for (size_t j = 0; j < words.count; j++)
            is_harmless |= strcasestr(fixed[i].harmless, words.items[j]) != NULL;
        strings_free(&words);
        return is_harmless;
    }
    return true;
}

static bool check_tls(const struct properties *given, struct error *err)
{
    bool has_tls = strcasestr(properties_get(given, "security.protocol", ""), "ssl");
    JSON_EACH (member, given->members) {
        if (!slice_starts_with(json_name(member), "ssl.") || !*member->text)
            continue;
        if (!has_tls)
            return error_set(err, ERROR_USAGE,
                             "%s is set, but Kafka's connection would have no TLS; set "
                             "security.protocol to SSL or SASL_SSL, or remove it",
                             member->name);
        if (!is_usable(member))
            return error_set(err, ERROR_USAGE,
                             "Kafka's client cannot keep to %s=%s; remove it, and have the brokers "
                             "enforce it",
                             member->name, member->text);
    }
    return true;
}

bool kafka_translate(const struct properties *given, struct properties *native, struct error *err)
{
    JSON_EACH (member, given->members) {
        const char *name = native_name(member->name);
        bool is_off = !*member->text && strstr(member->name, "identification.algorithm");
        if (name && (*member->text || is_off))
            properties_set(native, name, is_off ? "none" : member->text);
    }
    const char *jaas = properties_get(given, "sasl.jaas.config", "");
    bool ok = !*jaas || translate_jaas(jaas, native, err);
    JSON_EACH (member, native->members) {
        if (strstr(member->name, "password") || strstr(member->name, "secret") ||
            strcmp(member->name, "ssl.key.pem") == 0)
            secret_register(member->text);
    }
    return ok && translate_stores(given, native, err) && check_tls(given, err);
}
