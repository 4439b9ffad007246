#include "engine/oracle/policies.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/arena_text.h"
#include "engine/oracle/driver.h"

enum { NAMES_IN_A_QUERY = 500 };

/* Each query gives an object's owner and name, and the policy's name. */
#define VPD_IN(view)                                                                               \
    "SELECT OBJECT_OWNER, OBJECT_NAME, POLICY_NAME FROM " view                                     \
    " WHERE SEL = 'YES' AND ENABLE = 'YES'"

static const struct policy_kind {
    const char *name, *exemption, *view, *query;
    const char *own_query; /* for any user: it covers the objects that the user may read */
    long since_version;
} kinds[] = {
    {"Virtual Private Database", "EXEMPT ACCESS POLICY", "SYS.DBA_POLICIES", VPD_IN("DBA_POLICIES"),
     .own_query = VPD_IN("ALL_POLICIES")},
    {"Oracle Label Security", "EXEMPT ACCESS POLICY", "LBACSYS.DBA_SA_TABLE_POLICIES",
     .query = "SELECT SCHEMA_NAME, TABLE_NAME, POLICY_NAME FROM DBA_SA_TABLE_POLICIES "
              "WHERE STATUS <> 'DISABLED'"},
    /* ALL_XS_APPLIED_POLICIES has only the policies that the user owns or administers. */
    {"Real Application Security", "EXEMPT ACCESS POLICY", "SYS.DBA_XS_APPLIED_POLICIES",
     "SELECT \"SCHEMA\", \"OBJECT\", \"POLICY\" FROM DBA_XS_APPLIED_POLICIES WHERE SEL = 'YES' "
     "AND STATUS <> 'DISABLED' AND (OWNER_BYPASS = 'NO' OR \"SCHEMA\" <> USER)",
     .since_version = 12},
    {"Data Redaction", "EXEMPT REDACTION POLICY", "SYS.REDACTION_POLICIES",
     .query = "SELECT OBJECT_OWNER, OBJECT_NAME, POLICY_NAME FROM REDACTION_POLICIES "
              "WHERE TRIM(ENABLE) <> 'NO'"},
};

struct protected_object {
    char *owner, *name;
    char *policy; /* with the object that it is on */
    const struct policy_kind *kind;
};

struct oracle_policies {
    char *scn, *own_schema;
    struct protected_object *objects;
    size_t count;
    size_t expanded; /* the objects before this one have had their views and synonyms added */
    bool sees_only_own_dependencies;
    bool is_unseen[COUNT_OF(kinds)], is_partly_seen[COUNT_OF(kinds)];
};

void oracle_policies_free(struct oracle_policies *policies)
{
    if (!policies)
        return;
    for (size_t i = 0; i < policies->count; i++) {
        free(policies->objects[i].owner);
        free(policies->objects[i].name);
        free(policies->objects[i].policy);
    }
    free(policies->objects);
    free(policies->own_schema);
    free(policies->scn);
    free(policies);
}

static const struct protected_object *find(const struct oracle_policies *policies,
                                           const char *owner, const char *name)
{
    for (size_t i = 0; i < policies->count; i++) {
        const struct protected_object *object = &policies->objects[i];
        if (text_equal(object->name, name) && text_equal(object->owner, owner))
            return object;
    }
    return NULL;
}

/* A view that the user may not read gives no rows, and is no failure. */
static bool ask(struct oracle_source *source, const char *sql, struct odbc_answer *answer,
                bool *is_denied, struct error *err)
{
    struct error cause = {0};
    bool ok = odbc_ask(&source->base, sql, NULL, NULL, answer, &cause);
    int code = ok ? 0 : oracle_error_code(&cause);
    *is_denied = code == ORA_NO_TABLE || code == ORA_NO_PRIVILEGE || code == ORA_MISSING_PRIVILEGE;
    if (ok || *is_denied)
        return true;
    *err = cause;
    return error_wrap(err, "looking for security policies");
}

