#include "net/aws_profile.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/arena_text.h"
#include "base/file.h"
#include "net/aws.h"

enum { PROFILES_LIMIT = 16 << 20 };

struct profile_reader {
    struct arena *arena;
    struct json *sections, *section;
    bool is_config;
    /* A setting with no value has those that are indented further, as "s3.endpoint_url". */
    const char *parent;
    size_t parent_indent;
};

static const char *trimmed(struct arena *arena, const char *start, const char *end)
{
    return arena_copy(arena, slice_trim((struct slice){start, (size_t)(end - start)})).data;
}

static void begin_section(struct profile_reader *reader, const char *line)
{
    const char *name = trimmed(reader->arena, line + 1, strchrnul(line, ']'));
    if (!reader->is_config || strcmp(name, "default") == 0)
        name = arena_format(reader->arena, "profile %s", name);
    reader->section = json_get(reader->sections, name);
    if (!reader->section)
        reader->section = json_add(reader->arena, reader->sections, name, JSON_OBJECT);
    reader->parent = NULL;
}

static void read_line(struct profile_reader *reader, const char *line)
{
    size_t indent = strspn(line, " \t");
    line += indent;
    const char *equals = strchr(line, '=');
    if (*line == '[') {
        begin_section(reader, line);
        return;
    }
    if (!equals || !reader->section || *line == '#' || *line == ';')
        return;
    const char *name = arena_fold(reader->arena, trimmed(reader->arena, line, equals));
    const char *value = trimmed(reader->arena, equals + 1, line + strlen(line));
    if (reader->parent && indent > reader->parent_indent) {
        name = arena_format(reader->arena, "%s.%s", reader->parent, name);
    } else {
        reader->parent = *value ? NULL : name;
        reader->parent_indent = indent;
    }
    json_remove(reader->section, name);
    json_add_text(reader->arena, reader->section, name, value);
}

static bool read_file(struct arena *arena, struct json *sections, bool is_config, struct error *err)
{
    const char *path = http_variable(is_config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    path = path ? path : is_config ? "~/.aws/config" : "~/.aws/credentials";
    if (slice_starts_with(slice_of(path), "~/") && http_variable("HOME"))
        path = arena_format(arena, "%s%s", http_variable("HOME"), path + 1);
    if (access(path, F_OK) != 0)
        return true;
    struct profile_reader reader = {.arena = arena, .sections = sections, .is_config = is_config};
    struct buffer text = {0};
    bool ok = file_read(path, PROFILES_LIMIT, &text, err);
    char *rest = buffer_text(&text);
    rest += slice_starts_with(slice_of(rest), "\xef\xbb\xbf") ? 3 : 0;
    while (ok && rest)
        read_line(&reader, strsep(&rest, "\r\n"));
    buffer_free(&text);
    return ok;
}

static const struct json *find_section(const struct aws_profiles *profiles, const char *kind,
                                       const char *name)
{
    char *title = mem_format("%s %s", kind, name);
    const struct json *section = json_get(profiles->sections, title);
    free(title);
    return section;
}

const struct json *aws_profile_named(const struct aws_profiles *profiles, const char *name,
                                     struct error *err)
{
    const struct json *profile = find_section(profiles, "profile", name);
    if (!profile)
        error_fill(err, ERROR_SETUP,
                   "there is no AWS profile '%s'; `aws configure list-profiles` lists them", name);
    return profile;
}

static const char *first_of(const char *a, const char *b)
{
    return a ? a : b;
}

static bool find_endpoint(struct arena *arena, const struct aws_profiles *profiles,
                          const char *variable, const char *setting, const char **endpoint,
                          struct error *err)
{
    const struct json *services =
        find_section(profiles, "services", json_text(profiles->chosen, "services"));
    const char *url = first_of(first_of(http_variable(variable), http_variable("AWS_ENDPOINT_URL")),
                               first_of(json_text_or_null(services, setting),
                                        json_text_or_null(profiles->chosen, "endpoint_url")));
    if (!url)
        return true;
    bool has_scheme =
        slice_starts_with(slice_of(url), "https://") || slice_starts_with(slice_of(url), "http://");
    *endpoint = arena_format(arena, "%.*s", (int)strlen(url) - file_has_extension(url, "/"), url);
    if (has_scheme && strstr(*endpoint, "://") && !strpbrk(url, "@?#"))
        return true;
    return error_set(err, ERROR_SETUP,
                     "the AWS endpoint is malformed; set AWS_ENDPOINT_URL to https://HOST[:PORT]");
}

bool aws_profiles_load(struct arena *arena, struct aws_profiles *profiles, struct error *err)
{
    struct json *sections = json_add(arena, NULL, NULL, JSON_OBJECT);
    const char *named =
        first_of(http_variable("AWS_PROFILE"), http_variable("AWS_DEFAULT_PROFILE"));
    *profiles = (struct aws_profiles){.sections = sections, .name = first_of(named, "default")};
    if (!read_file(arena, sections, true, err) || !read_file(arena, sections, false, err))
        return false;
    profiles->chosen = aws_profile_named(profiles, profiles->name, err);
    if (named && !profiles->chosen)
        return false;
    profiles->region =
        first_of(first_of(http_variable("AWS_REGION"), http_variable("AWS_DEFAULT_REGION")),
                 first_of(json_text_or_null(profiles->chosen, "region"), "us-east-1"));
    if (!aws_is_region(profiles->region))
        return error_set(err, ERROR_SETUP,
                         "'%s' is not an AWS region; set AWS_REGION to one such as eu-west-1",
                         profiles->region);
    profiles->ca_file =
        first_of(http_variable("AWS_CA_BUNDLE"), json_text_or_null(profiles->chosen, "ca_bundle"));
    return find_endpoint(arena, profiles, "AWS_ENDPOINT_URL_S3", "s3.endpoint_url",
                         &profiles->s3_endpoint, err) &&
           find_endpoint(arena, profiles, "AWS_ENDPOINT_URL_STS", "sts.endpoint_url",
                         &profiles->sts_endpoint, err);
}
