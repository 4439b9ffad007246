#include "value/zone_rules.h"

#include <cctz/time_zone.h>
#include <cstdlib>
#include <string>

struct zone_rules {
    cctz::time_zone zone;
};

zone_rules *zone_rules_load(const char *name)
{
    cctz::time_zone zone;
    if (cctz::load_time_zone(name, &zone))
        return new zone_rules{zone};
    /* The wheel's own zones, for a system that has none, or lacks older names like US/Pacific. */
    const char *extra = std::getenv("CUTOVER_EXTRA_TZDIR");
    bool is_found = extra && cctz::load_time_zone(std::string(extra) + "/" + name, &zone);
    return is_found ? new zone_rules{zone} : nullptr;
}

void zone_rules_free(zone_rules *rules)
{
    delete rules;
}

int32_t zone_rules_offset(const zone_rules *rules, int64_t utc)
{
    return rules->zone.lookup(cctz::time_point<cctz::seconds>(cctz::seconds(utc))).offset;
}