static bool has_cell(const struct odbc_answer *answer, const char *text)
{
    for (size_t i = 0; i < answer->cells.count; i++) {
        if (text_equal(answer->cells.items[i], text))
            return true;
    }
    return false;
}

static bool load_kind(struct oracle_source *source, struct oracle_policies *policies, size_t index,
                      struct error *err)
{
    const struct policy_kind *kind = &kinds[index];
    struct odbc_answer answer = {0};
    bool ok = ask(source, kind->query, &answer, &policies->is_unseen[index], err);
    policies->is_partly_seen[index] = policies->is_unseen[index] && kind->own_query;
    if (ok && policies->is_partly_seen[index])
        ok = ask(source, kind->own_query, &answer, &policies->is_unseen[index], err);
    for (size_t i = 0; ok && i < answer.rows; i++) {
        char **row = odbc_row(&answer, i);
        *ARRAY_PUSH(policies->objects, policies->count) =
            (struct protected_object){mem_string(row[0]), mem_string(row[1]),
                                      mem_format("%s on %s.%s", row[2], row[0], row[1]), kind};
    }
    strings_free(&answer.cells);
    return ok;
}

static bool load(struct oracle_source *source, struct error *err)
{
    const char *scn = source->base.base.snapshot;
    if (source->policies && text_equal(source->policies->scn, scn))
        return true;
    struct oracle_policies *policies = mem_alloc(1, sizeof *policies);
    policies->scn = mem_string(scn);
    struct odbc_answer privileges = {0}, absent = {0};
    bool is_denied = false;
    bool ok = odbc_ask(&source->base, "SELECT PRIVILEGE FROM SESSION_PRIVS", NULL, NULL,
                       &privileges, err) &&
              ask(source, "SELECT PARAMETER FROM V$OPTION WHERE VALUE = 'FALSE'", &absent,
                  &is_denied, err);
    for (size_t i = 0; ok && i < COUNT_OF(kinds); i++) {
        if (source->version >= kinds[i].since_version && !has_cell(&absent, kinds[i].name) &&
            !has_cell(&privileges, kinds[i].exemption))
            ok = load_kind(source, policies, i, err);
    }
    strings_free(&privileges.cells);
    strings_free(&absent.cells);
    oracle_policies_free(ok ? source->policies : policies);
    if (ok)
        source->policies = policies;
    return ok;
}

static bool ask_for_dependents(struct oracle_source *source, size_t end, struct odbc_answer *answer,
                               bool *is_denied, struct error *err)
{
    const struct oracle_policies *policies = source->policies;
    struct buffer sql = {0};
    buffer_addf(&sql,
                "SELECT OWNER, NAME, REFERENCED_OWNER, REFERENCED_NAME FROM %s_DEPENDENCIES "
                "WHERE TYPE IN ('VIEW', 'SYNONYM') AND REFERENCED_NAME IN (",
                policies->sees_only_own_dependencies ? "ALL" : "DBA");
    for (size_t i = policies->expanded; i < end; i++) {
        buffer_add_char(&sql, '\'');
        for (const char *at = policies->objects[i].name; *at; at++)
            buffer_add_repeated(&sql, *at, *at == '\'' ? 2 : 1);
        buffer_add_text(&sql, i + 1 < end ? "', " : "')");
    }
    bool ok = ask(source, buffer_text(&sql), answer, is_denied, err);
    buffer_free(&sql);
    return ok;
}

