#include "net/xml.h"

#include <expat.h>
#include <limits.h>

enum { DEPTH_LIMIT = 16 };

struct xml_reader {
    XML_Parser parser;
    struct arena *arena;
    /* The open elements, after the document. One is NULL until it has a child. */
    struct json *objects[DEPTH_LIMIT];
    size_t depth;
    struct buffer name, text; /* of the latest element to start */
};

static void start_element(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct xml_reader *reader = context;
    struct json **parent = &reader->objects[reader->depth];
    if (!*parent)
        *parent = json_add(reader->arena, parent[-1], buffer_text(&reader->name), JSON_OBJECT);
    if (reader->depth + 1 == DEPTH_LIMIT) {
        XML_SetElementHandler(reader->parser, NULL, NULL);
        XML_StopParser(reader->parser, XML_FALSE);
        return;
    }
    reader->objects[++reader->depth] = NULL;
    reader->name.length = reader->text.length = 0;
    buffer_add_text(&reader->name, name);
}

static void end_element(void *context, const char *name)
{
    struct xml_reader *reader = context;
    if (!reader->objects[reader->depth--])
        json_add_slice(reader->arena, reader->objects[reader->depth], name,
                       buffer_slice(&reader->text));
}

static void add_text(void *context, const char *text, int length)
{
    buffer_add(&((struct xml_reader *)context)->text, text, (size_t)length);
}

const struct json *xml_parse(struct slice text, struct arena *arena)
{
    struct xml_reader reader = {.parser = XML_ParserCreate(NULL),
                                .arena = arena,
                                .objects = {json_add(arena, NULL, NULL, JSON_OBJECT)}};
    if (!reader.parser)
        mem_exhausted();
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, start_element, end_element);
    XML_SetCharacterDataHandler(reader.parser, add_text);
    bool ok = text.length < INT_MAX &&
              XML_Parse(reader.parser, text.data, (int)text.length, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(reader.parser);
    buffer_free(&reader.name);
    buffer_free(&reader.text);
    return ok ? reader.objects[0] : NULL;
}
