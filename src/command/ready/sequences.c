/* Every number of a descending sequence is negated here, so that all of them ascend. */
#include "command/ready/ready.h"
#include "engine/dialect.h"

__extension__ typedef __int128 int128;

enum { MOST_DIGITS = 32, LEAST_ROOM_PERCENT = 1 };
#define UNBOUNDED ((int128)1 << 110)

struct sequence_side {
    const struct db_object *object; /* the source's may be NULL */
    const struct column *column;    /* NULL if it serves none */
    int128 step, first, last;
    int128 next, lowest_next; /* they differ if the server holds values in memory */
    int128 largest;           /* in the column */
};

struct sequence_check {
    struct ready *ready;
    const char *name;
    int sign;
    struct sequence_side sides[2];
};

static int128 larger(int128 a, int128 b)
{
    return a > b ? a : b;
}

static int128 smaller(int128 a, int128 b)
{
    return a < b ? a : b;
}

/* The whole part. */
static int128 parse(const char *text, int128 otherwise)
{
    bool is_negative = *text == '-';
    size_t digits = strspn(text += is_negative, "0123456789");
    int128 number = 0;
    for (size_t i = 0; i < size_min(digits, MOST_DIGITS); i++)
        number = number * 10 + (text[i] - '0');
    return !digits ? otherwise : is_negative ? -number : number;
}

static const char *show(const struct sequence_check *check, int128 number)
{
    char text[48] = {0}, *at = &text[sizeof text - 1];
    int128 rest = larger(number, -number);
    do {
        *--at = (char)('0' + rest % 10);
    } while (rest /= 10);
    return arena_format(&check->ready->arena, "%s%s", number * check->sign < 0 ? "-" : "", at);
}

static bool has(const struct sequence_side *side, const char *trait)
{
    return side->object && db_object_has_trait(side->object, trait);
}

static int128 column_limit(const struct column *column, int sign)
{
    if (!column || column->type.family != FAMILY_NUMBER || column->type.float_bits)
        return UNBOUNDED;
    const struct type *type = &column->type;
    if (type->is_unsigned && sign < 0)
        return 0;
    if (type->integer_bits)
        return ((int128)1 << (type->integer_bits - !type->is_unsigned)) - (sign > 0);
    if (!type->precision || type->precision - type->scale > MOST_DIGITS)
        return UNBOUNDED;
    int128 limit = 1;
    for (int32_t i = type->scale; i < type->precision; i++)
        limit *= 10;
    return limit - 1;
}

static bool read_largest(struct sequence_check *check, const struct table *table,
                         struct sequence_side *side, struct error *err)
{
    side->largest = -UNBOUNDED;
    if (!side->column || side->column->type.family != FAMILY_NUMBER || !table->source->dialect)
        return true;
    const char *text = largest_read(check->ready, table, side->column, check->sign, err);
    if (text)
        side->largest = check->sign * parse(text, -UNBOUNDED * check->sign);
    return text;
}

static void read_position(struct sequence_side *side, int sign)
{
    const struct db_object *object = side->object;
    int128 minimum = parse(object->minimum, -UNBOUNDED),
           maximum = parse(object->maximum, UNBOUNDED);
    side->step = sign * parse(object->step, 1);
    side->first = sign > 0 ? minimum : -maximum;
    side->last = sign > 0 ? maximum : -minimum;
    side->next = sign * parse(object->next, 0);
    if (has(side, "follows"))
        side->next = larger(side->next, side->largest + 1);
    if (has(side, "cycles") && side->next > side->last)
        side->next = side->first;
    int128 cached = smaller(parse(object->cache, 0), INT32_MAX) * smaller(side->step, INT64_MAX);
    side->lowest_next = larger(side->next - cached, smaller(side->first, side->next));
}