/* Adds the views and synonyms over protected objects, at any depth. */
static bool add_dependents(struct oracle_source *source, struct error *err)
{
    struct oracle_policies *policies = source->policies;
    struct odbc_answer answer = {0};
    bool ok = true;
    while (ok && policies->expanded < policies->count) {
        size_t end = size_min(policies->count, policies->expanded + NAMES_IN_A_QUERY);
        bool is_denied = false;
        ok = ask_for_dependents(source, end, &answer, &is_denied, err);
        if (is_denied && !policies->sees_only_own_dependencies) {
            policies->sees_only_own_dependencies = true;
            continue;
        }
        for (size_t i = 0; ok && i < answer.rows; i++) {
            char **row = odbc_row(&answer, i);
            const struct protected_object *under = find(policies, row[2], row[3]);
            if (!under || find(policies, row[0], row[1]))
                continue;
            struct protected_object over = {mem_string(row[0]), mem_string(row[1]),
                                            mem_string(under->policy), under->kind};
            *ARRAY_PUSH(policies->objects, policies->count) = over;
        }
        policies->expanded = ok ? end : policies->expanded;
    }
    if (ok && policies->count && !policies->own_schema) {
        ok = odbc_ask(&source->base, source->engine.own_schema, NULL, NULL, &answer, err);
        policies->own_schema = ok && answer.rows ? mem_string(answer.cells.items[0]) : NULL;
    }
    strings_free(&answer.cells);
    return ok;
}

static bool reads_other_objects(const struct table *table)
{
    return table->is_query || !table->declares_constraints;
}

static bool learn(const struct table *table, struct error *err)
{
    struct oracle_source *source = (struct oracle_source *)table->source;
    return load(source, err) && (!reads_other_objects(table) || add_dependents(source, err));
}

static bool continues_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '#';
}

/* It errs towards yes: a column or a comment with that name counts too. A whole literal does not.
 */
static bool mentions(const char *sql, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = sql; length && (at = strcasestr(at, name)); at++) {
        bool starts_word = at == sql || (!continues_name(at[-1]) && at[-1] != '\'');
        if (starts_word && !continues_name(at[length]))
            return true;
    }
    return false;
}

static const struct protected_object *find_in_query(const struct oracle_policies *policies,
                                                    const char *sql)
{
    for (size_t i = 0; i < policies->count; i++) {
        const struct protected_object *object = &policies->objects[i];
        bool needs_no_owner = !policies->own_schema || text_equal(object->owner, "PUBLIC") ||
                              text_equal(object->owner, policies->own_schema);
        if (mentions(sql, object->name) && (needs_no_owner || mentions(sql, object->owner)))
            return object;
    }
    return NULL;
}

bool oracle_check_policies(const struct table *table, struct error *err)
{
    if (!learn(table, err))
        return false;
    const struct oracle_source *source = (const struct oracle_source *)table->source;
    const struct odbc_table *known = table->state;
    const struct protected_object *object =
        table->is_query ? find_in_query(source->policies, table->sql)
                        : find(source->policies, known->schema, known->name);
    return !object ||
           error_set(err, ERROR_READ,
                     "the %s policy %s may hide rows or values; as a DBA, run: GRANT %s TO %s",
                     object->kind->name, object->policy, object->kind->exemption, source->user);
}

bool oracle_list_policy_grants(const struct table *table, struct strings *privileges,
                               struct error *err)
{
    struct oracle_source *source = (struct oracle_source *)table->source;
    if (!load(source, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (source->policies->is_unseen[i])
            strings_addf(privileges, "SELECT ON %s", kinds[i].view);
    }
    return true;
}

bool oracle_note_unseen_policies(struct table *table, struct error *err)
{
    if (!learn(table, err))
        return false;
    const struct oracle_source *source = (const struct oracle_source *)table->source;
    const struct oracle_policies *policies = source->policies;
    bool is_indirect = reads_other_objects(table);
    struct buffer note = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (policies->is_unseen[i] || (is_indirect && policies->is_partly_seen[i]))
            buffer_addf(&note, "%s%s", note.length ? " or " : "", kinds[i].name);
    }
    if (!note.length && is_indirect && policies->sees_only_own_dependencies)
        buffer_add_text(&note, "a policy under a view");
    if (note.length) {
        char *text = mem_format("%s may hide rows or values, which the Oracle user cannot see; to "
                                "settle it, run: GRANT SELECT_CATALOG_ROLE TO %s",
                                buffer_text(&note), source->user);
        strings_add(&table->notes, text);
        free(text);
    }
    buffer_free(&note);
    return true;
}
