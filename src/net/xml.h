/* Small XML replies, read into JSON trees. */
#pragma once

#include "base/json.h"

/* An object whose one member is the root. An element with elements in it is an object, in which a
 * name may repeat; any other is a string. Attributes are dropped. NULL unless the text is valid. */
const struct json *xml_parse(struct slice text, struct arena *arena);