/* How the target's sequence would behave otherwise than the source's, or NULL. */
static const char *find_difference(const struct sequence_check *check)
{
    const struct sequence_side *source = &check->sides[SOURCE], *target = &check->sides[TARGET];
    struct ready *ready = check->ready;
    if (has(target, "always") && !has(source, "always") && source->column && ready->kinds[SOURCE])
        return "only the target's column is GENERATED ALWAYS, so it refuses a value that is given";
    if (!source->object)
        return NULL;
    bool have_steps = !has(source, "follows") && !has(target, "follows");
    if (source->step < 0 || (have_steps && source->step != target->step))
        return arena_format(&ready->arena, "its step is %s in the source, and %s in the target",
                            source->object->step, target->object->step);
    if (has(source, "cycles") != has(target, "cycles"))
        return arena_format(&ready->arena, "it cycles only in the %s",
                            side_name(has(target, "cycles")));
    if (!ready->is_one_engine)
        return NULL;
    if (has(source, "always") != has(target, "always"))
        return "only the source's column is GENERATED ALWAYS";
    if (!text_equal(source->object->definition, target->object->definition))
        return arena_format(&ready->arena, "only the %s has %s%s",
                            side_name(*target->object->definition != '\0'),
                            source->object->definition, target->object->definition);
    if (target->last < smaller(source->last, column_limit(target->column, check->sign)))
        return arena_format(&ready->arena, "it ends at %s in the source, and at %s in the target",
                            show(check, source->last), show(check, target->last));
    return NULL;
}

/* To the first of its own values that is far enough. */
static void add_repair(const struct sequence_check *check, int128 needed, int128 limit)
{
    const struct sequence_side *target = &check->sides[TARGET];
    int128 step = larger(target->step, 1);
    needed += parse(target->object->cache, 0) * step;
    int128 next = target->next + (needed - target->next + step - 1) / step * step;
    struct buffer sql = {0};
    if (next <= limit)
        check->ready->ops[TARGET]->add_move(&sql, target->object, show(check, next));
    if (sql.length)
        buffer_addf(&check->ready->moves, "%s\n", buffer_text(&sql));
    buffer_free(&sql);
}

static void judge_position(const struct sequence_check *check)
{
    const struct sequence_side *source = &check->sides[SOURCE], *target = &check->sides[TARGET];
    struct ready *ready = check->ready;
    /* With another step, it is enough to pass the last value that the source gave. */
    int128 slack = source->object && source->step != target->step ? source->step - 1 : 0;
    int128 for_source = source->object ? source->next - slack : -UNBOUNDED;
    int128 surely_for_source = source->object ? source->lowest_next - slack : -UNBOUNDED;
    int128 largest = has(target, "cycles") ? -UNBOUNDED : larger(source->largest, target->largest);
    int128 needed = larger(for_source, largest + 1);
    int128 limit = smaller(target->last, column_limit(target->column, check->sign));
    int128 room = limit - larger(target->next, needed) + 1;
    int128 range = limit - larger(target->first, -limit - 1);
    bool wraps = has(target, "cycles") && limit == target->last;
    const char *next = show(check, target->next), *name = check->name;
    const char *difference = find_difference(check);
    size_t ignored = ready->ignored;
    if (difference)
        finding_fault(ready, OBJECT_SEQUENCE, name, "%s", difference);
    else if (target->next <= largest)
        finding_fault(ready, OBJECT_SEQUENCE, name, "its next value is %s, but %s already holds %s",
                      next, target->object->columns, show(check, largest));
    else if (target->next < surely_for_source)
        finding_fault(ready, OBJECT_SEQUENCE, name, "its next value is %s, but the source's is %s",
                      next, show(check, source->next));
    else if (!wraps && (room <= 0 || room * 100 < range * LEAST_ROOM_PERCENT))
        finding_fault(ready, OBJECT_SEQUENCE, name,
                      "it has %s room: its next value is %s, and %s ends at %s",
                      room > 0 ? "little" : "no", next,
                      limit == target->last ? "it" : "its column's type", show(check, limit));
    else if (target->lowest_next < needed)
        finding_doubt(ready, OBJECT_SEQUENCE, name,
                      "a server does not show how much of its cache it has used, so the next "
                      "value may be behind the source's; --repair moves it past any doubt");
    else
        finding_agreement(ready, OBJECT_SEQUENCE, name, "its next value is %s", next);
    if (target->lowest_next < needed && ready->ignored == ignored && source->step >= 0)
        add_repair(check, needed, limit);
}

static void judge(struct sequence_check *check, const struct ready_group *group)
{
    struct ready *ready = check->ready;
    const struct db_object *source = check->sides[SOURCE].object;
    const struct db_object *target = check->sides[TARGET].object;
    check->name = finding_name(ready, source ? source : target);
    check->sign = *target->step == '-' ? -1 : 1;
    if (source)
        finding_access(ready, check->name, source, target);
    EACH_SIDE (side) {
        struct sequence_side *known = &check->sides[side];
        /* What counts is what the target stores, and what the source's rows become there. */
        const struct table *table = group->tables[side];
        table = table && side == TARGET ? table_stored(table) : table;
        struct error failure;
        const char *obstacle =
            known->object && *known->object->hidden ? known->object->hidden : NULL;
        if (!obstacle && !read_largest(check, table, known, &failure))
            obstacle = failure.text;
        if (obstacle) {
            finding_doubt(ready, OBJECT_SEQUENCE, check->name, "%s: %s", side_name(side), obstacle);
            return;
        }
        if (known->object)
            read_position(known, check->sign);
    }
    judge_position(check);
}

static const struct db_object *find_sequence(const struct ready_group *group, enum side side,
                                             const char *column, bool is_unused)
{
    EACH_OBJECT (object, group, side) {
        if (object->is.kind == OBJECT_SEQUENCE && text_equal(object->is.columns, column) &&
            db_object_has_trait(&object->is, "unused") == is_unused)
            return &object->is;
    }
    return NULL;
}

const struct db_object *sequence_of_column(const struct ready_group *group, enum side side,
                                           const char *column)
{
    return find_sequence(group, side, column, false);
}

static const struct column *source_column(const struct ready_group *group, const char *partner)
{
    for (size_t i = 0; i < group->tables[SOURCE]->column_count; i++) {
        if (text_equal(group->partners[i], partner))
            return &group->tables[SOURCE]->columns[i];
    }
    return NULL;
}

void sequences_check_columns(struct ready *ready, const struct ready_group *group)
{
    for (size_t i = 0; group->kinds[TARGET] && i < group->tables[TARGET]->column_count; i++) {
        const struct column *to = &table_stored(group->tables[TARGET])->columns[i];
        const struct column *from = source_column(group, to->name);
        const struct db_object *source =
            from ? sequence_of_column(group, SOURCE, from->name) : NULL;
        const struct db_object *target = sequence_of_column(group, TARGET, to->name);
        if (!source && !target) /* the application calls it by itself */
            target = find_sequence(group, TARGET, to->name, true);
        /* An application may also call it by its name, which follows its table's and column's. */
        if (source && target && ready->is_one_engine && *source->name && *target->name)
            names_check(ready, finding_name(ready, source),
                        (const char *[]){source->name, target->name}, target,
                        !text_equal(source->relation, target->relation) ||
                            !text_equal(source->columns, target->columns));
        if (target)
            judge(&(struct sequence_check){.ready = ready,
                                           .sides = {{.object = source, .column = from},
                                                     {.object = target, .column = to}}},
                  group);
        else if (source && ready->unlisted[TARGET][OBJECT_SEQUENCE])
            finding_unmatched(ready, SOURCE, source);
        else if (source)
            finding_fault(ready, OBJECT_SEQUENCE, finding_name(ready, source),
                          "nothing numbers %s.%s in the target", group->tables[TARGET]->name,
                          to->name);
    }
}

void sequences_check_named(struct ready *ready, const struct ready_group *group)
{
    const struct ready_object *target = group_find(group, TARGET, OBJECT_SEQUENCE, NULL);
    EACH_OBJECT (source, group, SOURCE) {
        if (db_object_has_trait(&source->is, "attached"))
            continue;
        if (target)
            judge(
                &(struct sequence_check){
                    .ready = ready, .sides = {{.object = &source->is}, {.object = &target->is}}},
                group);
        else
            finding_unmatched(ready, SOURCE, &source->is);
    }
}
